/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/labels.h"

enum origin {
	ORIGIN_EBPF,
	ORIGIN_HARDWARE,
	ORIGIN_RDMA,
	ORIGIN_COUNT,
};

enum quantity {
	QUANTITY_RECEIVE_BYTES,
	QUANTITY_TRANSMIT_BYTES,
	QUANTITY_RECEIVE_PACKETS,
	QUANTITY_TRANSMIT_PACKETS,
	QUANTITY_DROPS,
	QUANTITY_FAULTS, /* of RDMA */
	QUANTITY_REGISTERED_BYTES,
	QUANTITY_BOND_ACTIVE,
	QUANTITY_BOND_FAILURES,
	QUANTITY_NONE, /* the series only tells that the interface exists */
};

/* The quantities before the drops. */
#define TRAFFIC_COUNT QUANTITY_DROPS

struct counter {
	const char *namespace;
	const char *pod;
	const char *interface;
	const char *device;
	enum origin origin;
	enum quantity quantity;
	const char *reason; /* of drops and faults */

	uint64_t value;
	uint64_t since_usec; /* the start of the next rate's window */
	bool has_rate;
	double rate; /* per second */
};

/* The pods' counters in one scrape, ordered by pod and interface. Start from zeroes. */
struct reading {
	char *text; /* what the counters point into */
	struct counter *counters;
	size_t count;
	uint64_t taken_usec;
	bool lacks_drops; /* the daemon has left out counts that it had, as it does while it starts
			   */
};

/* Passes over the lines that it has no use for. Clear the reading after a failure too. */
int reading_parse(const char *text, uint64_t now_usec, struct reading *reading);
/* Works out the rates. A counter that is new, or has gone backwards, has none. */
void reading_compare(struct reading *reading, const struct reading *before);
void reading_clear(struct reading *reading);

bool counter_same_pod(const struct counter *a, const struct counter *b);
bool counter_same_interface(const struct counter *a, const struct counter *b);

#define SAMPLE_LABELS_MAX 256

/* One line of Prometheus' text format. The texts point into the line. */
struct sample {
	const char *name;
	struct label labels[SAMPLE_LABELS_MAX];
	size_t label_count;
	const char *value;
};

/* Takes the line apart in place. False for a comment, an empty line or a malformed one. */
bool sample_parse(char *line, struct sample *ret);
/* Empty if it is absent, as in Prometheus. */
const char *sample_label(const struct sample *sample, const char *key);
