/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct buffer;
struct error;
struct loop;

/* Serves GET /metrics on one listening socket, on the loop. */
struct http_server;

/* Takes the descriptor, also when it fails. `render` appends the whole exposition. */
int http_server_new(struct loop *loop, int listen_fd,
		    void (*render)(void *userdata, struct buffer *body), void *userdata,
		    struct http_server **ret, struct error *error);
/* How long a client may take to send a whole request, or to read a whole answer: 12 s at first. */
void http_server_set_timeout(struct http_server *server, uint64_t timeout_usec);
/* Closes the descriptor, but never shuts the socket down: the service manager may hold it too. */
void http_server_free(struct http_server **server);
