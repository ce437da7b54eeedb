/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/round.h"

#include <linux/if_link.h>
#include <pthread.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/selftest/cases.h"
#include "ctl/selftest/exercise.h"
#include "ctl/selftest/recording.h"
#include "vfplug.h"

#define SHARE_LINK_NAME "share"
#define CHANGED_MTU 1400
#define CHANGED_QUEUE_LENGTH 77

struct side {
	const struct bench *bench;
	const struct scratch *scratch;
	struct tested_device *device;
	struct settings settings; /* borrows from the case */

	struct outcome call; /* the last one, which fails only if the daemon does */
	struct ctl_result attach_answer;
	struct ctl_result status_answer;
	struct ctl_result release_answer;

	struct outcome attach;
	struct outcome read_back;
	struct outcome release;
	struct outcome baseline;
};

struct round {
	struct bench *bench;
	const struct test_case *item;
	struct side sides[SIDES];
	size_t count;
	struct exercise exercise;
};

static void round_clear(struct round *round)
{
	for (size_t i = 0; i < round->count; i++) {
		ctl_result_clear(&round->sides[i].attach_answer);
		ctl_result_clear(&round->sides[i].status_answer);
		ctl_result_clear(&round->sides[i].release_answer);
	}
}

/* Locally administered, so that it is no card's own, and too sparse to be a pod's. */
static uint64_t random_guid(void)
{
	uint64_t value = clock_now_usec();

	while (getrandom(&value, sizeof(value), GRND_INSECURE) < 0 && errno == EINTR)
		continue;
	return UINT64_C(0x02) << 56 | value >> 8;
}

static struct hwaddr random_mac(void)
{
	const uint64_t value = random_guid();
	struct hwaddr mac = { .length = 6, .bytes = { 0x02 } };

	for (size_t i = 1; i < mac.length; i++)
		mac.bytes[i] = (uint8_t)(value >> (8 * i));
	return mac;
}

static void add_side(struct round *round, struct tested_device *device)
{
	struct side *side = &round->sides[round->count];

	side->bench = round->bench;
	side->scratch = &round->bench->scratches[round->count++];
	side->device = device;
	side->settings = round->item->settings;
	TEXT_COPY(side->settings.name,
		  hardware_hca_of(device->id).text[0] ? SHARE_LINK_NAME : side->scratch->link_name);
	if (round->item->with_mac)
		side->settings.mac = random_mac();
	if (round->item->with_guid)
		side->settings.guid = random_guid();
}

static struct outcome outcome_of(const struct json *answer)
{
	const char *failed = json_get_text(answer, "failed");
	const char *skipped = json_get_text(answer, "skipped");
	const char *rebound = json_get_text(answer, "rebound");
	struct outcome outcome = { 0 };

	if (failed)
		outcome.result =
			error_set(&outcome.error, -EIO, "%s%s%s", failed,
				  rebound ? "; its driver was rebound, since " : "", rebound ?: "");
	else if (rebound)
		outcome.result = error_set(&outcome.error, -EIO,
					   "its driver had to be rebound, since %s", rebound);
	else if (skipped)
		outcome.result = error_set(&outcome.error, CHECK_SKIPPED, "%s", skipped);
	return outcome;
}

static void *attach(void *userdata)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	struct side *side = userdata;

	json_add_text(request, "action", "attach");
	json_add_text(request, "name", side->scratch->name);
	json_add_u64(request, "netns_fd", side->scratch->fd);
	json_add_text(request, "pool", side->device->pool);
	json_add_text(request, "device", side->device->id);
	settings_to_json(&side->settings, json_add_object(request, "settings"));
	json_add_flag(request, "record", side->bench->recording);
	side->call.result = bench_call(side->bench, "selftest", request, &side->attach_answer,
				       &side->call.error);
	side->attach = outcome_of(side->attach_answer.value);
	return NULL;
}

static void *release(void *userdata)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	struct side *side = userdata;

	json_add_text(request, "action", "release");
	json_add_text(request, "name", side->scratch->name);
	side->call.result = bench_call(side->bench, "selftest", request, &side->release_answer,
				       &side->call.error);
	side->release = outcome_of(side->release_answer.value);
	return NULL;
}

