/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/cdi.h"

#include <limits.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

/* The hook is to report the daemon's own timeout, with its cause, before the runtime kills it. */
#define HOOK_GRACE_SEC 5

static int format(const struct source_context *context, const struct config *config,
		  struct buffer *text)
{
	const char *const words[] = { context->hook_path, "--engine",		"dra",
				      "--runtime-dir",	  context->runtime_dir, "createRuntime" };
	CLEANUP(json_free) struct json *spec = json_new_object();
	struct json *device, *hook, *args;

	json_add_text(spec, "cdiVersion", "0.5.0");
	json_add_text(spec, "kind", CDI_DEVICE_KIND);
	device = json_add_object(json_add_array(spec, "devices"), NULL);
	json_add_text(device, "name", CDI_DEVICE_NAME);
	hook = json_add_object(json_add_array(json_add_object(device, "containerEdits"), "hooks"),
			       NULL);
	json_add_text(hook, "hookName", "createRuntime");
	json_add_text(hook, "path", context->hook_path);
	args = json_add_array(hook, "args");
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		json_add_text(args, NULL, words[i]);
	json_add_u64(hook, "timeout", config->attach_timeout_usec / USEC_PER_SEC + HOOK_GRACE_SEC);
	return json_format(spec, true, text);
}

int cdi_write(const struct source_context *context, const struct config *config,
	      struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(buffer_clear) struct buffer old = { 0 };
	char path[PATH_MAX];
	int r;

	if (format(context, config, &text) < 0)
		return error_no_memory(error);
	TEXT_FORMAT(path, "%s/" DRA_DRIVER "-claim.json", config->dra_cdi_dir);
	if (file_read(path, text.length, &old) == 0 && text_equal(buffer_text(&old), text.data))
		return 0;
	r = directory_make(config->dra_cdi_dir, 0755);
	if (r == 0)
		r = file_replace(path, text.data, 0644, false);
	return r < 0 ? error_errno(error, r, "cannot write %s", path) : 0;
}
