/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct buffer;
struct credentials;
struct error;
struct loop;

/* The connections of one listening socket, on the loop. */
struct http_server;

/* What it serves. */
struct http_site {
	void (*render)(void *userdata, struct buffer *body); /* appends the whole exposition */
	bool (*is_ready)(void *userdata);
	void *userdata;
};

/* Whether the TLS library takes the certificate and its key. */
bool http_can_use(const struct credentials *credentials);

/* Takes the descriptor, also when it fails. With credentials it speaks TLS. It keeps no pointer to
 * them, or to the site. */
int http_server_new(struct loop *loop, int listen_fd, const struct http_site *site,
		    const struct credentials *credentials, struct http_server **ret,
		    struct error *error);
/* How long a client may take to send a whole request, or to read a whole answer: 12 s at first. */
void http_server_set_timeout(struct http_server *server, uint64_t timeout_usec);
/* Closes the descriptor, but never shuts the socket down: the service manager may hold it too. */
void http_server_free(struct http_server **server);
