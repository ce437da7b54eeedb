/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct bpf_counters;
struct config;
struct core;
struct error;
struct hw_counters;
struct loop;
struct reloader;

/* The metrics listeners: metrics.sock, and those on TCP. */
struct metrics;

/* Uses the service manager's socket if it has passed one in. */
int metrics_new(struct loop *loop, const struct core *core, struct reloader *reloader,
		struct bpf_counters *bpf, struct hw_counters *hw, struct metrics **ret,
		struct error *error);
/* Listens as the config says, and reads its TLS files anew. After a failure all is as before. */
int metrics_listen(struct metrics *metrics, const struct config *config, struct error *error);
/* What /readyz says. */
void metrics_set_ready(struct metrics *metrics, bool ready);
void metrics_free(struct metrics **pointer);
