/* SPDX-License-Identifier: Apache-2.0 */
#include "sources.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "sources/api/api_source.h"
#include "sources/cni/cni_source.h"
#include "sources/control/control.h"
#include "sources/deviceplugin/deviceplugin.h"
#include "sources/dra/dra.h"
#include "sources/host/host_events.h"
#include "sources/netns/named_netns.h"
#include "sources/nri/nri.h"
#include "sources/oci/oci.h"
#include "sources/pods/pods.h"
#include "sources/selftest/selftest.h"

const struct source_type *const source_types[SOURCES_MAX] = {
	&host_source, &nri_source, &netns_source,   &deviceplugin_source, &api_source, &pods_source,
	&dra_source,  &oci_source, &control_source, &selftest_source,	  &cni_source,
};

static bool is_on(const struct source_type *type, const struct config *config)
{
	return !type->path || type->path(config);
}

static bool stays(const struct source_type *type, const struct config *old,
		  const struct config *config)
{
	return old && (!type->path || text_equal(type->path(old) ?: "", type->path(config) ?: ""));
}

static void stop(struct sources *sources, size_t i)
{
	void *source = TAKE_PTR(sources->running[i]);

	if (source && source_types[i] && source_types[i]->stop)
		source_types[i]->stop(source);
}

void sources_init(void)
{
	for (size_t i = 0; source_types[i]; i++)
		if (source_types[i]->init)
			source_types[i]->init();
}

int sources_start(struct sources *sources, const struct source_context *context,
		  const struct config *old, const struct config *config, bool early,
		  struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && source_types[i]; i++) {
		const struct source_type *type = source_types[i];

		if (type->start && early == !!(type->flags & SOURCE_EARLY) && is_on(type, config) &&
		    !stays(type, old, config))
			r = type->start(context, config, &sources->running[i], error);
	}
	return r;
}

void sources_replace(struct sources *sources, struct sources *started, const struct config *old,
		     const struct config *config)
{
	for (size_t i = 0; source_types[i]; i++)
		if (!stays(source_types[i], old, config)) {
			stop(sources, i);
			sources->running[i] = TAKE_PTR(started->running[i]);
		}
}

void sources_rescan(const struct sources *sources, const struct config *config)
{
	for (size_t i = 0; source_types[i]; i++)
		if (sources->running[i] && source_types[i]->rescan)
			source_types[i]->rescan(sources->running[i], config);
}

bool sources_drain(struct sources *sources)
{
	bool drained = true;

	for (size_t i = 0; source_types[i]; i++)
		if (sources->running[i] && source_types[i]->drain)
			drained &= source_types[i]->drain(sources->running[i]);
		else if (!(source_types[i]->flags & SOURCE_EARLY))
			stop(sources, i);
	return drained;
}

void sources_stop(struct sources *sources)
{
	for (size_t i = SOURCES_MAX; i-- > 0;)
		stop(sources, i);
}
