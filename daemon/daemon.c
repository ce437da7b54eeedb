/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>

#include "api/client.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/config.h"
#include "config/reloader.h"
#include "core/lifecycle.h"
#include "counters/bpf_counters.h"
#include "counters/hw_counters.h"
#include "directories.h"
#include "config/watch.h"
#include "kernel/ns/selinux.h"
#include "metrics/metrics.h"
#include "node_labels.h"
#include "sources.h"

#include "vfplug.h"

#define POLL_USEC (10 * USEC_PER_MSEC)
#define READY_MAX_USEC (60 * USEC_PER_SEC)
#define DRAIN_MAX_USEC (10 * USEC_PER_SEC)

struct daemon {
	const struct daemon_options *options;
	struct directories directories;
	char hook_path[PATH_MAX];
	struct loop *loop;
	struct watch *signals[3];
	struct watch *phase_timer; /* waits for readiness, and later for the work to end */
	uint64_t phase_deadline_usec;
	bool stopping;

	struct config *config;
	struct config_watch *config_watch;
	struct reloader *reloader;
	struct api *api;
	struct node_labels *node_labels;
	bool labels_refused; /* that is the reload error */
	struct core *core;
	struct bpf_counters *bpf_counters;
	struct hw_counters *hw_counters;
	struct metrics *metrics;
	struct source_context context;
	struct sources sources;
};

static void daemon_clear(struct daemon *daemon)
{
	sources_stop(&daemon->sources);
	metrics_free(&daemon->metrics);
	reloader_free(&daemon->reloader);
	hw_counters_free(&daemon->hw_counters);
	bpf_counters_free(&daemon->bpf_counters);
	core_free(&daemon->core);
	node_labels_free(&daemon->node_labels);
	api_free(&daemon->api);
	config_free(&daemon->config);
	config_watch_free(&daemon->config_watch);
	watch_free(&daemon->phase_timer);
	for (size_t i = 0; i < ARRAY_SIZE(daemon->signals); i++)
		watch_free(&daemon->signals[i]);
	loop_free(&daemon->loop);
	directories_clear(&daemon->directories);
}

/* The hook is installed beside the daemon. */
static int find_hook(struct daemon *daemon, struct error *error)
{
	char program[PATH_MAX] = "";

	if (daemon->options->hook_path) {
		TEXT_COPY(daemon->hook_path, daemon->options->hook_path);
		return 0;
	}
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return error_errno(error, -errno, "cannot read /proc/self/exe");
	TEXT_FORMAT(daemon->hook_path, "%s/vfplug-hook", dirname(program));
	return 0;
}

/* Logs its warnings, and applies the command line. */
static int accept_config(const struct daemon *daemon, struct config *config, struct error *error)
{
	const struct strv *listen = &daemon->options->metrics_listen;

	for (size_t i = 0; i < config->warnings.count; i++)
		log_warning("%s", config->warnings.items[i]);
	if (listen->count == 0)
		return 0;
	strv_clear(&config->metrics_listen);
	return strv_add_all(&config->metrics_listen, listen) < 0 ? error_no_memory(error) : 0;
}

static int load_config(struct daemon *daemon, struct error *error)
{
	const struct daemon_options *options = daemon->options;

	config_watch_accept(daemon->config_watch);
	return config_load(options->config_file, options->node_name, &daemon->config, error)
		       ?: accept_config(daemon, daemon->config, error);
}

static void rescan(void *userdata)
{
	const struct daemon *daemon = userdata;

	sources_rescan(&daemon->sources, daemon->config);
}

/* All that can fail comes before anything changes. Gives the old one in exchange. */
static int apply_config(struct daemon *daemon, struct config **fresh, struct error *error)
{
	struct config *config = *fresh;
	CLEANUP(sources_stop) struct sources started = { 0 };
	int r = accept_config(daemon, config, error);

	if (r == 0 && !daemon->stopping)
		r = sources_start(&started, &daemon->context, daemon->config, config, false, error);
	if (r == 0)
		r = metrics_listen(daemon->metrics, config, error);
	if (r < 0)
		return r;
	sources_replace(&daemon->sources, &started, daemon->config, config);
	api_configure(daemon->api, config);
	core_set_config(daemon->core, config);
	*fresh = daemon->config;
	daemon->config = config;
	rescan(daemon);
	return 0;
}

