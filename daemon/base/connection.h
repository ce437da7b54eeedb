/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer;
struct error;
struct loop;

/* What is spoken on a connection. An error from `feed` or `output` ends it; they must not close it.
 */
struct protocol {
	/* No bytes: the peer sends no more, which is the end unless this pauses the connection. */
	int (*feed)(void *userdata, const uint8_t *bytes, size_t length, struct error *error);
	/* What is to be sent. It is asked again whenever all of that has gone. */
	int (*output)(void *userdata, struct buffer **ret, struct error *error);
	/* Must close the connection. -ECONNRESET: the peer has gone. */
	void (*ended)(void *userdata, int code, const char *why);
	void (*timed_out)(void *userdata);
	bool hangup_drops_input;
};

/* Moves bytes between a non-blocking stream socket and a protocol. Start from zeroes. */
struct connection {
	const struct protocol *protocol; /* NULL: it is closed */
	void *userdata;
	int fd;
	struct watch *io;
	struct watch *deadline; /* for the owner to arm */
	bool paused; /* set by the owner: nothing is read */
};

/* Returns a socket. -EAGAIN: the queue of the peer is full. */
int connect_unix(const char *path);

/* Takes the descriptor, whatever the result. */
int connection_open(struct connection *connection, struct loop *loop, int fd,
		    const struct protocol *protocol, void *userdata);
/* There is new output, to be sent from the loop. */
void connection_wake(const struct connection *connection);
/* Reads and sends what it can now, and so may end the connection. Not for `feed` or `output`. */
void connection_run(struct connection *connection);
void connection_close(struct connection *connection);