/* At the same time, as pods come and go. */
static int call_for_all(struct round *round, void *(*call)(void *side), struct error *error)
{
	pthread_t thread;
	const bool apart =
		round->count > 1 && pthread_create(&thread, NULL, call, &round->sides[1]) == 0;

	call(&round->sides[0]);
	if (apart)
		pthread_join(thread, NULL);
	else if (round->count > 1)
		call(&round->sides[1]);
	for (size_t i = 0; i < round->count; i++)
		if (round->sides[i].call.result < 0) {
			*error = round->sides[i].call.error;
			return round->sides[i].call.result;
		}
	return 0;
}

static const struct json *interface_of(const struct side *side)
{
	const struct json *workload = json_get(side->status_answer.value, "workload");

	return json_at(json_get(workload, "interfaces"), 0);
}

static int read_back(struct side *side, struct error *error)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	const struct settings *asked = &side->settings;
	struct json_member wrong = { 0 };
	const struct json *live;
	const char *mac;
	char title[64];
	uint32_t mtu;
	int r;

	TEXT_FORMAT(title, VFPLUG_LOCAL_NAMESPACE "/%s", side->scratch->name);
	json_add_text(request, "workload", title);
	r = bench_call(side->bench, "status", request, &side->status_answer, error);
	if (r < 0)
		return r;
	live = json_get(interface_of(side), "live");
	mac = json_get_text(live, "mac");
	if (!live || json_get(live, "error"))
		return error_set(error, -ENODEV, "%s",
				 json_get_text(live, "error") ?: "it is not attached any more");
	if (json_next(json_get(json_get(live, "pf"), "expected"), &wrong))
		return error_set(error, -EIO, "its PF reports another %s", wrong.key);
	if (json_get(interface_of(side), "drift_repairs"))
		return error_set(error, -EIO, "a setting on its PF had to be written again");
	if (asked->mtu && json_get_u32(live, "mtu", &mtu) == 0 && mtu != asked->mtu)
		return error_set(error, -EIO, "its MTU is %u, not %u", mtu, asked->mtu);
	if (asked->mac.length && mac && !text_equal(mac, hwaddr_text(&asked->mac).text))
		return error_set(error, -EIO, "its MAC is %s, not %s", mac,
				 hwaddr_text(&asked->mac).text);
	if (mac && !json_is_true(json_get(live, "up")))
		return error_set(error, -ENETDOWN, "its link is down");
	return 0;
}

/* The driver may refuse any of it. */
static void change_inside(const struct side *side)
{
	CLEANUP(link_clear) struct link link = { 0 };
	struct netlink *netlink = side->scratch->netlink;
	const uint32_t length = CHANGED_QUEUE_LENGTH;
	const struct hwaddr mac = random_mac();

	if (link_get_by_name(netlink, side->settings.name, &link, NULL) < 0)
		return;
	if (link.mac.length == mac.length)
		link_set_mac(netlink, link.ifindex, &mac, NULL);
	link_set_mtu(netlink, link.ifindex, CHANGED_MTU, NULL);
	link_set_attribute(netlink, link.ifindex, IFLA_TXQLEN, &length, sizeof(length), NULL);
}

static size_t use(struct round *round, enum round_depth depth)
{
	struct exercise *exercise = &round->exercise;
	size_t attached = 0;

	for (size_t i = 0; i < round->count; i++) {
		struct side *side = &round->sides[i];

		if (side->attach.result != 0)
			continue;
		side->device->was_attached = true;
		side->read_back.result = read_back(side, &side->read_back.error);
		exercise->devices[i] = side->device;
		exercise->interfaces[i] = interface_of(side);
		if (round->item->changed_inside)
			change_inside(side);
		attached++;
	}
	if (attached > 0 && depth != ROUND_WITHOUT_TRAFFIC && !round->item->changed_inside)
		exercise_run(exercise, round->bench, &round->item->settings,
			     depth == ROUND_WITH_HARDWARE_COUNTERS);
	return attached;
}

