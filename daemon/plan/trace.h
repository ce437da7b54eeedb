/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct problem;
struct strv;

/* Adds to the trace what each item got and why, and why not each other device of its pool: one
 * line for each reason, which names the first few devices. The items need not be placed. */
void trace_problem(const struct problem *problem, struct strv *trace);
