/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/collect.h"

#include <errno.h>

#include "core/state.h"
#include "core/view.h"
#include "counters/hw_counters.h"
#include "metrics/identity.h"

/* Prometheus takes a series for dead after five minutes, so nobody scrapes less often. */
static const struct sampler_timing timing = {
	.rest_usec = USEC_PER_SEC,
	.period_usec = 5 * USEC_PER_SEC,
	.linger_usec = 300 * USEC_PER_SEC,
	.fresh_usec = 15 * USEC_PER_SEC,
};

struct collector {
	struct core *core;
	struct accounts *accounts;
	struct observer observer;
};

static void follow(void *userdata)
{
	accounts_follow(userdata);
}

int collector_new(struct loop *loop, struct core *core, struct collector **ret)
{
	CLEANUP(pointer_free) struct collector *collector = calloc(1, sizeof(*collector));
	const int r = collector ? accounts_new(loop, core, &timing, &collector->accounts) : -ENOMEM;

	if (r < 0)
		return r;
	collector->core = core;
	collector->observer =
		(struct observer){ .reconciled = follow, .userdata = collector->accounts };
	view_observe(core, &collector->observer);
	*ret = TAKE_PTR(collector);
	return 0;
}

void collector_free(struct collector **collector)
{
	if (*collector) {
		view_stop_observing(&(*collector)->observer);
		accounts_free(&(*collector)->accounts);
	}
	pointer_free(collector);
}

void collector_render(struct collector *collector, struct buffer *out)
{
	CLEANUP(roster_clear) struct roster roster = { 0 };
	const struct core *core = collector->core;

	accounts_note_scrape(collector->accounts);
	out->failed |= roster_fill(&roster, core) < 0;
	collect_traffic(core, out);
	collect_hardware(core, collector->accounts, &roster, out);
	collect_links(core, &roster, out);
	collect_daemon(core, out);
	if (core->config->metrics_exporter_names)
		collect_exporter(core, collector->accounts, &roster, out);
}
