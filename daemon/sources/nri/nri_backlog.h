/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "nri_api.pb-c.h"

struct core;
struct loop;

/* The pods that Synchronize listed, reported to the core oldest first, a few at a time. */
struct backlog;

int backlog_new(struct loop *loop, struct core *core, struct backlog **ret);
void backlog_free(struct backlog **backlog);

/* Takes one part of the list, of that size on the wire. With the last, the core drops the pods that
 * are not listed, and reporting starts. -E2BIG: the list is beyond any node's. */
int backlog_add(struct backlog *backlog, Nri__SyncRequest **part, size_t size);

/* An event for the pod has come first, so the list's older word on it is not to be reported. */
int backlog_overtake(struct backlog *backlog, const char *pod_id);
/* Tells the core, which must know the pod by now, of its listed containers that run without a
 * receipt. Each is told of once, so that a container that gets its edits afterwards stays so. */
void backlog_report_missing_edits(struct backlog *backlog, const char *pod_id);
/* Whether a list that is still being worked through has containers of the pod that may have run. */
bool backlog_has_containers(const struct backlog *backlog, const char *pod_id);
