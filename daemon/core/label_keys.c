/* SPDX-License-Identifier: Apache-2.0 */
#include "core/label_keys.h"

#include <errno.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "plan/plan.h"

#include "vfplug.h"

static int publish_in(const char *directory, const char *keys, bool local_policies)
{
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, "%s/" VFPLUG_LOCAL_POLICIES_FILE, directory);
	r = local_policies ? file_replace(path, "", 0644, false) : file_remove(path);
	TEXT_FORMAT(path, "%s/" VFPLUG_LABEL_KEYS_FILE, directory);
	return r < 0 ? r : file_replace(path, keys, 0644, false);
}

void label_keys_publish(struct core *core)
{
	const char *const directories[] = { core->paths.runtime_dir, core->paths.state_dir };
	const bool local_policies = plan_admits(core->config, VFPLUG_LOCAL_NAMESPACE);
	const bool failed_before = core->label_keys_stale;
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(strv_clear) struct strv keys = { 0 };

	text.failed = plan_required_keys(core->config, &keys) < 0;
	for (size_t i = 0; i < keys.count; i++)
		buffer_printf(&text, "%s\n", keys.items[i]);
	core->label_keys_stale = false;
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		const int r = text.failed ? -ENOMEM
					  : publish_in(directories[i], buffer_text(&text),
						       local_policies);

		if (r < 0 && !failed_before)
			log_warning("cannot write %s/" VFPLUG_LABEL_KEYS_FILE ": %s",
				    directories[i], strerror(-r));
		core->label_keys_stale |= r < 0;
	}
}
