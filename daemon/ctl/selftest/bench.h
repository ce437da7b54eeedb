/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/selftest/checks.h"
#include "ctl/selftest/scratch.h"
#include "ctl/selftest/snapshot.h"

struct ctl_result;
struct recording;

/* What the parts of a selftest share: the daemon, two namespaces and the devices met so far. */

#define SIDES 2

struct tested_device {
	char id[DEVICE_ID_SIZE];
	char card[DEVICE_ID_SIZE]; /* its PF or HCA, or empty */
	char *pool;
	bool has_baseline;
	struct snapshot baseline;
	bool left_alone; /* for the rest of the selftest */
	bool was_attached;
	bool has_talked; /* traffic has reached another device */
	bool is_cut_off; /* it is no use to try that again */
};

struct bench {
	const char *runtime_dir;
	struct netlink *host;
	struct scratch scratches[SIDES];
	struct checks checks;
	struct recording *recording; /* NULL: there is to be no report */
	struct tested_device **devices;
	size_t device_count;
	uint64_t released_usec; /* the last time */
};

/* Adds the fields that every request has to this one, and sends it. Safe from several threads. */
int bench_call(const struct bench *bench, const char *command, struct json *request,
	       struct ctl_result *result, struct error *error);
/* The daemon's "list". */
int bench_list(const struct bench *bench, struct ctl_result *result, struct error *error);

/* For a row of that list. NULL without memory. */
struct tested_device *bench_device(struct bench *bench, const struct json *row);
/* Reads its baseline if need be. If it is not to be tested, this adds a check that says why. */
bool bench_admit(struct bench *bench, struct tested_device *device);
/* The check that a device is as its baseline. It is skipped if a workload has it by now. */
int bench_compare(struct bench *bench, struct tested_device *device, struct error *error);

void bench_clear(struct bench *bench);
