/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/deviceplugin/pod_resources.h"

/* A kubelet that starts admits its pods again, and fails those for good whose units are not healthy
 * just then. So what it last knew is advertised for a while, whatever is behind it. That is in the
 * device manager's checkpoint, whose format is no API: what is not understood is left out. */

/* Adds the units that have ids like ours, unsorted and perhaps repeated. Clear `known` after a
 * failure too. */
int checkpoint_parse(const char *text, size_t length, struct unit_lists *known,
		     struct error *error);
/* The same for the file below the kubelet's directory, if there is one. */
int checkpoint_read(const char *directory, struct unit_lists *known, struct error *error);

/* Makes each healthy unit of `known` healthy in the list of its resource, if there is one. A unit
 * that no pod held is struck from `known` once it is healthy by itself. */
int checkpoint_merge(struct unit_lists *lists, struct unit_lists *known);
/* Strikes from `known` the units of that pool that no pod held. */
void checkpoint_keep_held(struct unit_lists *known, const struct pool *pool);
/* Whether any pod holds one of those resources. */
bool checkpoint_is_held(const struct pod_resources *pods, const struct unit_lists *known);
