/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/deviceplugin.h"

#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>

#include "base/array.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/core.h"
#include "kube/sandbox.h"
#include "kube/sockets.h"
#include "sources/deviceplugin/checkpoint.h"
#include "sources/deviceplugin/lister.h"
#include "sources/deviceplugin/plugin.h"
#include "sources/deviceplugin/slots.h"

#define CHECK_USEC (250 * USEC_PER_MSEC)
/* After the kubelet's socket has appeared, which is a moment before it listens. */
#define QUICK_CHECK_USEC (5 * USEC_PER_MSEC)
#define QUICK_CHECKS 20
/* Lets a burst of changes make one advertisement. */
#define ADVERTISE_DELAY_USEC (10 * USEC_PER_MSEC)

struct kubelet {
	struct loop *loop;
	char directory[PLUGIN_DIRECTORY_MAX + 1];
	const char *plugins_parent; /* where a kubelet last listened; NULL: none has yet */
	struct stat socket; /* of that kubelet */
	int inotify_fd;
	struct watch *inotify;
	unsigned quick_checks;
	struct slots slots;
	struct observer observer;
	bool advertising; /* there is a plugin for each resource, if the config has any */
	struct lister *lister;
	struct plugin **plugins;
	size_t plugin_count;
	struct watch *check_timer;
	struct watch *advertise_timer;
};

static void on_list_wanted(void *userdata)
{
	const struct kubelet *kubelet = userdata;

	lister_ask(kubelet->lister);
}

static void on_changed(void *userdata)
{
	const struct kubelet *kubelet = userdata;

	watch_arm_within(kubelet->advertise_timer, ADVERTISE_DELAY_USEC);
}

static struct plugin *ensure_plugin(struct kubelet *kubelet, const char *resource)
{
	CLEANUP(plugin_free) struct plugin *plugin = NULL;

	for (size_t i = 0; i < kubelet->plugin_count; i++)
		if (text_equal(plugin_resource(kubelet->plugins[i]), resource))
			return kubelet->plugins[i];
	if (plugin_new(kubelet->loop, &kubelet->slots, kubelet->plugins_parent, resource, &plugin) <
		    0 ||
	    !ARRAY_ADD(kubelet->plugins, kubelet->plugin_count))
		return NULL;
	watch_arm(kubelet->check_timer, 0);
	return kubelet->plugins[kubelet->plugin_count - 1] = TAKE_PTR(plugin);
}

/* Whatever fails here is made up for after the core's next pass. */
static void advertise(void *userdata)
{
	CLEANUP(unit_lists_clear) struct unit_lists lists = { 0 };
	struct kubelet *kubelet = userdata;

	if (!kubelet->plugins_parent || slots_advertise(&kubelet->slots, &lists) < 0)
		return;
	for (size_t i = kubelet->plugin_count; i-- > 0;)
		if (!unit_lists_find(&lists, plugin_resource(kubelet->plugins[i]))) {
			plugin_free(&kubelet->plugins[i]);
			ARRAY_REMOVE(kubelet->plugins, kubelet->plugin_count, i);
		}
	kubelet->advertising = true;
	for (size_t i = 0; i < lists.count; i++) {
		struct plugin *plugin = ensure_plugin(kubelet, lists.items[i].resource);

		if (plugin)
			plugin_advertise(plugin, &lists.items[i]);
		else
			kubelet->advertising = false;
	}
}

static void drop_plugins(struct kubelet *kubelet)
{
	while (kubelet->plugin_count > 0)
		plugin_free(&kubelet->plugins[--kubelet->plugin_count]);
	kubelet->advertising = false;
}

static void on_file_made(void *userdata, uint32_t events)
{
	static const char name[] = "kubelet.sock";
	struct kubelet *kubelet = userdata;
	char bytes[4096];
	const ssize_t length = read(kubelet->inotify_fd, bytes, sizeof(bytes));

	(void)events;
	if (length <= 0 || !memmem(bytes, (size_t)length, name, sizeof(name)))
		return;
	kubelet->quick_checks = QUICK_CHECKS;
	watch_arm(kubelet->check_timer, 0);
}

/* A kubelet admits its pods a moment after it makes its socket. Without inotify, or a folder to
 * watch yet, the regular check has to do. */
static void watch_for_socket(struct kubelet *kubelet, const char *parent)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/device-plugins", parent);
	if (kubelet->inotify)
		inotify_add_watch(kubelet->inotify_fd, path, IN_CREATE | IN_MOVED_TO);
}

static void greet_new_kubelet(struct kubelet *kubelet)
{
	CLEANUP(unit_lists_clear) struct unit_lists known = { 0 };
	const time_t age_sec = time(NULL) - kubelet->socket.st_mtime;
	struct error error;

	if (checkpoint_read(kubelet->plugins_parent, &known, &error) < 0)
		log_warning("Offering only the devices that are ready: %s", error.message);
	slots_kubelet_started(&kubelet->slots, &known,
			      age_sec > 0 ? (uint64_t)age_sec * USEC_PER_SEC : 0);
	advertise(kubelet);
	lister_ask(kubelet->lister);
}

