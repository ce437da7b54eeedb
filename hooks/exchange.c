/* SPDX-License-Identifier: Apache-2.0 */
#include "exchange.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "stream.h"
#include "container_info.h"
#include "vfplug.h"

struct conversation {
	enum exchange_outcome outcome; /* if it were to end now */
	uint64_t deadline_msec;
	struct buffer received;
	size_t line_start;
	struct buffer *target;
	const char *key; /* of the part of the result that goes there; NULL: all of it */
};

void exchange_add_field(struct buffer *line, const char *key, const char *text)
{
	buffer_add_text(line, ",");
	json_span_quote(line, key);
	buffer_add_text(line, ":");
	json_span_quote(line, text);
}

int exchange_format(const struct exchange_request *request, struct buffer *line,
		    struct error *error)
{
	const struct json_span labels = container_info_labels(request->info);

	buffer_printf(line, "{\"version\":%d", VFPLUG_PROTOCOL_VERSION);
	exchange_add_field(line, "command", "hook");
	exchange_add_field(line, "engine", request->engine);
	exchange_add_field(line, "stage", request->stage);
	if (request->info->name[0])
		exchange_add_field(line, "name", request->info->name);
	if (request->labels_error) {
		exchange_add_field(line, "labels_error", request->labels_error);
	} else if (labels.start) {
		buffer_add_text(line, ",\"labels\":");
		json_span_append(labels, line);
	}
	if (request->spec.start && request->id[0])
		exchange_add_field(line, "id", request->id);
	buffer_add_text(line, request->spec.start ? ",\"spec\":" : ",\"state\":");
	json_span_append(request->spec.start ? request->spec : request->state, line);
	buffer_add_text(line, "}\n");
	if (line->failed)
		return error_no_memory(error);
	if (line->length > VFPLUG_MESSAGE_MAX)
		return error_set(error, -EMSGSIZE, "the request is over the limit of 4 MiB");
	return 0;
}

static int take_result(struct json_span message, const char *key, struct buffer *target)
{
	const struct json_span result = json_span_get(message, "result");
	const struct json_span part = key ? json_span_get(result, key) : result;

	if (!target || !part.start)
		return 0;
	if (!json_span_is_object(part))
		return -EBADMSG;
	json_span_append(part, target);
	return target->failed ? -ENOMEM : 0;
}

/* Returns 1 if the line is the answer, and 0 if more is to come. */
static int take_line(struct conversation *conversation, const char *text, size_t length,
		     struct error *error)
{
	struct json_span message, ok;
	uint64_t timeout_msec = 0;

	if (json_span_parse(text, length, &message) < 0 || !json_span_is_object(message))
		return -EBADMSG;
	ok = json_span_get(message, "ok");
	if (json_span_is(ok, "true")) {
		const int r = take_result(message, conversation->key, conversation->target);

		if (r < 0)
			return r;
		conversation->outcome = EXCHANGE_ACCEPTED;
		return 1;
	}
	if (json_span_is(ok, "false")) {
		conversation->outcome = EXCHANGE_REFUSED;
		json_span_copy(json_span_get(message, "error"), error->message,
			       sizeof(error->message));
		if (!error->message[0])
			error_write(error, 0, "vfplugd refused, and gave no reason");
		return 1;
	}
	if (ok.start)
		return -EBADMSG;
	if (json_span_is(json_span_get(message, "pending"), "true")) {
		json_span_to_u64(json_span_get(message, "timeout_ms"), STREAM_PENDING_MAX_MSEC,
				 &timeout_msec);
		conversation->outcome = EXCHANGE_ABANDONED;
		conversation->deadline_msec =
			stream_now_msec() + timeout_msec + STREAM_PENDING_MARGIN_MSEC;
	}
	return 0;
}

static int converse(struct conversation *conversation, int fd, struct error *error)
{
	struct buffer *received = &conversation->received;

	for (;;) {
		size_t at = received->length;
		int r = stream_read(fd, received, VFPLUG_MESSAGE_MAX, conversation->deadline_msec);

		if (r <= 0)
			return r < 0 ? r : -ECONNRESET;
		for (; at < received->length; at++) {
			if (received->data[at] != '\n')
				continue;
			r = take_line(conversation, received->data + conversation->line_start,
				      at - conversation->line_start, error);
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

static enum exchange_outcome receive(int fd, uint64_t deadline_msec, const char *key,
				     struct buffer *target, struct error *error)
{
	struct conversation conversation = { .outcome = EXCHANGE_UNANSWERED,
					     .deadline_msec = deadline_msec,
					     .target = target,
					     .key = key };
	const int r = converse(&conversation, fd, error);

	buffer_clear(&conversation.received);
	if (r < 0)
		error_write(error, 0, "%s", describe(r));
	return conversation.outcome;
}

enum exchange_outcome exchange_receive(int fd, uint64_t deadline_msec, struct buffer *spec,
				       struct error *error)
{
	return receive(fd, deadline_msec, "spec", spec, error);
}

static enum exchange_outcome run(const char *runtime_dir, const struct buffer *line,
				 uint64_t timeout_msec, const char *key, struct buffer *target,
				 struct error *error)
{
	const uint64_t deadline_msec = stream_now_msec() + timeout_msec;
	CLEANUP(fd_close) int fd = -ENAMETOOLONG;
	char path[PATH_MAX];
	int r;

	if (TEXT_FORMAT(path, "%s/" VFPLUG_CONTROL_SOCKET, runtime_dir))
		fd = stream_connect(path, deadline_msec);
	r = fd < 0 ? fd : stream_send(fd, line->data, line->length, deadline_msec);
	if (r < 0)
		return error_set(error, EXCHANGE_UNANSWERED, "%s", describe(r));
	return receive(fd, deadline_msec, key, target, error);
}

enum exchange_outcome exchange_run(const char *runtime_dir, const struct buffer *line,
				   uint64_t timeout_msec, struct buffer *spec, struct error *error)
{
	return run(runtime_dir, line, timeout_msec, "spec", spec, error);
}

enum exchange_outcome exchange_call(const char *runtime_dir, const struct buffer *line,
				    uint64_t timeout_msec, struct buffer *result,
				    struct error *error)
{
	return run(runtime_dir, line, timeout_msec, NULL, result, error);
}
