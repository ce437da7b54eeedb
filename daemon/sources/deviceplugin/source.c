/* SPDX-License-Identifier: Apache-2.0 */
#include "core/source.h"

#include <signal.h>

#include "base/error.h"
#include "base/log.h"
#include "config/config.h"
#include "sources/deviceplugin/deviceplugin.h"

/* Since the daemon's start, or a restart has been asked for. */
static bool known_read_only;

static bool usual_directory_is_read_only(void)
{
	return access(DEFAULT_KUBELET_DIR, W_OK) < 0 && errno == EROFS;
}

static void init(void)
{
	known_read_only = usual_directory_is_read_only();
}

/* systemd opens the unit's sandbox only for a directory that is there at the start. */
static void restart_for_new_kubelet(void *userdata)
{
	(void)userdata;
	if (!getenv("INVOCATION_ID") || known_read_only || !usual_directory_is_read_only())
		return;
	known_read_only = true;
	log_warning(
		DEFAULT_KUBELET_DIR
		" is new, and read-only in the sandbox; ending, for systemd to start the service again");
	kill(getpid(), SIGTERM);
}

static const char *path(const struct config *config)
{
	return config->kubelet_dir;
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	const struct kubelet_options options = { path(config), restart_for_new_kubelet, NULL };
	const int r = kubelet_new(context->loop, context->core, &options, (struct kubelet **)ret);

	return r < 0 ? error_errno(error, r, "sources.kubelet: cannot use %s", path(config)) : 0;
}

static void stop(void *source)
{
	kubelet_free((struct kubelet **)&source);
}

const struct source_type deviceplugin_source = {
	.name = "kubelet",
	.path = path,
	.init = init,
	.start = start,
	.stop = stop,
};
