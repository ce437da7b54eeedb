/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/netns/named_netns.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "config/config.h"
#include "core/workload.h"

#include "vfplug.h"

static void report(struct core *core, const char *directory, const char *name)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };
	const struct workload *known = workload_find(core, SOURCE_NAMED_NETNS, name);
	char path[PATH_MAX];
	const struct workload_info info = {
		.source = SOURCE_NAMED_NETNS,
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
	if (core_workload_add(core, &info, &error) < 0)
		log_debug("%s: %s", path, error.message);
}

void named_netns_scan(struct core *core, const struct config *config)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	int r;

	if (!config->netns_dir)
		return;
	r = directory_list(config->netns_dir, &names);
	/* `ip netns add` makes the directory the first time. */
	core_set_connected(core, SOURCE_NAMED_NETNS, r == 0 || r == -ENOENT);
	for (size_t i = 0; i < names.count; i++)
		if (strv_matches(&config->netns_names, names.items[i]))
			report(core, config->netns_dir, names.items[i]);
}
