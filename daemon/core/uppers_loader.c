/* SPDX-License-Identifier: Apache-2.0 */
#include "core/uppers_loader.h"

#include <string.h>

#include "base/jobs.h"
#include "base/log.h"
#include "kernel/bpf/uppers_probe.h"

static int run(void *data, struct error *error)
{
	(void)error;
	return uppers_probe_load(*(const char **)data);
}

static void done(void *data, int result, struct error *error)
{
	(void)data;
	(void)error;
	if (result < 0)
		log_info(
			"each attach will search all namespaces for links above its device, since a BPF program cannot read the kernel's list: %s",
			strerror(-result));
}

static const struct job_type load_job = { .size = sizeof(char *), .run = run, .done = done };

void uppers_loader_start(struct core *core)
{
	job_start(core->jobs, &load_job, NULL, &(const char *){ core->paths.bpf_dir });
}

bool uppers_loader_is_running(const struct core *core)
{
	return jobs_count(core->jobs, &load_job) > 0;
}
