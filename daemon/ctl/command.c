/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/command.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/client.h"
#include "vfplug.h"

#define ANSWER_TIMEOUT_MSEC 10000

static int fill_request(const struct ctl_arguments *arguments, struct json *request,
			struct error *error)
{
	const struct ctl_command *command = arguments->command;
	CLEANUP(buffer_clear) struct buffer netns = { 0 };
	const int r = arguments->netns ? ctl_path_for_daemon(arguments->netns, &netns) : 0;

	if (r < 0)
		return error_errno(error, r, "cannot make %s absolute", arguments->netns);
	json_add_u64(request, "version", VFPLUG_PROTOCOL_VERSION);
	json_add_text(request, "command", command->name);
	json_add_text(request, command->operand, arguments->operand);
	json_add_text(request, "netns", netns.data);
	json_add_text(request, "name", arguments->name);
	json_add_text(request, "namespace", arguments->namespace);
	if (command->options & CTL_OPTION_LABEL) {
		json_add_labels(request, "labels", &arguments->labels);
		json_add_labels(request, "annotations", &arguments->annotations);
	}
	json_add_text(request, "cpus", arguments->cpus);
	json_add_flag(request, "all", arguments->all);
	return 0;
}

int ctl_command_send(const struct ctl_arguments *arguments, struct ctl_result *result,
		     struct error *error)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	int r = fill_request(arguments, request, error);

	if (r == 0)
		r = ctl_client_call(arguments->runtime_dir, request, ANSWER_TIMEOUT_MSEC,
				    &result->owner, error);
	if (r == -EREMOTEIO && text_after(error->message, "unknown command"))
		return ctl_daemon_too_old(error);
	if (r < 0)
		return r;
	result->value = json_get(result->owner, "result");
	if (!json_is_object(result->value))
		result->value = json_add_object(result->owner, "result");
	return result->value ? 0 : error_no_memory(error);
}

int ctl_command_ask(const char *runtime_dir, const char *name, struct ctl_result *result,
		    struct error *error)
{
	const struct ctl_command command = { .name = name };
	const struct ctl_arguments arguments = { .command = &command, .runtime_dir = runtime_dir };

	return ctl_command_send(&arguments, result, error);
}

int ctl_daemon_too_old(struct error *error)
{
	return error_set(
		error, -EREMOTEIO,
		"the running vfplugd is too old for this, and has changed nothing; restart it");
}

void ctl_result_clear(struct ctl_result *result)
{
	json_free(&result->owner);
	result->value = NULL;
	strv_clear(&result->warnings);
}

const char *ctl_config_file(const struct ctl_arguments *arguments)
{
	return arguments->config ? arguments->config : VFPLUG_CONFIG_FILE;
}

int ctl_config_load(const char *file, const struct ctl_arguments *arguments,
		    const struct json *status, struct config **ret, struct error *error)
{
	CLEANUP(labels_clear) struct labels reported = { 0 };
	const struct labels *labels = arguments->node_labels.count ? &arguments->node_labels : NULL;
	const char *node = json_get_text(status, "node_name");
	const bool same_node = !arguments->node || (node && text_equal(node, arguments->node));
	const struct json *known = same_node ? json_get(status, "node_labels") : NULL;

	if (!labels && known && json_to_labels(known, &reported) == 0)
		labels = &reported;
	return config_load_labelled(file, arguments->node ?: node, labels, ret, error);
}
