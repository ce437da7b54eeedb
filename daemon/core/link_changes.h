/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/attachment.h"

struct json;
struct pod_comparison;

/* What a workload has done to its own link. It is shown, and never undone. The link itself is read
 * by the link check. Its addresses and routes take a socket in the workload, so a job reads them
 * only after an event, and now and then for a few links in turn. */

/* A bit of enum link_change for each difference from the lease. `comparison` may be NULL. */
unsigned link_changes_find(const struct lease *lease, const struct link *link,
			   const struct pod_comparison *comparison);
/* Appends their names to an array. */
void link_changes_list(unsigned changes, struct json *names);
/* As pod_list_given(). */
int link_changes_list_given(const struct lease *lease, struct addressing *given);

/* Takes in a reading of its link, or NULL if that was not found. */
void link_changes_note(struct attachment *attachment, const struct link *link);
/* Has its addresses and routes read soon. */
void link_changes_request(struct attachment *attachment);
/* On the slow timer. */
void link_changes_tick(struct core *core);
void link_changes_advance(struct core *core);
/* Adds `modified` and `current` to an interface of the status, if there are changes. */
void link_changes_to_json(const struct attachment *attachment, struct json *object);
