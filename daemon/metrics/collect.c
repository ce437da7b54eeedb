/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/collect.h"

#include <errno.h>

#include "base/cleanup.h"
#include "metrics/identity.h"

struct collector {
	struct loop *loop;
	const struct core *core;
};

int collector_new(struct loop *loop, const struct core *core, struct collector **ret)
{
	struct collector *collector = malloc(sizeof(*collector));

	if (!collector)
		return -ENOMEM;
	*collector = (struct collector){ .loop = loop, .core = core };
	*ret = collector;
	return 0;
}

void collector_free(struct collector **collector)
{
	pointer_free(collector);
}

void collector_render(struct collector *collector, struct buffer *out)
{
	CLEANUP(roster_clear) struct roster roster = { 0 };

	out->failed |= roster_fill(&roster, collector->core) < 0;
	collect_traffic(collector->core, out);
	collect_links(collector->core, &roster, out);
	collect_daemon(collector->core, out);
}
