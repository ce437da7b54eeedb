/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/labels.h"

struct json;

/* The client of the Kubernetes API. The daemon has one from before the core's start until after its
 * end, whether `sources.api` is on or not, so a pointer to it survives reloads. Only the loop's
 * thread may call these. Nothing here blocks, and no callback comes before its call has returned.
 */
struct api;

bool api_is_on(const struct api *api);
/* Whether the watch of the Node is running. A cut that sends no reset takes a while to show. */
bool api_is_connected(const struct api *api);
/* For vfplug's own objects. "" while it is off. */
const char *api_namespace(const struct api *api);
/* --node-name, or the host's name in lower case. */
const char *api_node_name(const struct api *api);

struct api_resource {
	const char *group; /* "" for the core group */
	const char *version; /* NULL: the plural is a whole path, as with api_version */
	const char *plural;
};

extern const struct api_resource api_nodes, api_namespaces, api_pods, api_leases, api_events;
/* The server's release, for API_GET without a name. */
extern const struct api_resource api_version;

/* What a request or a watch is about. The texts are copied and escaped, and may be NULL. */
struct api_target {
	const struct api_resource *resource;
	const char *namespace; /* NULL: it has none, or all of them */
	const char *name; /* not for a list, a watch or a create */
	const char *subresource; /* such as "status" */
	const char *label_selector;
	const char *field_selector;
	bool metadata_only; /* objects come with nothing but `metadata` */
};

/* Requests */

enum api_verb {
	API_GET,
	API_LIST, /* one page, with everything on it */
	API_CREATE,
	API_UPDATE,
	API_PATCH, /* a JSON merge patch */
	API_APPLY, /* a server-side apply, forced, as the manager "vfplug" */
	API_DELETE, /* the body, if any, is a DeleteOptions */
};

struct api_reply {
	/* 0, or by status: -ENOENT 404, -EEXIST 409, -ESTALE 410, -EINVAL 400 and 422, -EACCES 401
	 * and 403, -EBUSY 429. After these nothing was changed, nor after -ENOTCONN: it is off, or
	 * nothing was sent. After any other (-ETIMEDOUT, -EIO, -EBADMSG) a write may have happened,
	 * or may still happen. -ENOENT is only ever the API server's own word that it is not there.
	 */
	int result;
	unsigned status; /* of HTTP; 0 without an answer */
	const struct json *body; /* the object, or a Status; may be NULL after a failure */
	const char *message; /* after a failure: the verb, the resource and the cause */
};

struct api_request {
	enum api_verb verb;
	struct api_target target;
	const struct json *body; /* formatted at once */
	bool dry_run; /* a write is answered, and not made */
	/* 0: 30 s. Within it, a 429 is tried again when the server says, and a 401 once, with
	 * credentials read anew. Nothing else is repeated: see api_backoff_usec(). */
	uint64_t timeout_usec;
	/* Called once. The reply is borrowed. May be NULL. */
	void (*callback)(void *userdata, const struct api_reply *reply);
	void *userdata;
};

/* With `ret`, the call stays the caller's, to free in the callback, later, or sooner to cancel it.
 * With NULL it frees itself, and gets no callback once the daemon ends. Fails only with -ENOMEM, or
 * -EINVAL for a name that is empty, "." or "..". A 403 is logged and shown in the status. */
struct api_call;

int api_send(struct api *api, const struct api_request *request, struct api_call **ret);
void api_call_free(struct api_call **call);

/* How long to wait after that many failures in a row, from 1: 1 to 30 s, with jitter. */
uint64_t api_backoff_usec(unsigned failures);

/* Watches */

enum api_change {
	/* A list begins: at first, after a 410, and when a reload changes the server. It may begin
	 * again before it ends. Keep the old view meanwhile. */
	API_LIST_BEGIN,
	API_PUT, /* listed, added or changed */
	API_LIST_END, /* whatever was not put since API_LIST_BEGIN is gone */
	API_DELETED, /* or it stopped matching the selectors; comes with its last state */
	/* api_watch_is_current() has changed, other than by API_LIST_END, which makes it true. */
	API_CURRENT_CHANGED,
};

/* Lists, then watches, and resumes after any failure, a 403 included. It rests while the client is
 * off. `object` is borrowed; it has a metadata.name for API_PUT and API_DELETED, and is otherwise
 * NULL. The callback may free this or any other watch or call. */
struct api_watch;

int api_watch_new(struct api *api, const struct api_target *target,
		  void (*callback)(void *userdata, enum api_change change,
				   const struct json *object),
		  void *userdata, struct api_watch **ret);
void api_watch_free(struct api_watch **watch);
/* Whether a whole list has been given, and nothing is known to keep later changes from coming. */
bool api_watch_is_current(const struct api_watch *watch);
/* Why it is not current, in words. "" if it is. */
const char *api_watch_problem(const struct api_watch *watch);
/* Has it list again. */
void api_watch_restart(struct api_watch *watch);

/* The daemon's own Node, which is watched whenever the client is on. */

enum api_node_state {
	API_NODE_UNKNOWN, /* off, or no answer yet. An outage keeps the last state. */
	API_NODE_PRESENT,
	API_NODE_ABSENT,
};

struct api_node {
	enum api_node_state state;
	char uid[64]; /* these two are empty unless it is present */
	struct labels labels;
};

const struct api_node *api_node(const struct api *api);

/* Calls back after a change of api_node(), api_is_connected(), api_is_on() or api_namespace(), on a
 * turn of the loop of its own. */
struct api_listener;

int api_listen(struct api *api, void (*callback)(void *userdata), void *userdata,
	       struct api_listener **ret);
void api_listener_free(struct api_listener **listener);
