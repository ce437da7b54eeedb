/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct core;
struct loop;

/* The NRI plugin. It connects whenever the runtime's socket is there, and again when it is lost. */
struct nri;

struct nri_options {
	const char *socket_path;
	const char *hook_path; /* vfplug-hook, as the runtime sees it */
	const char *runtime_dir;
};

/* Copies the options. */
int nri_new(struct loop *loop, struct core *core, const struct nri_options *options,
	    struct nri **ret);
void nri_free(struct nri **nri);
