/* SPDX-License-Identifier: Apache-2.0 */
#include <fcntl.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/import/import.h"
#include "ctl/yaml_writer.h"

/* What the YAML reader takes. Given more, it names its limit. */
#define READ_MAX (4U * 1024 * 1024)

/* -EINVAL if the options name none. */
static int match_of(const struct ctl_arguments *arguments)
{
	static const char *const names[] = { [IMPORT_BY_LABEL] = "label",
					     [IMPORT_BY_ANNOTATION] = "annotation",
					     [IMPORT_THROUGH_MULTUS] = "multus" };

	if (!arguments->match)
		return arguments->attachments ? IMPORT_THROUGH_MULTUS : IMPORT_BY_LABEL;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(arguments->match, names[i]))
			return (int)i;
	return -EINVAL;
}

static int validate_import(const struct ctl_arguments *arguments, struct error *error)
{
	if (arguments->files.count == 0)
		return error_set(error, -EINVAL, "import needs a FILE, or - for stdin");
	if (match_of(arguments) < 0)
		return error_set(error, -EINVAL, "--match takes label, annotation or multus");
	if (arguments->attachments && match_of(arguments) != IMPORT_THROUGH_MULTUS)
		return error_set(error, -EINVAL, "--attachments is for --match multus");
	return 0;
}

/* Pipes are welcome, for <(kubectl get ...), and stdin may be a socket that no path opens. */
static int read_input(const char *path, struct buffer *bytes)
{
	CLEANUP(fd_close)
	int fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : buffer_read_all(bytes, fd, READ_MAX);
}

static int add_file(struct import *import, const char *path, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	const char *name = text_equal(path, "-") ? "stdin" : path;
	const int r = read_input(path, &bytes);

	if (r < 0 && r != -EFBIG)
		return error_errno(error, r, "%s: cannot read the file", name);
	return import_add(import, name, buffer_text(&bytes), bytes.length);
}

static struct json *new_attachments(const struct import *import, bool as_json)
{
	CLEANUP(buffer_clear) struct buffer yaml = { 0 };
	struct json *result = json_new_object();

	if (as_json) {
		json_add_text(result, "apiVersion", "v1");
		json_add_text(result, "kind", "List");
		json_add_shared(result, "items", import->attachments);
		return result;
	}
	for (struct json_member item = { 0 }; json_next(import->attachments, &item);)
		yaml_add_document(&yaml, item.value);
	json_add_text(result, "yaml", buffer_text(&yaml));
	if (yaml.failed || !json_is_complete(import->attachments))
		json_free(&result);
	return result;
}

static int run_import(const struct ctl_arguments *arguments, struct ctl_result *result,
		      struct error *error)
{
	CLEANUP(import_clear)
	struct import import = { .reader.error = error,
				 .prefix = arguments->resource_prefix,
				 .match = match_of(arguments) };
	int r = 0;

	for (size_t i = 0; r == 0 && i < arguments->files.count; i++)
		r = add_file(&import, arguments->files.items[i], error);
	if (r == 0)
		r = import_finish(&import);
	result->failed_in_file = r < 0;
	if (r < 0)
		return r;
	if (arguments->attachments) {
		result->owner = new_attachments(&import, arguments->json);
	} else if (arguments->json) {
		result->owner = TAKE_PTR(import.config);
	} else {
		result->owner = json_new_object();
		json_add_text(result->owner, "yaml", buffer_text(&import.yaml));
	}
	result->value = result->owner;
	if (!json_is_complete(result->owner) ||
	    strv_add_all(&result->warnings, &import.reader.notes) < 0 ||
	    strv_add_all(&result->warnings, &import.labels) < 0)
		return error_no_memory(error);
	return 0;
}

static void print_import(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	(void)arguments;
	buffer_add_text(output, json_get_text(result, "yaml"));
}

const struct ctl_command ctl_import = {
	.name = "import",
	.synopsis = "[--match HOW] [--attachments] [--resource-prefix NAME] FILE...",
	.summary = "Print a configuration for the files of other SR-IOV and RDMA tools",
	.options = CTL_OPTION_IMPORT,
	.takes_files = true,
	.validate = validate_import,
	.run = run_import,
	.print = print_import,
};
