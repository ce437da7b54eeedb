/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/labels.h"

struct json;

/* How a link is tuned: what a policy asks for, and the numbers of a baseline. */

/* In the order of writing: a driver makes its rings and interrupts anew for other channels. */
enum tunable_group {
	TUNE_CHANNELS,
	TUNE_RINGS,
	TUNE_COALESCE,
	TUNE_LINK, /* by rtnetlink; those before it are ethtool's */
};

/* IFLA_* numbers that the headers of Linux 6.1 lack. */
enum {
	LINK_GSO_IPV4_MAX_SIZE = 63,
	LINK_GRO_IPV4_MAX_SIZE = 64,
};

#define TUNABLE_COUNT 41

extern const struct tunable {
	enum tunable_group group;
	const char *key; /* in the config and in a lease */
	uint16_t attribute; /* of netlink */
	uint16_t limit; /* the attribute with the driver's maximum, or 0 */
	bool is_flag;
	uint16_t adapted_by; /* the flag with which the driver changes it by itself, or 0 */
} tunables[TUNABLE_COUNT];

/* By the index in tunables[]. One that is not present is not touched, or not reported. */
struct tunable_values {
	bool present[TUNABLE_COUNT];
	uint32_t value[TUNABLE_COUNT];
};

/* An interface has NULL for one that asks for nothing. */
struct tuning {
	struct tunable_values numbers;
	struct labels features; /* each "on" or "off", by any name that `ethtool -K` takes */
	bool irqs_follow_workload;
	char *irq_cpus; /* a list such as "2-5", or NULL; in a lease, also for the workload's */
};

/* "channels", "rings", "coalesce" or "link". */
const char *tunable_group_name(enum tunable_group group);
/* Its index, or TUNABLE_COUNT. */
size_t tunable_find(enum tunable_group group, uint16_t attribute);

bool tunable_values_have(const struct tunable_values *values, enum tunable_group group);
/* Adds an object for each group that has a value. */
void tunable_values_to_json(const struct tunable_values *values, struct json *object);
int tunable_values_from_json(const struct json *object, struct tunable_values *ret);

/* These three accept NULL, and make NULL of it. */
int tuning_copy(const struct tuning *source, struct tuning **ret);
void tuning_to_json(const struct tuning *tuning, struct json *parent, const char *key);
int tuning_from_json(const struct json *object, struct tuning **ret);
void tuning_free(struct tuning **tuning);
