/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "json_span.h"

struct buffer;
struct error;
struct container_info;

enum exchange_outcome {
	EXCHANGE_ACCEPTED,
	EXCHANGE_REFUSED, /* the cause is the daemon's own words */
	EXCHANGE_UNANSWERED,
	EXCHANGE_ABANDONED, /* it said `pending`, and then gave no answer */
};

struct exchange_request {
	const char *engine;
	const char *stage;
	struct json_span state;
	const struct container_info *info;
	const char *labels_error; /* may be NULL */
	struct json_span spec; /* if present, it goes in place of the state */
	const char *id; /* goes with a spec, unless it is empty */
};

/* Appends a comma, and a member whose value is that text. */
void exchange_add_field(struct buffer *line, const char *key, const char *text);

/* Appends the request as one line. -EMSGSIZE: it is over the daemon's limit. */
int exchange_format(const struct exchange_request *request, struct buffer *line,
		    struct error *error);

/* Sends the line to the control socket, and waits for the answer. The daemon has `timeout_msec`
 * for its first line, and after `pending` what it asked for. A spec in the answer is appended to
 * `spec`, which may be NULL. */
enum exchange_outcome exchange_run(const char *runtime_dir, const struct buffer *line,
				   uint64_t timeout_msec, struct buffer *spec, struct error *error);
/* The same for another command than the hook's. The whole result is appended. */
enum exchange_outcome exchange_call(const char *runtime_dir, const struct buffer *line,
				    uint64_t timeout_msec, struct buffer *result,
				    struct error *error);
/* The reading half of that, on a connection that is open. */
enum exchange_outcome exchange_receive(int fd, uint64_t deadline_msec, struct buffer *spec,
				       struct error *error);
