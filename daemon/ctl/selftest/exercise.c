/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/exercise.h"

#include <linux/if_link.h>

#include "base/json.h"
#include "base/text.h"
#include "ctl/selftest/counters.h"
#include "ctl/selftest/queue_pairs.h"
#include "ctl/selftest/traffic.h"

static struct outcome *add_check(struct exercise *exercise, const char *name)
{
	exercise->checks[exercise->count].name = name;
	return &exercise->checks[exercise->count++].outcome;
}

static const struct json *live_of(const struct exercise *exercise, size_t side)
{
	return json_get(exercise->interfaces[side], "live");
}

static int check_pair(const struct exercise *exercise, const struct settings *settings,
		      struct error *error)
{
	if (!exercise->devices[0] || !exercise->devices[1])
		return error_set(error, CHECK_SKIPPED, "it takes two free devices");
	if (settings_vf(settings, VF_LINK_STATE) == IFLA_VF_LINK_STATE_DISABLE)
		return error_set(error, CHECK_SKIPPED, "linkState is disable");
	if (exercise->devices[0]->is_cut_off && exercise->devices[1]->is_cut_off)
		return error_set(error, CHECK_SKIPPED, "they did not reach each other before");
	return 0;
}

static int prepare(const struct exercise *exercise, size_t side, struct endpoint *endpoint,
		   struct error *error)
{
	const struct json *live = live_of(exercise, side), *pf = json_get(live, "pf");
	const char *link_name = json_get_text(live, "name");
	int r;

	if (!link_name)
		return error_set(error, CHECK_SKIPPED, "a workload gets no link of it");
	if (pf && !json_is_true(json_get(pf, "carrier")))
		r = error_set(error, CHECK_SKIPPED, "its PF has no carrier");
	else
		r = endpoint_prepare(endpoint, link_name, error);
	/* Without a PF to tell, it may just have no cable. */
	if (r == -ENOLINK && !pf && !exercise->devices[side]->has_talked) {
		exercise->devices[0]->is_cut_off = exercise->devices[1]->is_cut_off = true;
		r = CHECK_SKIPPED;
	}
	return r != 0 ? error_prefix(error, r, "%s", exercise->devices[side]->id) : 0;
}

/* One card switches between its own functions. Two are only known to be connected once they have
 * talked. */
static int judge(const struct exercise *exercise, int result, struct error *error)
{
	struct tested_device *a = exercise->devices[0], *b = exercise->devices[1];

	if (result == 0)
		a->has_talked = b->has_talked = true;
	if (result != -EHOSTUNREACH || (a->has_talked && b->has_talked))
		return result;
	a->is_cut_off = b->is_cut_off = true;
	if (a->card[0] && text_equal(a->card, b->card))
		return result;
	return error_set(error, CHECK_SKIPPED, "%s; they may not be on one network",
			 error->message);
}

static int send_traffic(const struct exercise *exercise, struct endpoint endpoints[SIDES],
			size_t *ret_size, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < SIDES; i++)
		r = prepare(exercise, i, &endpoints[i], error);
	if (r != 0)
		return r;
	return judge(exercise, traffic_exchange(&endpoints[0], &endpoints[1], ret_size, error),
		     error);
}

static void check_counters(struct exercise *exercise, const struct bench *bench, const char *name,
			   struct expected_counts expected)
{
	struct outcome *outcome = add_check(exercise, name);

	for (size_t i = 0; i < SIDES; i++)
		expected.workloads[i] = bench->scratches[i].name;
	outcome->result = counters_check(bench->runtime_dir, &expected, &outcome->error);
}

static void run_verbs(struct exercise *exercise, const struct bench *bench,
		      const struct endpoint endpoints[SIDES], bool with_counters)
{
	const struct outcome *traffic = &exercise->checks[0].outcome;
	struct outcome *verbs = add_check(exercise, "verbs");

	if (!endpoints[0].rdma_name || !endpoints[1].rdma_name)
		verbs->result =
			error_set(&verbs->error, CHECK_SKIPPED, "it takes two free devices");
	else if (traffic->result != 0 && json_get(live_of(exercise, 0), "name"))
		verbs->result = error_set(&verbs->error, CHECK_SKIPPED,
					  "their links have carried no traffic");
	else
		verbs->result = judge(
			exercise, queue_pairs_exchange(&endpoints[0], &endpoints[1], &verbs->error),
			&verbs->error);
	/* A share has no counters of its own. */
	if (verbs->result == 0 && with_counters &&
	    !hardware_hca_of(exercise->devices[0]->id).text[0])
		check_counters(exercise, bench, "RDMA counters",
			       (struct expected_counts){
				       .origin = ORIGIN_RDMA, .packets = 1, .bytes = 1 });
}

void exercise_run(struct exercise *exercise, const struct bench *bench,
		  const struct settings *settings, bool with_hardware_counters)
{
	struct outcome *traffic = add_check(exercise, "traffic");
	struct expected_counts expected = { .origin = ORIGIN_EBPF, .packets = TRAFFIC_PACKETS };
	struct endpoint endpoints[SIDES] = { 0 };
	size_t size = 0;

	for (size_t i = 0; i < SIDES; i++) {
		const struct json *rdma = json_get(exercise->interfaces[i], "rdma");

		endpoints[i].scratch = &bench->scratches[i];
		endpoints[i].rdma_name = json_get_text(rdma, "device");
		json_get_u32(rdma, "port", &endpoints[i].rdma_port);
	}
	traffic->result = check_pair(exercise, settings, &traffic->error)
				  ?: send_traffic(exercise, endpoints, &size, &traffic->error);
	expected.bytes = (uint64_t)TRAFFIC_PACKETS * size;
	if (traffic->result == 0)
		check_counters(exercise, bench, "counters", expected);
	expected.origin = ORIGIN_HARDWARE;
	if (traffic->result == 0 && with_hardware_counters && json_get(live_of(exercise, 0), "pf"))
		check_counters(exercise, bench, "VF counters", expected);
	if (endpoints[0].rdma_name || endpoints[1].rdma_name)
		run_verbs(exercise, bench, endpoints, with_hardware_counters);
}
