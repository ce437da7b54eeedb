/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/known.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"

static struct offered *find(const struct offer *offer, size_t sorted, const struct unit *unit)
{
	return sorted ? bsearch(unit, offer->units, sorted, sizeof(*offer->units), unit_compare)
		      : NULL;
}

static void sort_and_drop_repeats(struct offer *offer)
{
	size_t kept = 1;

	qsort(offer->units, offer->count, sizeof(*offer->units), unit_compare);
	for (size_t i = 1; i < offer->count; i++)
		if (unit_compare(&offer->units[i], &offer->units[kept - 1]))
			offer->units[kept++] = offer->units[i];
	offer->count = kept;
}

static int add_known(struct offer *offer, const struct offer *known)
{
	const size_t sorted = offer->count;

	for (size_t i = 0; i < known->count; i++) {
		const struct offered *found = find(offer, sorted, &known->units[i].unit);

		if (found && found->healthy && !known->units[i].held)
			known->units[i].healthy = false;
	}
	for (size_t i = 0; i < known->count && offer->count - sorted < OFFER_UNITS_MAX; i++) {
		struct offered *found;

		if (!known->units[i].healthy)
			continue;
		found = find(offer, sorted, &known->units[i].unit)
				?: ARRAY_ADD(offer->units, offer->count);
		if (!found)
			return -ENOMEM;
		found->unit = known->units[i].unit;
		found->healthy = true;
	}
	if (offer->count > sorted)
		sort_and_drop_repeats(offer);
	return 0;
}

int offers_add_known(struct offers *offers, struct offers *known)
{
	for (size_t i = 0; i < offers->count; i++) {
		const struct offer *own = offers_find(known, offers->items[i].resource.text);

		if (own && add_known(&offers->items[i], own) < 0)
			return -ENOMEM;
	}
	return 0;
}

void known_keep_held(struct offers *known, const struct pool *pool)
{
	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct offer *offer = offers_find(known, resource_name(pool, kind).text);

		for (size_t i = 0; offer && i < offer->count; i++)
			offer->units[i].healthy &= offer->units[i].held;
	}
}

bool books_hold_known(const struct books *books, const struct offers *known)
{
	for (size_t i = 0; i < books->count; i++)
		for (size_t j = 0; j < known->count; j++)
			if (holder_holding(&books->holders[i], known->items[j].resource.text)
				    ->count)
				return true;
	return false;
}