/* Returns whether one listens. */
static bool find_kubelet(struct kubelet *kubelet)
{
	const struct stat old = kubelet->socket;
	const char *parent;
	char path[PATH_MAX];

	watch_for_socket(kubelet, kubelet->directory);
	watch_for_socket(kubelet, DEFAULT_KUBELET_DIR);
	parent = kubelet_find_registration(kubelet->directory);
	if (!parent || !TEXT_FORMAT(path, "%s/" KUBELET_REGISTRATION_SOCKET, parent) ||
	    stat(path, &kubelet->socket) < 0)
		return false;
	if (parent != kubelet->plugins_parent)
		drop_plugins(kubelet);
	if (parent != kubelet->plugins_parent || old.st_ino != kubelet->socket.st_ino ||
	    memcmp(&old.st_mtim, &kubelet->socket.st_mtim, sizeof(old.st_mtim)) != 0) {
		kubelet->plugins_parent = parent;
		greet_new_kubelet(kubelet);
	}
	TEXT_FORMAT(path, "%s/device-plugins", parent);
	if (access(path, W_OK) < 0 && errno == EROFS)
		sandbox_restart_for_kubelet_directory();
	return true;
}

static bool is_watched(const struct kubelet *kubelet)
{
	for (size_t i = 0; i < kubelet->plugin_count; i++)
		if (!plugin_is_watched(kubelet->plugins[i]))
			return false;
	return kubelet->advertising;
}

static void check(void *userdata)
{
	struct kubelet *kubelet = userdata;
	const bool quick = kubelet->quick_checks > 0;

	kubelet->quick_checks -= quick;
	watch_arm(kubelet->check_timer, quick ? QUICK_CHECK_USEC : CHECK_USEC);
	if ((is_watched(kubelet) && !quick) || find_kubelet(kubelet))
		for (size_t i = 0; i < kubelet->plugin_count; i++)
			plugin_check(kubelet->plugins[i]);
	core_set_connected(kubelet->slots.core, &deviceplugin_source,
			   lister_is_answered(kubelet->lister) && is_watched(kubelet));
}

static void stop(void *source)
{
	struct kubelet *kubelet = source;

	/* One that a failed reload has made leaves the state of the old one alone. */
	if (kubelet->plugins_parent)
		core_set_connected(kubelet->slots.core, &deviceplugin_source, false);
	drop_plugins(kubelet);
	free(kubelet->plugins);
	watch_free(&kubelet->inotify);
	fd_close(&kubelet->inotify_fd);
	lister_free(&kubelet->lister);
	watch_free(&kubelet->check_timer);
	watch_free(&kubelet->advertise_timer);
	view_stop_observing(&kubelet->observer);
	slots_close(&kubelet->slots);
	free(kubelet);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	struct kubelet *kubelet = malloc(sizeof(*kubelet));
	struct loop *loop = context->loop;
	int r = -ENAMETOOLONG;

	if (!kubelet)
		return error_no_memory(error);
	*kubelet = (struct kubelet){
		.loop = loop,
		.inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
		.slots = { .core = context->core,
			   .root = "",
			   .ask = on_list_wanted,
			   .userdata = kubelet },
		.observer = { .reconciled = on_changed, .userdata = kubelet },
	};
	slots_open(&kubelet->slots, &deviceplugin_source);
	view_observe(context->core, &kubelet->observer);
	if (TEXT_COPY(kubelet->directory, config->kubelet_dir))
		r = lister_new(loop, &kubelet->slots, kubelet->directory, &kubelet->lister);
	if (r == 0 && kubelet->inotify_fd >= 0)
		r = watch_new_fd(loop, kubelet->inotify_fd, EPOLLIN, on_file_made, kubelet,
				 &kubelet->inotify);
	if (r == 0)
		r = watch_new_timer(loop, check, kubelet, &kubelet->check_timer);
	if (r == 0)
		r = watch_new_timer(loop, advertise, kubelet, &kubelet->advertise_timer);
	if (r < 0) {
		stop(kubelet);
		return error_errno(error, r, "sources.kubelet: cannot use %s", config->kubelet_dir);
	}
	watch_arm(kubelet->check_timer, 0);
	lister_ask(kubelet->lister);
	*ret = kubelet;
	return 0;
}

static const char *configured_directory(const struct config *config)
{
	return config->kubelet_dir;
}

const struct source_type deviceplugin_source = {
	.name = "kubelet",
	.path = configured_directory,
	.init = sandbox_note_kubelet_directory,
	.start = start,
	.stop = stop,
};
