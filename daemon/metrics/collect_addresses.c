/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/scrape.h"

enum figure {
	FIGURE_SIZE,
	FIGURE_USED,
	FIGURE_SPARE,
	FIGURE_FREE,
};

static void add_ranges(struct scrape *scrape)
{
	const size_t which = scrape->metric->which;

	for (struct range_view view = { 0 }; view_next_range(scrape->core, &view);) {
		CLEANUP(buffer_clear) struct buffer labels = { 0 };
		const uint64_t figures[] = { view.size, view.use.used, view.use.spare,
					     view.use.free };

		if ((which == FIGURE_SPARE && !view.use.shared) ||
		    (which == FIGURE_FREE && !view.use.free_known))
			continue;
		exposition_label(&labels, "space", view.space);
		scrape_add_with(scrape, &labels, "range", view.name, figures[which]);
	}
}

static void add_answers(struct scrape *scrape)
{
	if (view_next_range(scrape->core, &(struct range_view){ 0 }))
		scrape_add(scrape, NULL, view_probe_answers(scrape->core));
}

static const struct metric metrics[] = {
	{ "vfplug_ipam_range_addresses", "gauge", "Addresses that the range can give.",
	  .once = add_ranges, .which = FIGURE_SIZE },
	{ "vfplug_ipam_used_addresses", "gauge", "Addresses of the range in use on this node.",
	  .once = add_ranges, .which = FIGURE_USED },
	{ "vfplug_ipam_spare_addresses", "gauge",
	  "Free addresses of the range in this node's blocks.", .once = add_ranges,
	  .which = FIGURE_SPARE },
	{ "vfplug_ipam_free_addresses", "gauge",
	  "Addresses of the range that no node has claimed or, on a node by itself, that are not used.",
	  .once = add_ranges, .which = FIGURE_FREE },
	{ "vfplug_ipam_probe_answers_total", "counter",
	  "Addresses that were thought free, and that another host answered for.",
	  .once = add_answers },
};

void collect_addresses(struct scrape *scrape)
{
	SCRAPE_WRITE(scrape, metrics, &scrape->attachments);
}
