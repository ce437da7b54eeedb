/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct attachment;

/* Whether an attached interface has carrier. A link tells for itself; for a VF under VFIO or a
 * share without a link, the port on the host tells. */

enum carrier_state {
	/* It cannot be read, is still coming up, or is off by the workload's or the policy's wish.
	 */
	CARRIER_UNKNOWN,
	CARRIER_ON,
	CARRIER_OFF,
};

/* Start from zeroes. */
struct carrier {
	enum carrier_state state;
	bool link_down;
	bool link_carrier;
	uint64_t grace_until_usec; /* it has just been brought up */

	bool off; /* the last known state */
	unsigned unlogged_changes;
	uint64_t log_due_usec;
};

/* It has just been given to its workload, so its carrier may take a while. */
void carrier_expect(struct attachment *attachment);
/* Takes in a reading of its link. Returns whether that is news. */
bool carrier_note_link(struct attachment *attachment, uint32_t flags);
/* Brings the state up to date, and logs a change. Returns whether it has logged. */
bool carrier_advance(struct attachment *attachment);
/* What follows "NAME has no carrier" in a message. It may be empty. */
const char *carrier_cause(const struct attachment *attachment);
