/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/sandbox.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "model/paths.h"

/* Since the daemon's start, or a restart has been asked for. */
static bool known_read_only;

static bool usual_directory_is_read_only(void)
{
	return access(DEFAULT_KUBELET_DIR, W_OK) < 0 && errno == EROFS;
}

void sandbox_note_kubelet_directory(void)
{
	known_read_only = usual_directory_is_read_only();
}

void sandbox_restart_for_kubelet_directory(void)
{
	if (!getenv("INVOCATION_ID") || known_read_only || !usual_directory_is_read_only())
		return;
	known_read_only = true;
	log_warning(
		DEFAULT_KUBELET_DIR
		" is new, and read-only in the sandbox; ending, for systemd to start the service again");
	kill(getpid(), SIGTERM);
}