static void on_reloaded(void *userdata, struct reloader_outcome *outcome)
{
	struct daemon *daemon = userdata;
	struct error *error = outcome->error;
	const int r = outcome->result ?: apply_config(daemon, &outcome->config, error);

	daemon->labels_refused = false;
	core_set_reload_error(daemon->core, r < 0 ? error->message : NULL);
	if (r < 0)
		log_error("keeping the old configuration: %s", error->message);
	else
		log_info("reloaded %s", daemon->options->config_file);
	outcome->result = r;
}

/* Edits of the files wait for a reload. */
static void on_relabelled(void *userdata, struct reloader_outcome *outcome)
{
	struct daemon *daemon = userdata;
	struct error *error = outcome->error;
	int r = outcome->result;

	if (r < 0)
		error_prefix(error, r, "with the node's labels");
	else if (outcome->config && (r = apply_config(daemon, &outcome->config, error)) == 0)
		log_info("applied the node's labels to the configuration");
	if (r < 0)
		log_error("keeping the old configuration: %s", error->message);
	if (r < 0 || daemon->labels_refused)
		core_set_reload_error(daemon->core, r < 0 ? error->message : NULL);
	daemon->labels_refused = r < 0;
}

static void on_node_labels(void *userdata)
{
	reloader_request(((const struct daemon *)userdata)->reloader, RELOADER_RELABEL);
}

static void on_hangup(void *userdata)
{
	reloader_request(((const struct daemon *)userdata)->reloader, RELOADER_RELOAD);
}

static const struct labels *labels_of_node(void *userdata)
{
	return node_labels_get(((const struct daemon *)userdata)->node_labels);
}

static void on_reloading(void *userdata)
{
	config_watch_accept(((const struct daemon *)userdata)->config_watch);
}

static int start_reloader(struct daemon *daemon, struct error *error)
{
	const struct reloader_owner owner = { &daemon->config, labels_of_node, on_reloading,
					      on_reloaded,     on_relabelled,  daemon };
	const int r = reloader_new(daemon->loop, &owner, &daemon->reloader);

	return r < 0 ? error_errno(error, r, "cannot set up the event loop") : 0;
}

static int watch_config(struct daemon *daemon, struct error *error)
{
	const char *path = daemon->options->config_file;
	const int r =
		config_watch_new(daemon->loop, path, on_hangup, daemon, &daemon->config_watch);

	return r < 0 ? error_errno(error, r, "cannot watch %s", path) : 0;
}

static void on_terminate(void *userdata)
{
	struct daemon *daemon = userdata;

	if (daemon->stopping)
		return;
	daemon->stopping = true;
	metrics_set_ready(daemon->metrics, false);
	service_notify("STOPPING=1");
	sources_drain(&daemon->sources);
	config_watch_free(&daemon->config_watch);
	daemon->phase_deadline_usec = clock_now_usec() + DRAIN_MAX_USEC;
	watch_arm(daemon->phase_timer, 0);
}

static bool is_idle(const struct daemon *daemon)
{
	return core_is_idle(daemon->core) && reloader_is_idle(daemon->reloader);
}

static void poll_phase(void *userdata)
{
	struct daemon *daemon = userdata;
	const bool reached = daemon->stopping ? is_idle(daemon) && sources_drain(&daemon->sources)
					      : core_is_settled(daemon->core) &&
							reloader_is_idle(daemon->reloader);

	if (!reached && clock_now_usec() < daemon->phase_deadline_usec) {
		watch_arm(daemon->phase_timer, POLL_USEC);
	} else if (daemon->stopping) {
		loop_exit(daemon->loop);
	} else {
		log_info("vfplugd " VFPLUG_VERSION " is ready");
		metrics_set_ready(daemon->metrics, true);
		service_notify("READY=1");
	}
}

static int set_up_loop(struct daemon *daemon, struct error *error)
{
	static const int numbers[] = { SIGHUP, SIGTERM, SIGINT };
	int r = loop_new(&daemon->loop);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(numbers); i++)
		r = watch_new_signal(daemon->loop, numbers[i],
				     numbers[i] == SIGHUP ? on_hangup : on_terminate, daemon,
				     &daemon->signals[i]);
	if (r == 0)
		r = watch_new_timer(daemon->loop, poll_phase, daemon, &daemon->phase_timer);
	return r < 0 ? error_errno(error, r, "cannot set up the event loop") : 0;
}

