/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "json_span.h"

struct error;
struct container_info;

/* Asks podman for a container's labels and name. A pod's infra container has the pod's labels, and
 * is named after the pod if podman tells that. `id` is letters and digits. `program` may be NULL,
 * for the usual places. The timeout holds for each of up to three runs. */
int podman_look_up(const char *program, const char *id, uint64_t timeout_msec,
		   struct container_info *info, struct error *error);

/* The last of the JSON lines that is an event of this id, or an absent value. */
struct json_span podman_find_event(const char *text, size_t length, const char *id);
