/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/pool.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/selftest/cases.h"
#include "ctl/selftest/round.h"

struct free_devices {
	struct tested_device **items;
	size_t count;
};

DEFINE_LIST_CLEAR(free_devices)

/* Anew for each round, since pods and cordons come meanwhile. */
static int list_free(struct bench *bench, const char *pool, struct free_devices *list,
		     struct error *error)
{
	CLEANUP(ctl_result_clear) struct ctl_result answer = { 0 };
	const int r = bench_list(bench, &answer, error);
	const struct json *rows = json_get(answer.value, "devices");

	for (size_t i = 0; i < json_length(rows); i++) {
		struct tested_device *device;

		if (!text_equal(json_get_text(json_at(rows, i), "pool") ?: "", pool))
			continue;
		device = bench_device(bench, json_at(rows, i));
		if (!device ||
		    (!device->left_alone && ARRAY_APPEND(list->items, list->count, device) < 0))
			return error_no_memory(error);
	}
	return r;
}

/* Two of one card reach each other whatever the network is like. */
static void pick_neighbours(const struct free_devices *list, struct tested_device *pair[SIDES])
{
	pair[0] = list->items[0];
	pair[1] = list->count > 1 ? list->items[1] : NULL;
	for (size_t i = 0; i < list->count; i++)
		for (size_t j = i + 1; list->items[i]->card[0] && j < list->count; j++)
			if (text_equal(list->items[i]->card, list->items[j]->card)) {
				pair[0] = list->items[i];
				pair[1] = list->items[j];
				return;
			}
}

/* If the rounds cannot take them all, they take some of each card. */
static void pick_in_turn(const struct free_devices *list, size_t round, size_t rounds,
			 struct tested_device *pair[SIDES])
{
	const size_t stride = MAX(1, list->count / (SIDES * rounds));

	for (size_t i = 0; i < SIDES; i++)
		pair[i] = i < list->count ? list->items[(SIDES * round + i) * stride % list->count]
					  : NULL;
}

/* With a round of -1, for a case. The first is NULL if none is free. */
static int pick(struct bench *bench, const struct pool_test *test, int round,
		struct tested_device *pair[SIDES], struct error *error)
{
	for (;;) {
		CLEANUP(free_devices_clear) struct free_devices list = { 0 };
		const int r = list_free(bench, test->name, &list, error);

		pair[0] = pair[1] = NULL;
		if (r < 0 || list.count == 0)
			return r;
		if (round < 0)
			pick_neighbours(&list, pair);
		else
			pick_in_turn(&list, (size_t)round, test->rounds, pair);
		if (bench_admit(bench, pair[0]) && (!pair[1] || bench_admit(bench, pair[1])))
			return 0;
	}
}

static void skip(struct bench *bench, const char *name, const char *reason)
{
	struct outcome outcome = { .result = CHECK_SKIPPED };

	error_write(&outcome.error, 0, "%s", reason);
	checks_add(&bench->checks, name, NULL, NULL, &outcome);
}

static size_t count_attached(const struct bench *bench, const char *pool)
{
	size_t count = 0;

	for (size_t i = 0; i < bench->device_count; i++)
		count += bench->devices[i]->was_attached &&
			 text_equal(bench->devices[i]->pool, pool);
	return count;
}

static int repeat(struct bench *bench, const struct pool_test *test, const struct test_case *item,
		  struct error *error)
{
	const size_t failed_before = bench->checks.failed;
	struct tested_device *pair[SIDES];
	struct outcome outcome = { 0 };
	unsigned done = 0;
	int r = 0;

	bench->checks.only_failures = true;
	for (unsigned i = 0; r >= 0 && i < test->rounds && bench->checks.failed == failed_before &&
			     !*test->interrupted && clock_now_usec() < test->rounds_until_usec;
	     i++) {
		r = pick(bench, test, (int)i, pair, error);
		if (r == 0 && pair[0])
			r = round_run(bench, item, pair, ROUND_WITHOUT_TRAFFIC, error);
		done += r > 0;
	}
	bench->checks.only_failures = false;
	if (r < 0 || bench->checks.failed > failed_before)
		return MIN(r, 0);
	if (done == 0)
		outcome.result = error_set(&outcome.error, CHECK_SKIPPED,
					   "no time or no free device was left");
	else
		error_write(&outcome.error, 0,
			    "%u of %u; %zu of the pool's devices have been tried", done,
			    test->rounds, count_attached(bench, test->name));
	checks_add(&bench->checks, "rounds", NULL, NULL, &outcome);
	return 0;
}

static int make_cases(const struct bench *bench, const char *pool, struct test_cases *cases,
		      struct error *error)
{
	CLEANUP(ctl_result_clear) struct ctl_result answer = { 0 };
	int r = bench_list(bench, &answer, error);

	if (r < 0)
		return r;
	r = test_cases_make(json_get(answer.value, "interfaces"), pool, cases);
	return r < 0 ? error_errno(error, r, "cannot read the policies' settings") : 0;
}

int pool_test_run(struct bench *bench, const struct pool_test *test, struct error *error)
{
	CLEANUP(test_cases_clear) struct test_cases cases = { 0 };
	const struct test_case *fullest = NULL;
	struct tested_device *pair[SIDES];
	char title[sizeof(fullest->title) + 32];
	int r = make_cases(bench, test->name, &cases, error);

	for (size_t i = 0; r >= 0 && i < cases.count && !*test->interrupted; i++) {
		const size_t failed_before = bench->checks.failed;
		const struct test_case *item = &cases.items[i];

		checks_begin(&bench->checks, test->name, item->title);
		r = pick(bench, test, -1, pair, error);
		if (r == 0 && !pair[0])
			skip(bench, "attach",
			     "the pool has no device that is free, uncordoned and promised to no pod");
		else if (r == 0)
			r = round_run(bench, item, pair,
				      i == 0 ? ROUND_WITH_HARDWARE_COUNTERS : ROUND_WITH_TRAFFIC,
				      error);
		if (r == 0 && !pair[0] && i == 0)
			break;
		if (r > 0 && bench->checks.failed == failed_before && !item->changed_inside)
			fullest = item;
	}
	if (r >= 0 && fullest && test->rounds > 0 && !*test->interrupted) {
		TEXT_FORMAT(title, "%s, repeated", fullest->title);
		checks_begin(&bench->checks, test->name, title);
		r = repeat(bench, test, fullest, error);
	}
	checks_begin(&bench->checks, NULL, "");
	return MIN(r, 0);
}
