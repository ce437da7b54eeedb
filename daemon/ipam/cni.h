/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct addressing;
struct error;
struct ipam_record;
struct strv;

/* One call of a CNI IPAM plugin, as a child process. It blocks, so it is for workers. The child
 * and its own children are killed at the deadline, and the child when the daemon dies. */
struct cni_call {
	const struct ipam_record *record;
	const struct strv *path;
	const char *runtime_dir; /* keeps what each plugin answered to VERSION */
	const char *netns_path; /* may be empty for DEL */
	uint64_t timeout_usec;
};

/* -ENOENT: the plugin is not on the path, so nothing ran. A DEL is owed after any other result.
 * Errors name the plugin and quote its message. */
int cni_add(const struct cni_call *call, struct addressing *ret, struct error *error);
int cni_del(const struct cni_call *call, struct error *error);
