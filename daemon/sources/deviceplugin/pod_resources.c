/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/pod_resources.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "config/config.h"

struct unit_id unit_id(struct unit unit)
{
	struct unit_id id;

	if (unit.zone == ZONE_ANY)
		TEXT_FORMAT(id.text, "any-%" PRIu32, unit.index);
	else
		TEXT_FORMAT(id.text, "numa%" PRIu32 "-%" PRIu32, unit.zone, unit.index);
	return id;
}

bool unit_parse(const char *id, struct unit *ret)
{
	const char *node = text_after(id, "numa"), *dash = strchr(id, '-');
	struct unit unit = { .zone = node ? (uint32_t)strtoul(node, NULL, 10) : ZONE_ANY };
	uint64_t index;

	if (!dash || unit.zone > ZONE_ANY || text_to_u64(dash + 1, 10, UINT32_MAX, &index) < 0)
		return false;
	unit.index = (uint32_t)index;
	if (!text_equal(unit_id(unit).text, id))
		return false;
	*ret = unit;
	return true;
}

int unit_compare(const void *left, const void *right)
{
	const struct unit *a = left, *b = right;

	if (a->zone != b->zone)
		return a->zone < b->zone ? -1 : 1;
	return (a->index > b->index) - (a->index < b->index);
}

static void holder_clear(struct holder *holder)
{
	for (size_t i = 0; i < holder->holding_count; i++) {
		free(holder->holdings[i].resource);
		free(holder->holdings[i].units);
	}
	free(holder->holdings);
	free(holder->title);
	strv_clear(&holder->device_ids);
	*holder = (struct holder){ 0 };
}

struct holder *books_add(struct books *books, const char *title)
{
	struct holder *holder = ARRAY_ADD(books->holders, books->count);

	if (holder && text_replace(&holder->title, title) < 0) {
		books->count--;
		return NULL;
	}
	return holder;
}

static struct holding *find_holding(const struct holder *holder, const char *resource)
{
	for (size_t i = 0; holder && i < holder->holding_count; i++)
		if (text_equal(holder->holdings[i].resource, resource))
			return &holder->holdings[i];
	return NULL;
}

const struct holding *holder_holding(const struct holder *holder, const char *resource)
{
	static const struct holding nothing;
	const struct holding *holding = find_holding(holder, resource);

	return holding ? holding : &nothing;
}

int holder_add_unit(struct holder *holder, const char *resource, struct unit unit)
{
	struct holding *holding = find_holding(holder, resource);
	struct unit *added;

	if (!holding) {
		CLEANUP(pointer_free) char *name = strdup(resource);

		holding = name ? ARRAY_ADD(holder->holdings, holder->holding_count) : NULL;
		if (!holding)
			return -ENOMEM;
		holding->resource = TAKE_PTR(name);
	}
	added = ARRAY_ADD(holding->units, holding->count);
	if (!added)
		return -ENOMEM;
	*added = unit;
	return 0;
}

void holder_finish(struct holder *holder)
{
	for (size_t i = 0; i < holder->holding_count; i++) {
		struct holding *holding = &holder->holdings[i];
		size_t kept = 1;

		if (holding->count == 0)
			continue;
		qsort(holding->units, holding->count, sizeof(*holding->units), unit_compare);
		for (size_t j = 1; j < holding->count; j++)
			if (unit_compare(&holding->units[j], &holding->units[kept - 1]))
				holding->units[kept++] = holding->units[j];
		holding->count = kept;
	}
}

struct holder *books_find(const struct books *books, const char *title)
{
	for (size_t i = 0; i < books->count; i++)
		if (books->holders[i].title && text_equal(books->holders[i].title, title))
			return &books->holders[i];
	return NULL;
}

static bool holds(const struct holding *holding, const struct unit *unit)
{
	return holding->count &&
	       bsearch(unit, holding->units, holding->count, sizeof(*unit), unit_compare);
}

static bool overlap(const struct holder *a, const struct holder *b)
{
	for (size_t i = 0; i < a->holding_count; i++) {
		const struct holding *other = holder_holding(b, a->holdings[i].resource);

		for (size_t j = 0; j < a->holdings[i].count; j++)
			if (holds(other, &a->holdings[i].units[j]))
				return true;
	}
	return false;
}

static void displace_pods(struct books *books, const struct holder *grant)
{
	for (size_t i = 0; i < books->count; i++) {
		struct holder *pod = &books->holders[i];

		if (pod->title && !pod->gone_usec && overlap(grant, pod))
			pod->gone_usec = grant->granted_usec;
	}
}

/* A container may be given the units of an init container again. */
static void take_from_grants(struct books *books, const char *resource, const struct holding *taken)
{
	for (size_t i = 0; i < books->count; i++) {
		struct holding *holding = find_holding(&books->holders[i], resource);

		if (books->holders[i].title || !holding || holding == taken)
			continue;
		for (size_t j = holding->count; j-- > 0;)
			if (holds(taken, &holding->units[j]))
				ARRAY_REMOVE(holding->units, holding->count, j);
	}
}

int books_grant(struct books *books, const char *resource, const struct unit *units, size_t count,
		uint64_t now_usec)
{
	struct holder *grant = books_add(books, NULL);
	int r = grant ? 0 : -ENOMEM;

	for (size_t i = 0; r == 0 && i < count; i++)
		r = holder_add_unit(grant, resource, units[i]);
	if (!grant)
		return r;
	holder_finish(grant);
	grant->granted_usec = now_usec;
	take_from_grants(books, resource, holder_holding(grant, resource));
	displace_pods(books, grant);
	return r;
}

static bool is_listed(const struct books *list, const struct holder *grant)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->holders[i].title && !list->holders[i].gone_usec &&
		    overlap(grant, &list->holders[i]))
			return true;
	return false;
}

/* Whether the holder outlasts the list, which it may correct. */
static bool carry_over(struct holder *holder, struct books *list, const struct books_update *update,
		       bool *freed)
{
	if (holder->title) {
		const struct holder *listed = books_find(list, holder->title);

		if (!listed && !holder->gone_usec && update->partial)
			return true;
		if (!holder->gone_usec && holder->holding_count &&
		    (!listed || !overlap(holder, listed)))
			*freed = true;
		if (!holder->gone_usec)
			holder->gone_usec = update->now_usec;
		return !listed && update->now_usec - holder->gone_usec < update->keep_gone_usec;
	}
	if (holder->granted_usec >= update->asked_usec) {
		displace_pods(list, holder);
		return true;
	}
	if (is_listed(list, holder))
		return false;
	if (update->asked_usec - holder->granted_usec < update->keep_grants_usec)
		return true;
	*freed = true;
	return false;
}

bool books_update(struct books *books, struct books *list, const struct books_update *update)
{
	bool freed = false;

	for (size_t i = 0; i < books->count; i++) {
		struct holder *holder = &books->holders[i];
		struct holder *kept = carry_over(holder, list, update, &freed)
					      ? ARRAY_ADD(list->holders, list->count)
					      : NULL;

		if (kept) {
			*kept = *holder;
			*holder = (struct holder){ 0 };
		}
	}
	books_clear(books);
	*books = *list;
	*list = (struct books){ 0 };
	return freed;
}

void books_clear(struct books *books)
{
	for (size_t i = 0; i < books->count; i++)
		holder_clear(&books->holders[i]);
	free(books->holders);
	*books = (struct books){ 0 };
}
