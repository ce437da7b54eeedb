/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "counters/reading.h"
#include "model/hardware.h"

struct loop;

/* Decides when the hardware is read, and has it read on workers of its own, so that a driver that
 * hangs holds up neither an attach nor the daemon's end. Each card has one read at a time. */
struct sampler;

struct sampler_timing {
	uint64_t rest_usec; /* between the starts of two reads that scrapes ask for */
	uint64_t period_usec; /* between reads while someone is scraping */
	uint64_t linger_usec; /* how long after a scrape that goes on */
	uint64_t fresh_usec; /* how long after its start a reading is served */
};

enum target_kind {
	TARGET_PF = 1, /* zero is a target that is not set up yet */
	TARGET_PORT, /* an RDMA port that one workload has */
	TARGET_HCA, /* a shared one */
};

/* Something to read. Whoever needs it keeps `pf_ifindex`, `port` and `netns_fd` up to date. */
struct sample_target {
	enum target_kind kind;
	char card[DEVICE_ID_SIZE]; /* the PF or the HCA */
	int pf_ifindex;
	struct rdma_device port;
	int netns_fd; /* borrowed; where the port is, or -1 */
	/* Whether the PF's driver has been seen to keep each. One that does not reports zero. */
	bool keeps[VF_COUNTER_COUNT];

	struct reading reading; /* the last that succeeded */
	uint64_t read_usec; /* when that began; 0: the last read failed, or there was none */
	bool failed;

	uint64_t due_usec; /* 0: no read is planned */
	uint64_t rested_usec;
	unsigned tries_left;
};

/* `on_reading` is called on the loop after each read that succeeds. */
int sampler_new(struct loop *loop, const struct sampler_timing *timing,
		void (*on_reading)(void *userdata, struct sample_target *target), void *userdata,
		struct sampler **ret);
/* Does not wait for a driver. What a hung read uses is left to the end of the process. */
void sampler_free(struct sampler **pointer);

/* A PF is known by its PCI address, a port by its lease's token and an HCA by its id. A new target
 * is read at once. NULL without memory. */
struct sample_target *sampler_need(struct sampler *sampler, enum target_kind kind, const char *id,
				   const char *card);
/* Frees the targets that have not been needed since the last sweep. */
void sampler_sweep(struct sampler *sampler);
/* NULL unless it has a fresh reading. */
const struct sample_target *sampler_find_fresh(struct sampler *sampler, enum target_kind kind,
					       const char *id);

/* Has a read begin as soon as it can, for a starting point. */
void sampler_hurry(struct sampler *sampler, struct sample_target *target);
void sampler_note_scrape(struct sampler *sampler);
bool sampler_is_fresh(const struct sampler *sampler, uint64_t read_usec);
/* Whether its last read has failed, or a read of its card has gone on for too long. */
bool sampler_is_failing(const struct sampler *sampler, const struct sample_target *target);
