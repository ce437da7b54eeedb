/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct buffer;
struct error;
struct source_context;

/* The conversation on one connection, without its socket: bytes in, bytes out. */
struct nri_session;

enum nri_phase {
	NRI_REGISTERING,
	NRI_SYNCHRONIZING,
	NRI_SERVING,
	NRI_SHUT_DOWN, /* send what is left, then close */
};

/* Starts by registering. It borrows the context. `wake` is called whenever there is new output, and
 * must not free the session. */
int nri_session_new(const struct source_context *context, void (*wake)(void *userdata),
		    void *userdata, struct nri_session **ret);
void nri_session_free(struct nri_session **session);

/* After an error from either of these, the session is only good for freeing. */
int nri_session_feed(struct nri_session *session, const uint8_t *bytes, size_t length,
		     struct error *error);
/* The bytes to send. The caller consumes what it has sent. */
int nri_session_output(struct nri_session *session, struct buffer **ret);

enum nri_phase nri_session_phase(const struct nri_session *session);
