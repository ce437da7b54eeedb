/* SPDX-License-Identifier: Apache-2.0 */
/* The input is the payload of a netlink message, which every parser of ethtool's replies is given.
 * Whatever is read from the kernel must load again once it is stored, and be the same. */
#include <linux/netlink.h>
#include <string.h>

#include "base/json.h"
#include "kernel/link/features.h"
#include "kernel/link/tunables.h"

#include "fuzz.h"

static void check_features(const struct nlmsghdr *message)
{
	CLEANUP(features_clear) struct features parsed = { 0 };
	CLEANUP(features_clear) struct features loaded = { 0 };
	CLEANUP(json_free) struct json *json = json_new_object();

	if (features_parse(message, &parsed) < 0)
		return;
	features_to_json(&parsed, json);
	if (features_from_json(json, &loaded) < 0 || features_compare(&loaded, &parsed, NULL) < 0)
		abort();
}

static void check_tunables(const struct nlmsghdr *message, enum tunable_group group)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	struct tunables_reply reply = { .group = group };
	struct tunable_values loaded;

	if (tunables_parse(message, &reply) < 0)
		return;
	tunable_values_to_json(&reply.values, json);
	if (tunable_values_from_json(json, &loaded) < 0 ||
	    memcmp(loaded.present, reply.values.present, sizeof(loaded.present)) != 0 ||
	    memcmp(loaded.value, reply.values.value, sizeof(loaded.value)) != 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) struct nlmsghdr *message = message_of(0, data, size);

	check_features(message);
	for (enum tunable_group group = 0; group < TUNE_LINK; group++)
		check_tunables(message, group);
	return 0;
}
