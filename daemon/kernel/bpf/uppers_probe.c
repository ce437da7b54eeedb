/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/uppers_probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/if_ether.h>
#include <stdatomic.h>

#include "base/text.h"
#include "kernel/ns/netns.h"

#include "uppers.skel.h"
#include "uppers_verdict.h"

/* A program that differs needs another name. */
#define PIN_NAME "uppers-1"

static atomic_int program_fd = -1;

static int load_and_pin(const char *path)
{
	struct uppers_bpf *object = uppers_bpf__open_and_load();
	int fd;

	if (!object)
		return -errno;
	fd = fcntl(bpf_program__fd(object->progs.vfplug_uppers), F_DUPFD_CLOEXEC, 3);
	if (fd < 0)
		fd = -errno;
	else
		bpf_obj_pin(fd, path);
	uppers_bpf__destroy(object);
	return fd;
}

int uppers_probe_load(const char *bpf_dir)
{
	char path[PATH_MAX];
	int fd;

	TEXT_FORMAT(path, "%s/" PIN_NAME, bpf_dir);
	fd = bpf_obj_get(path);
	if (fd < 0)
		fd = load_and_pin(path);
	if (fd < 0)
		return fd;
	program_fd = fd;
	return 0;
}

void uppers_probe_close(void)
{
	int fd = atomic_exchange(&program_fd, -1);

	fd_close(&fd);
}

void uppers_probe_unpin(const char *bpf_dir)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/" PIN_NAME, bpf_dir);
	unlink(path);
}

static int ask(void *userdata)
{
	const struct __sk_buff context = { .ifindex = *(const uint32_t *)userdata };
	const uint8_t frame[ETH_ZLEN] = { 0 };
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame, .data_size_in = sizeof(frame),
		    .ctx_in = &context, .ctx_size_in = sizeof(context));

	return bpf_prog_test_run_opts(program_fd, &run) < 0 ? UPPERS_UNKNOWN : (int)run.retval;
}

bool uppers_may_exist(int netns_fd, int ifindex)
{
	uint32_t index = (uint32_t)ifindex;

	return program_fd < 0 || ifindex <= 0 || netns_run(netns_fd, ask, &index) != UPPERS_NONE;
}
