/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The live policies that a running workload does not follow, and why. Each is tried again by
 * itself, so that one holds up no other. Start from zeroes. */
struct setbacks {
	struct setback {
		char *policy;
		char *reason;
		bool lacks_devices; /* so a device that comes free is a reason to try again */
		uint64_t due_usec;
		uint64_t backoff_usec;
	} * items;
	size_t count;
};

/* NULL if there is none. */
struct setback *setbacks_find(const struct setbacks *setbacks, const char *policy);
/* Adds or renews one, and logs it under the title if it is news. */
void setbacks_note(struct setbacks *setbacks, const char *title, const char *policy,
		   const char *reason, bool lacks_devices);
/* Makes them due: all, or those that lacked devices. */
void setbacks_retry(struct setbacks *setbacks, bool only_for_lack);
void setbacks_remove(struct setbacks *setbacks, const char *policy);
void setbacks_clear(struct setbacks *setbacks);
