/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/deviceplugin.h"

#include <limits.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/config.h"
#include "kube/sockets.h"
#include "sources/deviceplugin/checkpoint.h"
#include "sources/deviceplugin/lister.h"
#include "sources/deviceplugin/plugin.h"
#include "sources/deviceplugin/slots_source.h"

#define CHECK_USEC (250 * USEC_PER_MSEC)
/* After the kubelet's socket has appeared, which is a moment before it listens. */
#define QUICK_CHECK_USEC (5 * USEC_PER_MSEC)
#define QUICK_CHECKS 20
/* Lets a burst of changes make one offer. */
#define OFFER_DELAY_USEC (10 * USEC_PER_MSEC)

struct kubelet {
	struct loop *loop;
	struct core *core;
	char directory[PLUGIN_DIRECTORY_MAX + 1];
	struct kubelet_options options;
	const char *plugins_parent; /* where a kubelet last listened; NULL: none has yet */
	struct stat socket; /* of that kubelet */
	int inotify_fd;
	struct watch *inotify;
	unsigned quick_checks;
	struct slots_source source;
	struct slots *slots;
	bool offering; /* there is a plugin for each resource, if the config has any */
	struct lister *lister;
	struct plugin **plugins;
	size_t plugin_count;
	struct watch *check_timer;
	struct watch *offer_timer;
};

static void on_list_wanted(void *userdata)
{
	const struct kubelet *kubelet = userdata;

	lister_ask(kubelet->lister);
}

static void on_changed(void *userdata)
{
	const struct kubelet *kubelet = userdata;

	watch_arm_within(kubelet->offer_timer, OFFER_DELAY_USEC);
}

static struct plugin *ensure_plugin(struct kubelet *kubelet, const char *resource)
{
	CLEANUP(plugin_free) struct plugin *plugin = NULL;

	for (size_t i = 0; i < kubelet->plugin_count; i++)
		if (text_equal(plugin_resource(kubelet->plugins[i]), resource))
			return kubelet->plugins[i];
	if (plugin_new(kubelet->loop, kubelet->slots, kubelet->plugins_parent, resource, &plugin) <
		    0 ||
	    !ARRAY_ADD(kubelet->plugins, kubelet->plugin_count))
		return NULL;
	watch_arm(kubelet->check_timer, 0);
	return kubelet->plugins[kubelet->plugin_count - 1] = TAKE_PTR(plugin);
}

/* Whatever fails here is made up for after the core's next pass. */
static void renew_offers(void *userdata)
{
	CLEANUP(offers_clear) struct offers offers = { 0 };
	struct kubelet *kubelet = userdata;

	if (!kubelet->plugins_parent || slots_offer(kubelet->slots, &offers) < 0)
		return;
	for (size_t i = kubelet->plugin_count; i-- > 0;)
		if (!offers_find(&offers, plugin_resource(kubelet->plugins[i]))) {
			plugin_free(&kubelet->plugins[i]);
			ARRAY_REMOVE(kubelet->plugins, kubelet->plugin_count, i);
		}
	kubelet->offering = true;
	for (size_t i = 0; i < offers.count; i++) {
		struct plugin *plugin = ensure_plugin(kubelet, offers.items[i].resource.text);

		if (plugin)
			plugin_offer(plugin, &offers.items[i]);
		else
			kubelet->offering = false;
	}
}

static void drop_plugins(struct kubelet *kubelet)
{
	while (kubelet->plugin_count > 0)
		plugin_free(&kubelet->plugins[--kubelet->plugin_count]);
	kubelet->offering = false;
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
	CLEANUP(offers_clear) struct offers known = { 0 };
	const time_t age_sec = time(NULL) - kubelet->socket.st_mtime;
	struct error error;

	if (checkpoint_read(kubelet->plugins_parent, &known, &error) < 0)
		log_warning("Offering only the devices that are ready: %s", error.message);
	slots_kubelet_started(kubelet->slots, &known,
			      age_sec > 0 ? (uint64_t)age_sec * USEC_PER_SEC : 0);
	renew_offers(kubelet);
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
		kubelet->options.read_only(kubelet->options.userdata);
	return true;
}

static bool is_watched(const struct kubelet *kubelet)
{
	for (size_t i = 0; i < kubelet->plugin_count; i++)
		if (!plugin_is_watched(kubelet->plugins[i]))
			return false;
	return kubelet->offering;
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
	core_set_connected(kubelet->core, &deviceplugin_source,
			   lister_is_answered(kubelet->lister) && is_watched(kubelet));
}

int kubelet_new(struct loop *loop, struct core *core, const struct kubelet_options *options,
		struct kubelet **ret)
{
	CLEANUP(kubelet_free) struct kubelet *kubelet = calloc(1, sizeof(*kubelet));
	int r;

	if (!kubelet)
		return -ENOMEM;
	kubelet->loop = loop;
	kubelet->core = core;
	kubelet->options = *options;
	kubelet->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	kubelet->source = (struct slots_source){ on_list_wanted, on_changed, kubelet };
	if (!TEXT_COPY(kubelet->directory, options->directory))
		return -ENAMETOOLONG;
	r = slots_new(core, &kubelet->source, &kubelet->slots);
	if (r == 0)
		r = lister_new(loop, kubelet->slots, kubelet->directory, &kubelet->lister);
	if (r == 0 && kubelet->inotify_fd >= 0)
		r = watch_new_fd(loop, kubelet->inotify_fd, EPOLLIN, on_file_made, kubelet,
				 &kubelet->inotify);
	if (r == 0)
		r = watch_new_timer(loop, check, kubelet, &kubelet->check_timer);
	if (r == 0)
		r = watch_new_timer(loop, renew_offers, kubelet, &kubelet->offer_timer);
	if (r < 0)
		return r;
	watch_arm(kubelet->check_timer, 0);
	lister_ask(kubelet->lister);
	*ret = TAKE_PTR(kubelet);
	return 0;
}

void kubelet_free(struct kubelet **pointer)
{
	struct kubelet *kubelet = TAKE_PTR(*pointer);

	if (!kubelet)
		return;
	/* One that a failed reload has made leaves the state of the old one alone. */
	if (kubelet->plugins_parent)
		core_set_connected(kubelet->core, &deviceplugin_source, false);
	drop_plugins(kubelet);
	free(kubelet->plugins);
	watch_free(&kubelet->inotify);
	fd_close(&kubelet->inotify_fd);
	lister_free(&kubelet->lister);
	watch_free(&kubelet->check_timer);
	watch_free(&kubelet->offer_timer);
	slots_free(&kubelet->slots);
	free(kubelet);
}
