/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <sys/queue.h>

#include "api/api.h"
#include "api/credentials.h"
#include "api/https.h"

/* The client's state, for the files of this folder alone. */

struct api {
	struct loop *loop;
	char node_name[254];
	char *path; /* of the kubeconfig or the service account; NULL: off */
	bool in_pod;
	char namespace[64]; /* from the config */

	struct api_credentials credentials;
	uint64_t read_due_usec; /* when they are too old to use */
	struct https *https; /* NULL without credentials */
	struct error problem; /* why the last reading failed, or "" */
	unsigned server_number; /* another with each other server */
	struct labels refusals; /* by action, the last 403 */

	TAILQ_HEAD(, api_call) calls; /* oldest first */
	LIST_HEAD(, api_watch) watches;
	LIST_HEAD(, api_listener) listeners;

	struct api_watch *node_watch;
	struct api_node node;
	bool node_was_listed;
};

/* Reads the credentials if that is due, or sooner with `now`. */
void session_refresh(struct api *api, bool now);
/* Forgets the server, and ends the transfers. */
void session_close(struct api *api);
/* Fills in the server and the token: the request's `url` is only the path. -ENOTCONN or -ENOMEM. */
int session_start(struct api *api, struct https_request request, struct transfer **ret,
		  struct error *error);
/* The result of struct api_reply for a transfer that has ended. Notes a 403, and its end. `ret`
 * gets the body, also after a failure; with NULL the body of a success is left unread. */
int session_judge(struct api *api, const char *action, const struct https_answer *answer,
		  struct json **ret, struct error *error);
void session_forget_refusal(struct api *api, const char *action);
/* Has the listeners called. */
void session_changed(struct api *api);
uint64_t session_random(uint64_t limit);