/* Its folders are mounted into containers, which work without them. */
static void label_pods_directory(const char *runtime_dir)
{
	const int r = selinux_share_directory(runtime_dir, "pods");

	if (r < 0)
		log_warning(
			"cannot label %s/pods, so SELinux may keep containers from reading network-status.json: %s",
			runtime_dir, strerror(-r));
}

static int start_api(struct daemon *daemon, struct error *error)
{
	if (api_new(daemon->loop, daemon->options->node_name, &daemon->api) < 0)
		return error_no_memory(error);
	api_configure(daemon->api, daemon->config);
	return 0;
}

/* Stored labels that the config fails with must not keep the daemon from hearing of better ones. */
static int start_node_labels(struct daemon *daemon, struct error *error)
{
	CLEANUP(config_free) struct config *config = NULL;
	const struct labels *labels;

	if (node_labels_new(daemon->loop, daemon->api, daemon->directories.paths.state_dir,
			    on_node_labels, daemon, &daemon->node_labels) < 0)
		return error_no_memory(error);
	labels = node_labels_get(daemon->node_labels);
	daemon->labels_refused = config_relabel(daemon->config, labels, &config, error) < 0;
	if (daemon->labels_refused)
		return 0;
	if (!config)
		return config_note_labels(daemon->config, labels) < 0 ? error_no_memory(error) : 0;
	config_free(&daemon->config);
	daemon->config = TAKE_PTR(config);
	return accept_config(daemon, daemon->config, error);
}

static int start_core(struct daemon *daemon, struct error *error)
{
	const struct paths *paths = &daemon->directories.paths;
	int r = bpf_counters_new(paths->bpf_dir, &daemon->bpf_counters, error);

	if (r == 0)
		r = core_new(daemon->loop, paths, source_types, daemon->config, &daemon->core,
			     error);
	if (r == 0)
		r = core_start_ipam(daemon->core, daemon->api, error);
	if (r < 0)
		return r;
	bpf_counters_start(daemon->bpf_counters, daemon->core);
	r = hw_counters_new(daemon->loop, daemon->core, NULL, &daemon->hw_counters, error);
	if (r < 0)
		return r;
	return metrics_new(daemon->loop, daemon->core, daemon->reloader, daemon->bpf_counters,
			   daemon->hw_counters, &daemon->metrics, error);
}

static int start(struct daemon *daemon, struct error *error)
{
	struct source_context *context = &daemon->context;
	int r = set_up_loop(daemon, error);

	if (r == 0 && daemon->options->watch_config)
		r = watch_config(daemon, error);
	if (r == 0)
		r = load_config(daemon, error);
	if (r == 0)
		r = start_reloader(daemon, error);
	if (r == 0)
		r = directories_claim(&daemon->directories, error);
	if (r == 0)
		r = find_hook(daemon, error);
	if (r == 0)
		r = start_api(daemon, error);
	if (r == 0)
		r = start_node_labels(daemon, error);
	*context = (struct source_context){
		.loop = daemon->loop,
		.api = daemon->api,
		.sources = source_types,
		.runtime_dir = daemon->directories.runtime_dir,
		.hook_path = daemon->hook_path,
		.reloader = daemon->reloader,
		.rescan = rescan,
		.userdata = daemon,
	};
	if (r == 0)
		r = sources_start(&daemon->sources, context, NULL, daemon->config, true, error);
	if (r == 0)
		r = start_core(daemon, error);
	if (r == 0)
		r = metrics_listen(daemon->metrics, daemon->config, error);
	context->core = daemon->core;
	if (r == 0)
		r = sources_start(&daemon->sources, context, NULL, daemon->config, false, error);
	if (r < 0)
		return r;
	if (daemon->labels_refused)
		on_node_labels(daemon);
	label_pods_directory(daemon->directories.runtime_dir);
	daemon->phase_deadline_usec = clock_now_usec() + READY_MAX_USEC;
	watch_arm(daemon->phase_timer, 0);
	return 0;
}

int daemon_run(const struct daemon_options *options, bool *ret_busy, struct error *error)
{
	/* Static, since workers that are still busy at the end point into it. */
	static struct daemon daemon;
	int r;

	daemon = (struct daemon){ .options = options,
				  .directories = DIRECTORIES_OF(options->paths) };
	sources_init();
	r = start(&daemon, error);
	if (r == 0) {
		r = loop_run(daemon.loop);
		if (r < 0)
			error_errno(error, r, "the event loop failed");
		*ret_busy = !is_idle(&daemon);
	}
	if (!*ret_busy)
		daemon_clear(&daemon);
	return r;
}
