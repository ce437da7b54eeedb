/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct demand;
struct strv;

/* Adds to the trace what each want got and why, and why not each other device of its pool: one
 * line for each reason, which names the first few devices. The wants need not be placed. */
void verdict_trace(const struct demand *demand, struct strv *trace);
