/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#define DEFAULT_KUBELET_DIR "/var/lib/kubelet"

/* The daemon's directories. They never change, so workers share them. */
struct paths {
	const char *runtime_dir;
	const char *state_dir;
	const char *bpf_dir;
};
