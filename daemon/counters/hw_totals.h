/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "counters/accumulator.h"

struct error;
struct strv;

/* What the hardware has counted for one lease. It is kept in RUNTIME/readings/TOKEN.json, so that
 * the totals outlast the daemon. */

#define LEDGER_VERSION 1

enum ledger_part {
	LEDGER_VF, /* from the PF */
	LEDGER_RDMA_TRAFFIC,
	LEDGER_RDMA_EVENTS,
	LEDGER_PART_COUNT,
};

struct ledger {
	struct tally parts[LEDGER_PART_COUNT];
};

/* NULL, or incomplete, without memory. */
struct json *ledger_to_json(const struct ledger *ledger);
/* These two fill a zeroed ledger, and leave it empty if they fail. A missing file is no failure. */
int ledger_from_json(const struct json *json, struct ledger *ledger);
int ledger_load(const char *runtime_dir, const char *token, struct ledger *ledger,
		struct error *error);
int ledger_save(const char *runtime_dir, const char *token, const struct ledger *ledger,
		struct error *error);
void ledger_remove(const char *runtime_dir, const char *token);
/* Removes every file but those of these tokens. */
void ledgers_retain(const char *runtime_dir, const struct strv *tokens);
void ledger_clear(struct ledger *ledger);
