/* SPDX-License-Identifier: Apache-2.0 */
#include "release_all.h"

#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "config/config.h"
#include "core/lifecycle.h"
#include "core/unreleased.h"
#include "counters/bpf_counters.h"
#include "directories.h"
#include "sources.h"
#include "store/node_file.h"

#define POLL_USEC (20 * USEC_PER_MSEC)
#define PATIENCE_USEC (300 * USEC_PER_SEC)

struct release_all {
	struct directories directories;
	struct config *config;
	struct config poolless; /* borrows from it */
	struct loop *loop;
	struct watch *timer;
	struct core *core;
	struct bpf_counters *counters; /* without pools, it removes all that are pinned */
	uint64_t deadline_usec;
};

/* Only cniPath and attachTimeout matter, and a broken file must not keep the devices. */
static int load_config(struct release_all *own, const struct daemon_options *options,
		       struct error *error)
{
	const char *path = options->config_file;
	CLEANUP(labels_clear) struct labels labels = { 0 };
	const bool known = node_file_load(options->paths.state_dir, NULL, &labels, error) == 0;
	int r = config_load_labelled(path, options->node_name, known ? &labels : NULL, &own->config,
				     error);

	if (r < 0) {
		log_warning("going on with the default cniPath: %s", error->message);
		r = config_load_text(path, "", 0, &own->config, error);
	}
	if (r < 0)
		return r;
	own->poolless = *own->config;
	own->poolless.pool_count = own->poolless.policy_count = 0;
	own->poolless.metrics_rdma_tracing = false;
	own->poolless.kubelet_dir = own->poolless.dra_dir = NULL;
	return 0;
}

static void poll_work(void *userdata)
{
	const struct release_all *own = userdata;

	if ((unreleased_are_final(own->core) && !bpf_counters_remain(own->counters)) ||
	    clock_now_usec() >= own->deadline_usec)
		loop_exit(own->loop);
	else
		watch_arm(own->timer, POLL_USEC);
}

static int start(struct release_all *own, const struct daemon_options *options, struct error *error)
{
	int r = directories_claim(&own->directories, error);

	if (r == 0)
		r = load_config(own, options, error);
	if (r < 0)
		return r;
	r = loop_new(&own->loop);
	if (r == 0)
		r = watch_new_timer(own->loop, poll_work, own, &own->timer);
	if (r < 0)
		return error_errno(error, r, "cannot set up the event loop");
	r = bpf_counters_new(own->directories.paths.bpf_dir, &own->counters, error);
	if (r == 0)
		r = core_new(own->loop, &own->directories.paths, source_types, &own->poolless,
			     &own->core, error);
	if (r < 0)
		return r;
	bpf_counters_start(own->counters, own->core);
	core_end_all(own->core);
	own->deadline_usec = clock_now_usec() + PATIENCE_USEC;
	watch_arm(own->timer, POLL_USEC);
	return 0;
}

int release_all_run(const struct daemon_options *options, bool *ret_busy, struct error *error)
{
	/* Static, since workers that are still busy at the end point into it. */
	static struct release_all own;
	int r;

	own = (struct release_all){ .directories = DIRECTORIES_OF(options->paths) };
	r = start(&own, options, error);
	if (r == 0) {
		loop_run(own.loop);
		r = unreleased_report(own.core, error);
		*ret_busy = !core_is_idle(own.core);
	}
	if (*ret_busy)
		return r;
	bpf_counters_free(&own.counters);
	core_free(&own.core);
	if (r == 0)
		unreleased_remove_pins(&own.directories.paths);
	config_free(&own.config);
	watch_free(&own.timer);
	loop_free(&own.loop);
	directories_clear(&own.directories);
	return r;
}
