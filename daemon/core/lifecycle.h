/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct api;
struct config;
struct core;
struct error;
struct loop;
struct paths;
struct source_type;

/* Scans the host and takes up the leases of an earlier run. The config is borrowed until
 * another is set. */
int core_new(struct loop *loop, const struct paths *paths, const struct source_type *const *sources,
	     const struct config *config, struct core **ret, struct error *error);
/* Starts the built-in IPAM, before any source. The client is borrowed. */
int core_start_ipam(struct core *core, struct api *api, struct error *error);
/* Only when idle. Workloads keep their devices. */
void core_free(struct core **pointer);

void core_set_config(struct core *core, const struct config *config);
/* Why the last reload failed, or NULL. */
void core_set_reload_error(struct core *core, const char *message);

/* Whether the VFs that the config asks for have been made, or have failed to be. */
bool core_is_settled(const struct core *core);
/* Whether no job is running, or about to. */
bool core_is_idle(const struct core *core);
/* Ends every workload, for good. */
void core_end_all(struct core *core);
