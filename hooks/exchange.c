/* SPDX-License-Identifier: Apache-2.0 */
#include "exchange.h"

#include <string.h>

#include "cause.h"
#include "ctl/stream.h"
#include "listing.h"
#include "vfplug.h"

struct conversation {
	enum exchange_outcome outcome; /* if it were to end now */
	uint64_t deadline_msec;
	struct bytes received;
	size_t line_start;
	struct bytes *spec;
};

static void add_field(struct bytes *line, const char *key, const char *text)
{
	bytes_add_text(line, ",");
	bytes_add_quoted(line, key);
	bytes_add_text(line, ":");
	bytes_add_quoted(line, text);
}

int exchange_format(const struct exchange_request *request, struct bytes *line, struct cause *cause)
{
	const struct slice labels = listing_labels(request->listing);
	char opening[32];

	snprintf(opening, sizeof(opening), "{\"version\":%d", VFPLUG_PROTOCOL_VERSION);
	bytes_add_text(line, opening);
	add_field(line, "command", "hook");
	add_field(line, "engine", request->engine);
	add_field(line, "stage", request->stage);
	if (request->listing->name[0])
		add_field(line, "name", request->listing->name);
	if (request->labels_error) {
		add_field(line, "labels_error", request->labels_error);
	} else if (labels.start) {
		bytes_add_text(line, ",\"labels\":");
		slice_append(labels, line);
	}
	if (request->spec.start && request->id[0])
		add_field(line, "id", request->id);
	bytes_add_text(line, request->spec.start ? ",\"spec\":" : ",\"state\":");
	slice_append(request->spec.start ? request->spec : request->state, line);
	bytes_add_text(line, "}\n");
	if (line->failed)
		return cause_set(cause, -ENOMEM, "out of memory");
	if (line->length > VFPLUG_MESSAGE_MAX)
		return cause_set(cause, -EMSGSIZE, "the request is over the limit of 4 MiB");
	return 0;
}

static int take_spec(struct slice message, struct bytes *target)
{
	const struct slice spec = slice_get(slice_get(message, "result"), "spec");

	if (!target || !spec.start)
		return 0;
	if (!slice_is_object(spec))
		return -EBADMSG;
	slice_append(spec, target);
	return target->failed ? -ENOMEM : 0;
}

/* Returns 1 if the line is the answer, and 0 if more is to come. */
static int take_line(struct conversation *conversation, const char *text, size_t length,
		     struct cause *cause)
{
	struct slice message, ok;
	uint64_t timeout_msec = 0;

	if (slice_parse(text, length, &message) < 0 || !slice_is_object(message))
		return -EBADMSG;
	ok = slice_get(message, "ok");
	if (slice_is(ok, "true")) {
		const int r = take_spec(message, conversation->spec);

		if (r < 0)
			return r;
		conversation->outcome = EXCHANGE_ACCEPTED;
		return 1;
	}
	if (slice_is(ok, "false")) {
		conversation->outcome = EXCHANGE_REFUSED;
		slice_copy(slice_get(message, "error"), cause->text, sizeof(cause->text));
		if (!cause->text[0])
			cause_write(cause, "vfplugd refused, and gave no reason");
		return 1;
	}
	if (ok.start)
		return -EBADMSG;
	if (slice_is(slice_get(message, "pending"), "true")) {
		slice_to_u64(slice_get(message, "timeout_ms"), STREAM_PENDING_MAX_MSEC,
			     &timeout_msec);
		conversation->outcome = EXCHANGE_ABANDONED;
		conversation->deadline_msec =
			stream_now_msec() + timeout_msec + STREAM_PENDING_MARGIN_MSEC;
	}
	return 0;
}

static int converse(struct conversation *conversation, int fd, struct cause *cause)
{
	struct bytes *received = &conversation->received;

	for (;;) {
		size_t at = received->length;
		int r = bytes_read(received, fd, VFPLUG_MESSAGE_MAX, conversation->deadline_msec);

		if (r <= 0)
			return r < 0 ? r : -ECONNRESET;
		for (; at < received->length; at++) {
			if (received->data[at] != '\n')
				continue;
			r = take_line(conversation, received->data + conversation->line_start,
				      at - conversation->line_start, cause);
			if (r != 0)
				return r;
			conversation->line_start = at + 1;
		}
	}
}

static const char *describe(int code)
{
	switch (code) {
	case -ENOENT:
	case -ECONNREFUSED:
		return "it is not running";
	case -ETIMEDOUT:
		return "it did not answer in time";
	case -ECONNRESET:
		return "it hung up";
	case -EBADMSG:
	case -EFBIG:
		return "what it sent is not an answer";
	default:
		return strerror(-code);
	}
}

enum exchange_outcome exchange_receive(int fd, uint64_t deadline_msec, struct bytes *spec,
				       struct cause *cause)
{
	struct conversation conversation = { .outcome = EXCHANGE_UNANSWERED,
					     .deadline_msec = deadline_msec,
					     .spec = spec };
	const int r = converse(&conversation, fd, cause);

	bytes_clear(&conversation.received);
	if (r < 0)
		cause_write(cause, "%s", describe(r));
	return conversation.outcome;
}

enum exchange_outcome exchange_run(const char *runtime_dir, const struct bytes *line,
				   uint64_t timeout_msec, struct bytes *spec, struct cause *cause)
{
	const uint64_t deadline_msec = stream_now_msec() + timeout_msec;
	CLEANUP(fd_close) int fd = -ENAMETOOLONG;
	char path[PATH_MAX];
	int r;

	if ((size_t)snprintf(path, sizeof(path), "%s/" VFPLUG_CONTROL_SOCKET, runtime_dir) <
	    sizeof(path))
		fd = stream_connect(path, deadline_msec);
	r = fd < 0 ? fd : stream_send(fd, line->data, line->length, deadline_msec);
	if (r < 0)
		return cause_set(cause, EXCHANGE_UNANSWERED, "%s", describe(r));
	return exchange_receive(fd, deadline_msec, spec, cause);
}
