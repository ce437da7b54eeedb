/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/netns/named_netns.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "config/config.h"
#include "core/core.h"

#include "vfplug.h"

static void report(struct core *core, const char *directory, const char *name)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };
	struct workload *known = workload_find(core, &netns_source, name);
	char path[PATH_MAX];
	const struct workload_info info = {
		.source = &netns_source,
		.id = name,
		.namespace = VFPLUG_LOCAL_NAMESPACE,
		.name = name,
		.netns_path = path,
		.labels = &labels,
	};
	struct error error;

	if ((known && !workload_is_ending(known)) || !TEXT_FORMAT(path, "%s/%s", directory, name) ||
	    labels_set(&labels, VFPLUG_NETNS_LABEL, name) < 0)
		return;
	/* One that is not mounted yet, or is another workload's, is met again at every scan. */
	if (core_workload_add(core, &info, &known, &error) < 0)
		log_debug("%s: %s", path, error.message);
}

static void rescan(void *core, const struct config *config)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	const int r = directory_list(config->netns_dir, &names);

	/* `ip netns add` makes the directory the first time. */
	core_set_connected(core, &netns_source, r == 0 || r == -ENOENT);
	for (size_t i = 0; i < names.count; i++)
		if (strv_matches(&config->netns_names, names.items[i]))
			report(core, config->netns_dir, names.items[i]);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	(void)config;
	(void)error;
	*ret = context->core;
	return 0;
}

static const char *directory_of(const struct config *config)
{
	return config->netns_dir;
}

const struct source_type netns_source = {
	.name = "namedNetns",
	.flags = SOURCE_RETRIES | SOURCE_NETNS_LABEL,
	.path = directory_of,
	.start = start,
	.rescan = rescan,
};
