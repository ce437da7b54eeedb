/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/cni.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "ipam/cni_result.h"
#include "ipam/cni_version.h"
#include "store/ipam_record.h"

#define OUTPUT_MAX_MIB 1U
#define SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define VARIABLE_COUNT 7

struct plugin {
	char type[NAME_MAX + 1];
	char program[PATH_MAX];
	struct stat file;
	struct json *config;
	uint64_t deadline_usec;
	struct child_result result; /* of its last run */
};

static void plugin_clear(struct plugin *plugin)
{
	json_free(&plugin->config);
	child_result_clear(&plugin->result);
}

static int read_config(const struct cni_call *call, struct plugin *plugin, struct error *error)
{
	CLEANUP(json_free) struct json *ipam = NULL;
	const int r = json_parse(call->record->ipam, strlen(call->record->ipam), &ipam, error);

	if (r < 0)
		return error_prefix(error, r, "cannot read the IPAM configuration");
	if (JSON_GET_CHARS(ipam, "type", plugin->type) < 0)
		return error_set(error, -EINVAL, "the IPAM configuration has no \"type\"");
	plugin->config = json_new_object();
	json_add_text(plugin->config, "cniVersion", CNI_VERSION_ASSUMED);
	json_add_text(plugin->config, "name", call->record->network);
	json_add(plugin->config, "ipam", TAKE_PTR(ipam));
	return 0;
}

static void add_folders(struct buffer *buffer, const struct strv *path)
{
	for (size_t i = 0; i < path->count; i++)
		buffer_printf(buffer, "%s%s", i ? ":" : "", path->items[i]);
}

static int find_program(const struct strv *path, struct plugin *plugin, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer folders = { 0 };

	/* With a slash, the name could lead out of the folders. */
	for (size_t i = 0; i < path->count && !strchr(plugin->type, '/'); i++)
		if (TEXT_FORMAT(plugin->program, "%s/%s", path->items[i], plugin->type) &&
		    stat(plugin->program, &plugin->file) == 0 && S_ISREG(plugin->file.st_mode) &&
		    access(plugin->program, X_OK) == 0)
			return 0;
	add_folders(&folders, path);
	return error_set(error, -ENOENT, "the IPAM plugin %s is not in cniPath (%s)", plugin->type,
			 buffer_text(&folders));
}

/* CNI_ARGS has no way to escape its separators. */
static void add_argument(struct buffer *buffer, const char *key, const char *value)
{
	buffer_printf(buffer, ";%s=", key);
	for (; value && *value; value++)
		buffer_add(buffer, *value == ';' || *value == '=' ? "_" : value, 1);
}

/* Each ends in a NUL. */
static void write_variables(const struct cni_call *call, const char *verb, struct buffer *variables)
{
	const struct ipam_record *record = call->record;

	buffer_printf(variables, "PATH=%s%c", SEARCH_PATH, 0);
	buffer_printf(variables, "CNI_COMMAND=%s%c", verb, 0);
	buffer_printf(variables, "CNI_CONTAINERID=%s%c", record->container_id, 0);
	buffer_printf(variables, "CNI_IFNAME=%s%c", record->interface, 0);
	buffer_printf(variables, "CNI_NETNS=%s%c", call->netns_path ? call->netns_path : "", 0);
	buffer_add_text(variables, "CNI_PATH=");
	add_folders(variables, call->path);
	buffer_printf(variables, "%cCNI_ARGS=IgnoreUnknown=1", 0);
	add_argument(variables, "K8S_POD_NAMESPACE", record->namespace);
	add_argument(variables, "K8S_POD_NAME", record->name);
	if (record->pod_uid)
		add_argument(variables, "K8S_POD_UID", record->pod_uid);
}

