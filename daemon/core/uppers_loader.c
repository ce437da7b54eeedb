/* SPDX-License-Identifier: Apache-2.0 */
#include "core/uppers_loader.h"

#include <string.h>

#include "base/log.h"
#include "base/workers.h"
#include "kernel/bpf/uppers_probe.h"

struct probe_job {
	struct job job;
	struct core *core;
	const char *bpf_dir;
	int result;
};

static void run(struct job *job)
{
	struct probe_job *own = (struct probe_job *)job;

	own->result = uppers_probe_load(own->bpf_dir);
}

static void done(struct job *job)
{
	CLEANUP(pointer_free) struct probe_job *own = (struct probe_job *)job;

	own->core->loading_probe = false;
	if (own->result < 0)
		log_info(
			"each attach will search all namespaces for links above its device, since a BPF program cannot read the kernel's list: %s",
			strerror(-own->result));
}

void uppers_loader_start(struct core *core)
{
	struct probe_job *own = malloc(sizeof(*own));

	if (!own)
		return;
	*own = (struct probe_job){ .job = { .run = run, .done = done, .urgent = true },
				   .core = core,
				   .bpf_dir = core->paths.bpf_dir };
	core->loading_probe = true;
	workers_submit(core->workers, &own->job);
}
