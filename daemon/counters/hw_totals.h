/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "counters/counts.h"

struct error;
struct table;

/* What the hardware has counted for one lease. It is kept in RUNTIME/readings/TOKEN.json, so that
 * the totals outlast the daemon. */

#define HW_TOTALS_VERSION 1

enum hw_totals_part {
	HW_TOTALS_VF, /* from the PF */
	HW_TOTALS_RDMA_TRAFFIC,
	HW_TOTALS_RDMA_EVENTS,
	HW_TOTALS_PART_COUNT,
};

struct hw_totals {
	struct counts parts[HW_TOTALS_PART_COUNT];
};

/* NULL, or incomplete, without memory. */
struct json *hw_totals_to_json(const struct hw_totals *totals);
/* These two fill zeroed totals, and leave them empty on failure. A missing file is no failure. */
int hw_totals_from_json(const struct json *json, struct hw_totals *totals);
int hw_totals_load(const char *runtime_dir, const char *token, struct hw_totals *totals,
		   struct error *error);
int hw_totals_save(const char *runtime_dir, const char *token, const struct hw_totals *totals,
		   struct error *error);
void hw_totals_remove(const char *runtime_dir, const char *token);
/* Removes every file but those of these tokens. */
void hw_totals_retain(const char *runtime_dir, struct table *tokens);
void hw_totals_clear(struct hw_totals *totals);
