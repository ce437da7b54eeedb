/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/stock.h"

#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"
#include "plan/wording.h"

static const char *pf_of(const struct candidate *candidate)
{
	const struct hardware *hardware = candidate->hardware;

	return hardware->is_vf ? hardware->pf_pci : hardware->id;
}

static int compare_members(const void *left, const void *right)
{
	const struct candidate *a = *(const struct candidate *const *)left;
	const struct candidate *b = *(const struct candidate *const *)right;
	const int order = strcmp(pf_of(a), pf_of(b));

	if (order)
		return order;
	if (a->availability != b->availability)
		return a->availability < b->availability ? -1 : 1;
	return (a > b) - (a < b);
}

int stock_gather(const char *pool, const struct candidate *candidates, size_t count,
		 struct stock *ret)
{
	struct stock stock = { .pool = pool };

	stock.members = reallocarray(NULL, count + 1, sizeof(*stock.members));
	stock.shelves = reallocarray(NULL, count + 1, sizeof(*stock.shelves));
	if (!stock.members || !stock.shelves) {
		stock_clear(&stock);
		return -ENOMEM;
	}
	for (size_t i = 0; i < count; i++)
		if (candidates[i].pool && text_equal(candidates[i].pool, pool))
			stock.members[stock.member_count++] = &candidates[i];
	qsort(stock.members, stock.member_count, sizeof(*stock.members), compare_members);
	stock_refill(&stock);
	*ret = stock;
	return 0;
}

void stock_refill(struct stock *stock)
{
	struct shelf *shelf = NULL;

	stock->shelf_count = 0;
	for (size_t i = 0; i < stock->member_count; i++) {
		const enum availability availability = stock->members[i]->availability;

		if (!shelf || !text_equal(pf_of(*shelf->next), pf_of(stock->members[i]))) {
			shelf = &stock->shelves[stock->shelf_count++];
			*shelf = (struct shelf){ .next = &stock->members[i] };
		}
		shelf->left += availability == CANDIDATE_FREE || availability == CANDIDATE_SOON;
		shelf->free += availability == CANDIDATE_FREE;
		shelf->taken += availability == CANDIDATE_TAKEN;
	}
}

const struct candidate *shelf_take(struct shelf *shelf)
{
	if (shelf->free)
		shelf->free--;
	shelf->left--;
	shelf->taken++;
	shelf->group_use++;
	return *shelf->next++;
}

static struct listing list_holders(const struct stock *stock)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct listing listing = { 0 };
	size_t run = 0;

	for (size_t i = 0; i < stock->member_count; i++) {
		const struct candidate *member = stock->members[i];

		if (member->availability == CANDIDATE_TAKEN && member->holder &&
		    strv_add(&names, member->holder) < 0)
			return listing;
	}
	strv_sort(&names);
	for (size_t i = 0; i < names.count; i++) {
		run++;
		if (i + 1 < names.count && text_equal(names.items[i], names.items[i + 1]))
			continue;
		if (run > 1)
			listing_add(&listing, "%s (%zu)", names.items[i], run);
		else
			listing_add(&listing, "%s", names.items[i]);
		run = 0;
	}
	return listing;
}

static struct listing list_unavailable(const struct stock *stock)
{
	struct listing listing = { 0 };

	for (size_t i = 0; i < stock->member_count; i++) {
		const struct candidate *member = stock->members[i];

		if (member->availability == CANDIDATE_UNAVAILABLE)
			listing_add(&listing, "%s (%.256s)", member->hardware->id,
				    member->reason ? member->reason : "no reason given");
	}
	return listing;
}

void stock_describe(const struct stock *stock, struct error *error)
{
	const struct listing holders = list_holders(stock);
	const struct listing unavailable = list_unavailable(stock);

	if (error && holders.count)
		error_write(error, 0, "%s; held by %s", error->message,
			    listing_text(&holders).text);
	if (error && unavailable.count)
		error_write(error, 0, "%s; unavailable: %s", error->message,
			    listing_text(&unavailable).text);
}

void stock_clear(struct stock *stock)
{
	free(stock->members);
	free(stock->shelves);
	*stock = (struct stock){ 0 };
}
