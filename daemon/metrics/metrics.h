/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct core;
struct error;
struct loop;
struct strv;

/* The metrics listeners: metrics.sock, and those on TCP. */
struct metrics;

/* Uses the service manager's socket if it has passed one in. */
int metrics_new(struct loop *loop, struct core *core, const char *runtime_dir, struct metrics **ret,
		struct error *error);
/* Listens on just these addresses. After a failure it listens where it did before. */
int metrics_listen(struct metrics *metrics, const struct strv *addresses, struct error *error);
void metrics_free(struct metrics **pointer);
