/* SPDX-License-Identifier: Apache-2.0 */
/* The CNI plugin. Like the hook it links only libc, and leaves all decisions to the daemon. */
#include <signal.h>
#include <sys/stat.h>

#include "../exchange.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "cni_call.h"
#include "stream.h"
#include "vfplug.h"

#define STDIN_TIMEOUT_MSEC 5000
#define ANSWER_TIMEOUT_MSEC 10000

static const char help[] =
	"The CNI plugin of vfplug " VFPLUG_VERSION ", for CNI " CNI_VERSIONS ".\n"
	"A container runtime or Multus runs it; see vfplug-cni(8).\n";

static const char *variable(const char *name)
{
	return getenv(name) ?: "";
}

static void make_parents(const char *file)
{
	char path[PATH_MAX];

	TEXT_COPY(path, file);
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}
}

/* Multus reads it after the ADD, and removes it after the DEL. */
static int write_device_info(const char *file, struct json_span info, struct error *error)
{
	CLEANUP(fd_close) int fd = -1;

	make_parents(file);
	unlink(file);
	fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	errno = fd < 0 ? errno : ENOSPC; /* for a short write */
	if (fd < 0 || write(fd, info.start, info.length) != (ssize_t)info.length)
		return error_set(error, CNI_CODE_IO, "cannot write %s: %s", file, strerror(errno));
	return 0;
}

static int ask(const struct cni_call *call, struct buffer *result, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	const int r = cni_call_format(call, &line, error);

	if (r)
		return r;
	switch (exchange_call(call->runtime_dir, &line, ANSWER_TIMEOUT_MSEC, result, error)) {
	case EXCHANGE_ACCEPTED:
		return 0;
	case EXCHANGE_REFUSED:
		return CNI_CODE_REFUSED;
	default:
		return error_prefix(error, CNI_CODE_TRY_LATER, "no answer from vfplugd in %s",
				    call->runtime_dir);
	}
}

static int add(const struct cni_call *call, struct buffer *output, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct json_span answer = { 0 }, result, info;
	int r;

	if (!call->asks) {
		json_span_append(call->previous, output);
		return 0;
	}
	r = ask(call, &text, error);
	if (r)
		return r;
	json_span_parse(buffer_text(&text), text.length, &answer);
	result = json_span_get(answer, "result");
	info = json_span_get(answer, "device_info");
	if (!json_span_is_object(result))
		return error_set(error, CNI_CODE_DECODING, "vfplugd has answered without a result");
	json_span_append(result, output);
	return call->device_info_file[0] && info.start
		       ? write_device_info(call->device_info_file, info, error)
		       : 0;
}

static void warn(const struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	text_add_printable(&text, error->message);
	fprintf(stderr, "vfplug: %s\n", buffer_text(&text));
}

static int run(struct cni_call *call, struct buffer *output, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer input = { 0 };
	int r = stream_read_all(STDIN_FILENO, &input, VFPLUG_MESSAGE_MAX,
				stream_now_msec() + STDIN_TIMEOUT_MSEC);

	if (r < 0)
		return error_set(error, CNI_CODE_IO, "cannot read the configuration on stdin: %s",
				 r == -EFBIG ? "it is over the limit of 4 MiB" : strerror(-r));
	r = cni_call_parse(call, buffer_text(&input), input.length, error);
	if (cni_call_is(call, "VERSION")) {
		buffer_printf(output,
			      "{\"cniVersion\":\"%s\",\"supportedVersions\":[" CNI_VERSIONS "]}",
			      call->version);
		return 0;
	}
	/* A DEL that fails keeps its pod from ending. The daemon sees the namespace go anyway. */
	if (cni_call_is(call, "DEL") && r != CNI_CODE_ENVIRONMENT) {
		if (r || (!call->asks_nothing && ask(call, NULL, error)))
			warn(error);
		return 0;
	}
	if (r)
		return r;
	if (cni_call_is(call, "ADD"))
		return add(call, output, error);
	/* Without a policy most pods need no daemon, and a failure would make the node NotReady. */
	if (cni_call_is(call, "STATUS"))
		return call->names_policy && ask(call, NULL, error) ? CNI_CODE_UNAVAILABLE : 0;
	return call->asks || cni_call_is(call, "GC") ? ask(call, NULL, error) : 0;
}

int main(int argc, char *argv[])
{
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	struct cni_call call = {
		.variables = { variable("CNI_COMMAND"), variable("CNI_CONTAINERID"),
			       variable("CNI_NETNS"), variable("CNI_IFNAME"),
			       variable("CNI_ARGS") },
		.version = CNI_NEWEST_VERSION,
	};
	struct error error;
	int code;

	signal(SIGPIPE, SIG_IGN);
	if (argc == 2 && text_equal(argv[1], "--version"))
		return puts("vfplug-cni " VFPLUG_VERSION) < 0;
	if (argc > 1 || !call.variables.command[0]) {
		const bool asked = argc == 1 || (argc == 2 && text_equal(argv[1], "--help"));

		fputs(help, asked ? stdout : stderr);
		return asked ? EXIT_SUCCESS : VFPLUG_EXIT_USAGE;
	}
	code = run(&call, &output, &error);
	if (code) {
		buffer_clear(&output);
		buffer_printf(&output, "{\"cniVersion\":\"%s\",\"code\":%d", call.version, code);
		exchange_add_field(&output, "msg", error.message);
		buffer_add_text(&output, "}");
	}
	if (output.failed || (output.length > 0 && puts(output.data) < 0) || fflush(stdout) != 0)
		return EXIT_FAILURE;
	return code ? EXIT_FAILURE : EXIT_SUCCESS;
}
