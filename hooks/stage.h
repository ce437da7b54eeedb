/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct buffer;
struct invocation;
struct oci_state;

/* Each tells the daemon of the container, and reports on stderr what went wrong. */

/* Returns whether the container may start. `edited` stays empty if its spec is to stay as it is. */
bool stage_precreate(const struct invocation *invocation, const struct oci_state *spec,
		     struct buffer *edited);
/* Returns whether the container may start. */
bool stage_create_runtime(const struct invocation *invocation, const struct oci_state *state);
void stage_poststop(const struct invocation *invocation, const struct oci_state *state);