/* What went wrong while a device was being taken away says nothing of the card. */
static void excuse(struct outcome *outcome)
{
	if (outcome->result < 0)
		outcome->result =
			error_set(&outcome->error, CHECK_SKIPPED,
				  "the daemon took a device back meanwhile, as it does for a pod");
}

static void conclude(struct round *round, struct side *side)
{
	if (side->attach.result == CHECK_SKIPPED)
		return;
	if (side->attach.result == 0 &&
	    json_is_true(json_get(side->release_answer.value, "ended_before"))) {
		excuse(&side->read_back);
		for (size_t i = 0; i < round->exercise.count; i++)
			excuse(&round->exercise.checks[i].outcome);
		side->release.result = side->release.result ?: -ECANCELED;
		excuse(&side->release);
	}
	side->baseline.result = bench_compare(round->bench, side->device, &side->baseline.error);
}

/* One line for both if both pass. An outcome counts if the attach's is within the bounds. */
static void add_checks(struct round *round, const char *name, size_t offset, int least, int most)
{
	const char *passed[SIDES] = { 0 };
	size_t passed_count = 0;

	for (size_t i = 0; i < round->count; i++) {
		const struct side *side = &round->sides[i];
		const struct outcome *outcome = (const void *)((const char *)side + offset);

		if (side->attach.result < least || side->attach.result > most)
			continue;
		if (outcome->result == 0)
			passed[passed_count++] = side->device->id;
		else
			checks_add(&round->bench->checks, name, side->device->id, NULL, outcome);
	}
	if (passed_count > 0)
		checks_add(&round->bench->checks, name, passed[0], passed[1],
			   &(struct outcome){ 0 });
}

static void add_all_checks(struct round *round)
{
	const struct exercise *exercise = &round->exercise;

	add_checks(round, "attach", offsetof(struct side, attach), -EIO, CHECK_SKIPPED);
	add_checks(round, "settings", offsetof(struct side, read_back), 0, 0);
	for (size_t i = 0; i < exercise->count; i++)
		checks_add(&round->bench->checks, exercise->checks[i].name,
			   exercise->devices[0] ? exercise->devices[0]->id : NULL,
			   exercise->devices[1] ? exercise->devices[1]->id : NULL,
			   &exercise->checks[i].outcome);
	add_checks(round, "release", offsetof(struct side, release), 0, 0);
	add_checks(round, "baseline", offsetof(struct side, baseline), -EIO, 0);
}

static void record(const struct round *round, const struct side *side,
		   const struct device_info *info)
{
	struct recording *recording = round->bench->recording;
	struct json *run;

	if (side->attach.result == CHECK_SKIPPED)
		return;
	run = recording_add_run(recording, round->item->title, info, &side->settings);
	json_add_bool(run, "attached", side->attach.result == 0);
	recording_add_calls(recording, run, side->attach_answer.value);
	recording_add_calls(recording, run, side->release_answer.value);
}

int round_run(struct bench *bench, const struct test_case *item,
	      struct tested_device *const devices[SIDES], enum round_depth depth,
	      struct error *error)
{
	CLEANUP(round_clear) struct round round = { .bench = bench, .item = item };
	const size_t failed_before = bench->checks.failed;
	struct device_info infos[SIDES];
	size_t attached;
	int r;

	for (size_t i = 0; i == 0 || (i < SIDES && devices[i]); i++) {
		infos[i] = devices[i]->baseline.info;
		add_side(&round, devices[i]);
	}
	r = call_for_all(&round, attach, error);
	if (r < 0)
		return r;
	attached = use(&round, depth);
	r = call_for_all(&round, release, error);
	if (r < 0)
		return r;
	bench->released_usec = clock_now_usec();
	for (size_t i = 0; i < round.count; i++)
		conclude(&round, &round.sides[i]);
	add_all_checks(&round);
	for (size_t i = 0; bench->recording && i < round.count; i++)
		if (depth != ROUND_WITHOUT_TRAFFIC || bench->checks.failed > failed_before)
			record(&round, &round.sides[i], &infos[i]);
	return (int)attached;
}
