/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/scrape.h"

static void add_for_leg(struct scrape *scrape, const struct row *row, uint64_t value)
{
	const struct attachment_view *leg = &row->device.attachment;

	if (leg->in_bond)
		scrape_add_with(scrape, &row->labels, "bond", leg->lease->settings.bond.name,
				value);
}

static void add_active(struct scrape *scrape, const struct row *row)
{
	add_for_leg(scrape, row, row->device.attachment.bond_active);
}

static void add_failures(struct scrape *scrape, const struct row *row)
{
	add_for_leg(scrape, row, row->device.attachment.bond_failures);
}

static const struct metric leg_metrics[] = {
	{ "vfplug_bond_active", "gauge", "Whether the leg carries its bond's traffic.",
	  .each = add_active },
	{ "vfplug_bond_link_failures_total", "counter",
	  "Times that the bond saw the leg lose carrier.", .each = add_failures },
};

void collect_bonds(struct scrape *scrape)
{
	SCRAPE_WRITE(scrape, leg_metrics, &scrape->attachments);
}
