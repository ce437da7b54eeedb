/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/client.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "stream.h"
#include "vfplug.h"

/* The status of a full node is longer than a request may be. */
#define ANSWER_MAX_MIB 64U

/* Each stands for /proc/PID and what is given here. */
static const struct {
	const char *path;
	const char *below;
} aliases[] = {
	{ "/proc/self", "" },
	{ "/proc/thread-self", "" },
	{ "/dev/fd", "/fd" },
	{ "/dev/stdin", "/fd/0" },
};

static int replace_alias(struct buffer *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		char pid[16];
		int r;

		if (!text_equal(buffer_text(path), aliases[i].path))
			continue;
		/* Not getpid(): /proc may be that of an outer PID namespace. */
		r = file_link_name(pid, sizeof(pid), "/proc/self");
		if (r < 0)
			return r;
		buffer_consume(path, path->length);
		buffer_printf(path, "/proc/%s%s", pid, aliases[i].below);
	}
	return 0;
}

static int add_components(struct buffer *path, const char *text)
{
	int r = 0;

	while (r == 0 && *text) {
		const size_t length = strcspn(text, "/");

		if (length > 1 || (length == 1 && text[0] != '.')) {
			buffer_add_text(path, "/");
			buffer_add(path, text, length);
			r = replace_alias(path);
		}
		text += length + (text[length] == '/');
	}
	return r;
}

int ctl_path_for_daemon(const char *path, struct buffer *output)
{
	CLEANUP(buffer_clear) struct buffer whole = { 0 };
	int r = 0;

	if (path[0] != '/') {
		CLEANUP(pointer_free) char *directory = getcwd(NULL, 0);

		r = directory ? add_components(&whole, directory) : -errno;
	}
	if (r == 0)
		r = add_components(&whole, path);
	if (r < 0)
		return r;
	buffer_add_text(output, whole.length > 0 ? buffer_text(&whole) : "/");
	return whole.failed || output->failed ? -ENOMEM : 0;
}

struct call {
	int fd;
	uint64_t deadline_msec;
	bool pending;
	struct buffer received;
};

static void call_clear(struct call *call)
{
	fd_close(&call->fd);
	buffer_clear(&call->received);
}

static int call_open(struct call *call, const char *runtime_dir, struct error *error)
{
	char path[PATH_MAX];
	int r = -ENAMETOOLONG;

	if (TEXT_FORMAT(path, "%s/" VFPLUG_CONTROL_SOCKET, runtime_dir))
		r = stream_connect(path, call->deadline_msec);
	if (r == -ENOENT)
		return error_set(error, r, "vfplugd is not running: there is no %s", path);
	if (r == -ECONNREFUSED)
		return error_set(error, r, "vfplugd is not running: nothing listens on %s", path);
	if ((r == -EACCES || r == -EPERM) && geteuid() != 0)
		return error_set(error, r, "only root may use %s; run this with sudo", path);
	if (r == -ETIMEDOUT)
		return error_set(error, r, "vfplugd does not accept connections on %s", path);
	if (r < 0)
		return error_errno(error, r, "cannot connect to %s", path);
	call->fd = r;
	return 0;
}

static int call_failed(const struct call *call, int code, struct error *error)
{
	const char *advice = call->pending ? "; 'vfplugctl status' shows how far it got" : "";

	if (code == -ETIMEDOUT)
		return error_set(error, code, "vfplugd did not answer in time%s", advice);
	if (code == -ECONNRESET)
		return error_set(error, code, "vfplugd hung up before it answered%s", advice);
	if (code == -EFBIG)
		return error_set(error, -EMSGSIZE,
				 "the answer of vfplugd is over the limit of %u MiB",
				 ANSWER_MAX_MIB);
	return error_errno(error, code, "cannot talk to vfplugd");
}

static int call_read_message(struct call *call, struct json **ret, struct error *error)
{
	struct buffer *received = &call->received;
	size_t searched = 0;
	const char *end;
	int r;

	while (!(end = memchr(buffer_text(received) + searched, '\n',
			      received->length - searched))) {
		searched = received->length;
		r = stream_read(call->fd, received, ANSWER_MAX_MIB * 1024 * 1024,
				call->deadline_msec);
		if (r <= 0)
			return call_failed(call, r < 0 ? r : -ECONNRESET, error);
	}
	r = json_parse(received->data, (size_t)(end - received->data), ret, error);
	if (r < 0)
		return error_prefix(error, r, "cannot read the answer of vfplugd");
	buffer_consume(received, (size_t)(end - received->data) + 1);
	return 0;
}

static int check_answer(const struct json *answer, struct error *error)
{
	const char *cause = json_get_text(answer, "error");
	uint32_t version = 0;

	if (!json_is_true(json_get(answer, "ok")))
		return error_set(error, -EREMOTEIO, "%s",
				 cause ? cause : "vfplugd refused, and gave no reason");
	json_get_u32(answer, "version", &version);
	if (version != VFPLUG_PROTOCOL_VERSION)
		return error_set(
			error, -EPROTO,
			"vfplugd speaks version %u of the protocol, and vfplugctl version %d",
			version, VFPLUG_PROTOCOL_VERSION);
	return 0;
}

static int call_await(struct call *call, struct json **ret, struct error *error)
{
	for (;;) {
		CLEANUP(json_free) struct json *message = NULL;
		uint64_t timeout_msec = 0;
		int r = call_read_message(call, &message, error);

		if (r < 0)
			return r;
		if (json_get(message, "ok")) {
			r = check_answer(message, error);
			if (r == 0)
				*ret = TAKE_PTR(message);
			return r;
		}
		if (!json_is_true(json_get(message, "pending")))
			continue;
		if (json_get_u64(message, "timeout_ms", &timeout_msec) == 0 &&
		    timeout_msec > STREAM_PENDING_MAX_MSEC)
			timeout_msec = STREAM_PENDING_MAX_MSEC;
		call->pending = true;
		call->deadline_msec = stream_now_msec() + timeout_msec + STREAM_PENDING_MARGIN_MSEC;
	}
}

int ctl_client_call(const char *runtime_dir, const struct json *request, uint64_t timeout_msec,
		    struct json **ret, struct error *error)
{
	CLEANUP(call_clear) struct call call = { .fd = -1 };
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	int r = json_format(request, false, &line);

	buffer_add_text(&line, "\n");
	if (r < 0 || line.failed)
		return error_no_memory(error);
	if (line.length > VFPLUG_MESSAGE_MAX)
		return error_set(error, -EMSGSIZE, "the request is over the limit of 4 MiB");

	call.deadline_msec = stream_now_msec() + timeout_msec;
	r = call_open(&call, runtime_dir, error);
	if (r < 0)
		return r;
	r = stream_send(call.fd, line.data, line.length, call.deadline_msec);
	return r < 0 ? call_failed(&call, r, error) : call_await(&call, ret, error);
}
