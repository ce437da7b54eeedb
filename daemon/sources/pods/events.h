/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct api;
struct loop;
struct owner;

/* A bounded queue of Kubernetes Events, written one at a time. A repeat joins the first's series.
 */
struct events;

enum event_reason {
	EVENT_ATTACHED,
	EVENT_DETACHED,
	EVENT_RECOVERED,
	EVENT_ATTACH_FAILED,
	EVENT_DEGRADED,
};

int events_new(struct loop *loop, struct api *api, struct events **ret);
void events_free(struct events **events);
/* Only for an owner with a pod's UID. A long note is cut. */
void events_add(struct events *events, const struct owner *pod, enum event_reason reason,
		const char *note);