static int run_program(const struct cni_call *call, const char *verb, const char *version,
		       struct plugin *plugin, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer input = { 0 }, variables = { 0 };
	char *environment[VARIABLE_COUNT + 1] = { NULL };
	const uint64_t now_usec = clock_now_usec();
	struct child_command command = {
		.path = plugin->program,
		.environment = environment,
		.output_max = OUTPUT_MAX_MIB << 20,
		.timeout_usec =
			plugin->deadline_usec > now_usec ? plugin->deadline_usec - now_usec : 1,
	};
	int r;

	json_add_text(plugin->config, "cniVersion", version);
	write_variables(call, verb, &variables);
	if (json_format(plugin->config, false, &input) < 0 || variables.failed)
		return error_no_memory(error);
	command.input = buffer_text(&input);
	environment[0] = variables.data;
	for (size_t i = 1; i < VARIABLE_COUNT; i++)
		environment[i] = strchr(environment[i - 1], '\0') + 1;
	child_result_clear(&plugin->result);
	r = child_run(&command, &plugin->result);
	if (r == -ETIMEDOUT)
		return error_set(error, r, "the IPAM plugin %s did not finish within %.1f s",
				 plugin->type, (double)call->timeout_usec / USEC_PER_SEC);
	if (r == -EFBIG)
		return error_set(error, r, "the IPAM plugin %s printed more than %u MiB",
				 plugin->type, OUTPUT_MAX_MIB);
	if (r < 0)
		error_write(error, r, "cannot run the IPAM plugin %s", plugin->program);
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

static int report_failure(const struct plugin *plugin, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer message = { 0 };
	const struct child_result *result = &plugin->result;

	if (!cni_result_message(buffer_text(&result->output), result->output.length, &message)) {
		if (WIFSIGNALED(result->status))
			buffer_printf(&message, "killed by signal %d", WTERMSIG(result->status));
		else
			buffer_printf(&message, "exit status %d", WEXITSTATUS(result->status));
		add_trimmed(&message,
			    result->diagnostics.length ? &result->diagnostics : &result->output);
	}
	return error_set(error, -EREMOTEIO, "the IPAM plugin %s failed: %s", plugin->type,
			 buffer_text(&message));
}

static int ask_version(const struct cni_call *call, struct plugin *plugin, const char **ret,
		       struct error *error)
{
	const struct buffer *output = &plugin->result.output;
	const int r = run_program(call, "VERSION", CNI_VERSION_ASSUMED, plugin, error);
	const char *version;

	if (r < 0)
		return r;
	version = cni_version_choose(buffer_text(output), output->length);
	if (!version)
		return error_set(error, -ENOEXEC,
				 "the IPAM plugin %s speaks no version of CNI from 0.3.0 to 1.1.0",
				 plugin->type);
	cni_version_keep(call->runtime_dir, plugin->type, &plugin->file, version);
	*ret = version;
	return 0;
}

static bool version_refused(const struct child_result *result)
{
	return result->status != 0 &&
	       cni_result_refuses_version(buffer_text(&result->output), result->output.length);
}

static int invoke(const struct cni_call *call, const char *verb, struct plugin *plugin,
		  struct error *error)
{
	const char *version;
	int r = read_config(call, plugin, error);

	if (r == 0)
		r = find_program(call->path, plugin, error);
	if (r < 0)
		return r;
	plugin->deadline_usec = clock_now_usec() + call->timeout_usec;
	version = cni_version_recall(call->runtime_dir, plugin->type, &plugin->file);
	if (version)
		r = run_program(call, verb, version, plugin, error);
	/* The file may be a wrapper, and stay the same while the plugin behind it changes. */
	if (r == 0 && (!version || version_refused(&plugin->result))) {
		r = ask_version(call, plugin, &version, error);
		if (r == 0)
			r = run_program(call, verb, version, plugin, error);
	}
	if (r < 0)
		return r;
	return plugin->result.status == 0 ? 0 : report_failure(plugin, error);
}

int cni_add(const struct cni_call *call, struct addressing *ret, struct error *error)
{
	CLEANUP(plugin_clear) struct plugin plugin = { 0 };
	const struct buffer *output = &plugin.result.output;
	int r = invoke(call, "ADD", &plugin, error);

	if (r < 0)
		return r;
	r = cni_result_parse(buffer_text(output), output->length, ret, error);
	if (r < 0)
		return error_prefix(error, r, "cannot use the result of the IPAM plugin %s",
				    plugin.type);
	return 0;
}

int cni_del(const struct cni_call *call, struct error *error)
{
	CLEANUP(plugin_clear) struct plugin plugin = { 0 };

	return invoke(call, "DEL", &plugin, error);
}
