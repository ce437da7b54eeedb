/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/cni.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/child.h"
#include "kernel/cni_result.h"

#define CNI_VERSION "1.0.0"
#define OUTPUT_MAX_MIB 1U
#define SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum variable {
	VARIABLE_PATH,
	VARIABLE_COMMAND,
	VARIABLE_CONTAINER_ID,
	VARIABLE_INTERFACE,
	VARIABLE_NETNS,
	VARIABLE_CNI_PATH,
	VARIABLE_ARGS,
	VARIABLE_COUNT,
};

struct invocation {
	char type[NAME_MAX + 1];
	char program[PATH_MAX];
	struct buffer input;
	struct buffer variables[VARIABLE_COUNT];
	struct child_result result;
};

static void invocation_clear(struct invocation *invocation)
{
	buffer_clear(&invocation->input);
	for (size_t i = 0; i < VARIABLE_COUNT; i++)
		buffer_clear(&invocation->variables[i]);
	child_result_clear(&invocation->result);
}

static int write_input(const struct cni_call *call, struct invocation *invocation,
		       struct error *error)
{
	CLEANUP(json_free) struct json *config = json_new_object();
	CLEANUP(json_free) struct json *ipam = NULL;
	const int r = json_parse(call->ipam, strlen(call->ipam), &ipam, error);

	if (r < 0)
		return error_prefix(error, r, "cannot read the IPAM configuration");
	if (JSON_GET_CHARS(ipam, "type", invocation->type) < 0)
		return error_set(error, -EINVAL, "the IPAM configuration has no \"type\"");
	json_add_text(config, "cniVersion", CNI_VERSION);
	json_add_text(config, "name", call->network);
	json_add(config, "ipam", TAKE_PTR(ipam));
	return json_format(config, false, &invocation->input) < 0 ? error_no_memory(error) : 0;
}

static void add_folders(struct buffer *buffer, const struct strv *path)
{
	for (size_t i = 0; i < path->count; i++)
		buffer_printf(buffer, "%s%s", i ? ":" : "", path->items[i]);
}

static int find_program(const struct strv *path, struct invocation *invocation, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer folders = { 0 };

	/* With a slash, the name could lead out of the folders. */
	for (size_t i = 0; i < path->count && !strchr(invocation->type, '/'); i++) {
		struct stat status;

		if (TEXT_FORMAT(invocation->program, "%s/%s", path->items[i], invocation->type) &&
		    stat(invocation->program, &status) == 0 && S_ISREG(status.st_mode) &&
		    access(invocation->program, X_OK) == 0)
			return 0;
	}
	add_folders(&folders, path);
	return error_set(error, -ENOENT, "the IPAM plugin %s is not in cniPath (%s)",
			 invocation->type, buffer_text(&folders));
}

/* CNI_ARGS has no way to escape its separators. */
static void add_argument(struct buffer *buffer, const char *key, const char *value)
{
	buffer_printf(buffer, ";%s=", key);
	for (; value && *value; value++)
		buffer_add(buffer, *value == ';' || *value == '=' ? "_" : value, 1);
}

static void write_variables(const struct cni_call *call, const char *verb, struct buffer *variables)
{
	buffer_add_text(&variables[VARIABLE_PATH], "PATH=" SEARCH_PATH);
	buffer_printf(&variables[VARIABLE_COMMAND], "CNI_COMMAND=%s", verb);
	buffer_printf(&variables[VARIABLE_CONTAINER_ID], "CNI_CONTAINERID=%s", call->container_id);
	buffer_printf(&variables[VARIABLE_INTERFACE], "CNI_IFNAME=%s", call->interface);
	buffer_printf(&variables[VARIABLE_NETNS], "CNI_NETNS=%s",
		      call->netns_path ? call->netns_path : "");
	buffer_add_text(&variables[VARIABLE_CNI_PATH], "CNI_PATH=");
	add_folders(&variables[VARIABLE_CNI_PATH], call->path);
	buffer_add_text(&variables[VARIABLE_ARGS], "CNI_ARGS=IgnoreUnknown=1");
	add_argument(&variables[VARIABLE_ARGS], "K8S_POD_NAMESPACE", call->pod_namespace);
	add_argument(&variables[VARIABLE_ARGS], "K8S_POD_NAME", call->pod_name);
}

