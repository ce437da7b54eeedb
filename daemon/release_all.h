/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "daemon.h"

/* vfplugd --release-all: a daemon with no pools and no sources, which ends every workload and exits
 * when the node is as it was. It fails if anything is left. `ret_busy` is as for daemon_run(). */
int release_all_run(const struct daemon_options *options, bool *ret_busy, struct error *error);
