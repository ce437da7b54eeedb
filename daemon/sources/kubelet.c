/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/kubelet.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/slots/source.h"
#include "sources/kubelet/lister.h"
#include "sources/kubelet/plugin.h"

#define CHECK_USEC (250 * USEC_PER_MSEC)
/* Lets a burst of changes make one offer. */
#define OFFER_DELAY_USEC (10 * USEC_PER_MSEC)

struct kubelet {
	struct loop *loop;
	struct core *core;
	char directory[PLUGIN_DIRECTORY_MAX + 1];
	struct slots_source source;
	bool attached;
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
	if (plugin_new(kubelet->loop, kubelet->core, kubelet->directory, resource, &plugin) < 0 ||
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

	if (slots_offer(kubelet->core, &offers) < 0)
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

static void check(void *userdata)
{
	struct kubelet *kubelet = userdata;
	bool connected = lister_is_answered(kubelet->lister);

	watch_arm(kubelet->check_timer, CHECK_USEC);
	/* Not in kubelet_new(): a reload that fails after it must leave the old source in place. */
	if (!kubelet->attached && slots_attach(kubelet->core, &kubelet->source) == 0) {
		kubelet->attached = true;
		lister_ask(kubelet->lister);
	}
	for (size_t i = 0; i < kubelet->plugin_count; i++) {
		plugin_check(kubelet->plugins[i]);
		connected = connected && plugin_is_watched(kubelet->plugins[i]);
	}
	core_set_connected(kubelet->core, SOURCE_KUBELET, connected && kubelet->offering);
}

int kubelet_new(struct loop *loop, struct core *core, const char *directory, struct kubelet **ret)
{
	CLEANUP(kubelet_free) struct kubelet *kubelet = calloc(1, sizeof(*kubelet));
	int r;

	if (!kubelet)
		return -ENOMEM;
	kubelet->loop = loop;
	kubelet->core = core;
	kubelet->source = (struct slots_source){ on_list_wanted, on_changed, kubelet };
	if (!TEXT_COPY(kubelet->directory, directory))
		return -ENAMETOOLONG;
	r = lister_new(loop, core, directory, &kubelet->lister);
	if (r == 0)
		r = watch_new_timer(loop, check, kubelet, &kubelet->check_timer);
	if (r == 0)
		r = watch_new_timer(loop, renew_offers, kubelet, &kubelet->offer_timer);
	if (r < 0)
		return r;
	watch_arm(kubelet->check_timer, 0);
	*ret = TAKE_PTR(kubelet);
	return 0;
}

void kubelet_free(struct kubelet **pointer)
{
	struct kubelet *kubelet = TAKE_PTR(*pointer);

	if (!kubelet)
		return;
	if (kubelet->attached) {
		slots_detach(kubelet->core, &kubelet->source);
		core_set_connected(kubelet->core, SOURCE_KUBELET, false);
	}
	for (size_t i = 0; i < kubelet->plugin_count; i++)
		plugin_free(&kubelet->plugins[i]);
	free(kubelet->plugins);
	lister_free(&kubelet->lister);
	watch_free(&kubelet->check_timer);
	watch_free(&kubelet->offer_timer);
	free(kubelet);
}