static int run_program(struct invocation *invocation, uint64_t timeout_usec, struct error *error)
{
	char *environment[VARIABLE_COUNT + 1] = { NULL };
	const struct child_command command = {
		.path = invocation->program,
		.environment = environment,
		.input = buffer_text(&invocation->input),
		.output_max = OUTPUT_MAX_MIB << 20,
		.timeout_usec = timeout_usec,
	};
	int r;

	for (size_t i = 0; i < VARIABLE_COUNT; i++) {
		if (invocation->variables[i].failed)
			return error_no_memory(error);
		environment[i] = invocation->variables[i].data;
	}
	r = child_run(&command, &invocation->result);
	if (r == -ETIMEDOUT)
		return error_set(error, r, "the IPAM plugin %s did not finish within %.1f s",
				 invocation->type, (double)timeout_usec / USEC_PER_SEC);
	if (r == -EFBIG)
		return error_set(error, r, "the IPAM plugin %s printed more than %u MiB",
				 invocation->type, OUTPUT_MAX_MIB);
	if (r < 0)
		error_write(error, r, "cannot run the IPAM plugin %s", invocation->program);
	/* The plugin was found, so it is its interpreter that is missing. */
	return r == -ENOENT ? -ENOEXEC : r;
}

static void add_trimmed(struct buffer *message, const struct buffer *printed)
{
	char text[ERROR_MAX];
	size_t length;

	TEXT_COPY(text, buffer_text(printed));
	for (length = strlen(text); length > 0 && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	if (length > 0)
		buffer_add_text(message, ": ");
	text_add_printable(message, text);
}

static int report_failure(const struct invocation *invocation, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer message = { 0 };
	const struct child_result *result = &invocation->result;

	if (!cni_result_message(buffer_text(&result->output), result->output.length, &message)) {
		if (WIFSIGNALED(result->status))
			buffer_printf(&message, "killed by signal %d", WTERMSIG(result->status));
		else
			buffer_printf(&message, "exit status %d", WEXITSTATUS(result->status));
		add_trimmed(&message,
			    result->diagnostics.length ? &result->diagnostics : &result->output);
	}
	return error_set(error, -EREMOTEIO, "the IPAM plugin %s failed: %s", invocation->type,
			 buffer_text(&message));
}

static int invoke(const struct cni_call *call, const char *verb, struct invocation *invocation,
		  struct error *error)
{
	int r = write_input(call, invocation, error);

	if (r == 0)
		r = find_program(call->path, invocation, error);
	if (r < 0)
		return r;
	write_variables(call, verb, invocation->variables);
	r = run_program(invocation, call->timeout_usec, error);
	if (r < 0)
		return r;
	return invocation->result.status == 0 ? 0 : report_failure(invocation, error);
}

int cni_add(const struct cni_call *call, struct addressing *ret, struct error *error)
{
	CLEANUP(invocation_clear) struct invocation invocation = { 0 };
	const struct buffer *output = &invocation.result.output;
	int r = invoke(call, "ADD", &invocation, error);

	if (r < 0)
		return r;
	r = cni_result_parse(buffer_text(output), output->length, ret, error);
	if (r < 0)
		return error_prefix(error, r, "cannot use the result of the IPAM plugin %s",
				    invocation.type);
	return 0;
}

int cni_del(const struct cni_call *call, struct error *error)
{
	CLEANUP(invocation_clear) struct invocation invocation = { 0 };

	return invoke(call, "DEL", &invocation, error);
}
