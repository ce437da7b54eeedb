/* SPDX-License-Identifier: Apache-2.0 */
#include <bpf/btf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/bpf/drops_btf.h"
#include "kernel/bpf/drops_excerpt.h"
#include "kernel/bpf/drops_reasons.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_file(const char *path, const uint8_t *data, size_t size)
{
	CLEANUP(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
}

static void take_excerpt(const char *path)
{
	CLEANUP(btf_file_free) struct btf_file *kernel = NULL;
	CLEANUP(fd_close) int fd = memfd_create("excerpt", MFD_CLOEXEC);
	struct btf *program = btf__new_empty();
	const int pointer = btf__add_ptr(program, 0);

	btf__add_struct(program, "sk_buff", 16);
	btf__add_field(program, "dev", pointer, 0, 0);
	btf__add_field(program, "skb_iif", pointer, 64, 0);
	if (btf_file_open(path, NULL, &kernel) == 0)
		excerpt_write(kernel, program, fd);
	btf__free(program);
}

/* The input is both the kernel's file and a module's. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(reasons_clear) struct reasons reasons = { 0 };
	char folder[] = "/tmp/vfplug-fuzz-XXXXXX", path[PATH_MAX];

	if (!mkdtemp(folder))
		abort();
	TEXT_FORMAT(path, "%s/openvswitch", folder);
	write_file(path, data, size);
	TEXT_FORMAT(path, "%s/vmlinux", folder);
	write_file(path, data, size);

	reasons_read(folder, &reasons);
	if (!reasons_name(&reasons, 3).text[0])
		abort();
	take_excerpt(path);
	directory_remove(folder);
	return 0;
}
