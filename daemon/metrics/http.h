/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct error;
struct loop;

/* Serves GET /metrics on one listening socket, on the loop. */
struct http_server;

/* Takes the descriptor, also when it fails. `render` appends the whole exposition. */
int http_server_new(struct loop *loop, int listen_fd,
		    void (*render)(void *userdata, struct buffer *body), void *userdata,
		    struct http_server **ret, struct error *error);
void http_server_free(struct http_server **server);
