/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct api_credentials;
struct loop;

/* The connections to one server, on the loop (libcurl). */
struct https;

/* Copies the certificates and the key. */
int https_new(struct loop *loop, const struct api_credentials *credentials, struct https **ret,
	      struct error *error);
/* Its transfers end with a failure, on a later turn. */
void https_free(struct https **pointer);

struct https_request {
	const char *method;
	const char *url;
	const char *token; /* "": none */
	const char *accept;
	const char *content_type; /* of the body */
	const char *body; /* may be NULL */
	/* More has come, or it has ended. On a turn of its own, so it may free anything. */
	void (*callback)(void *userdata);
	void *userdata;
};

#define HTTPS_BODY_MAX (8U << 20)

/* What a transfer has got so far. It has no time limit. */
struct https_answer {
	unsigned times_sent; /* libcurl sends again if a connection that it reused dies */
	unsigned status; /* 0 until the headers are there */
	uint64_t retry_after_usec;
	struct buffer body; /* its owner may consume it */
	bool ended;
	int result; /* once it has ended: 0, -EIO, or -EFBIG beyond HTTPS_BODY_MAX */
	char cause[256];
};

struct transfer;

int transfer_new(struct https *https, const struct https_request *request, struct transfer **ret);
struct https_answer *transfer_answer(struct transfer *transfer);
void transfer_free(struct transfer **pointer);
