/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct api;
struct config;
struct control_call;
struct core;
struct error;
struct loop;
struct reloader;

/* A source tells the core what has happened. Each is a folder, and a row in daemon/sources.c.
 * The core knows it by its flags alone. */

enum source_flag {
	/* Its workloads are Kubernetes pods. One is kept even if no policy matches, so that its
	 * containers are never taken for workloads. One on the host's network is no error. */
	SOURCE_PODS = 1 << 0,
	/* A workload is there whatever the answer, so one that fails is kept and tried again. */
	SOURCE_RETRIES = 1 << 1,
	/* It reports containers: they may share a workload, which ends with the last of them. Their
	 * ids need not be unique. */
	SOURCE_BY_PROCESS = 1 << 2,
	/* A person asks, and is told of a mistake even if no policy matches. */
	SOURCE_STRICT = 1 << 3,
	SOURCE_NETNS_LABEL = 1 << 4, /* it may set VFPLUG_NETNS_LABEL */
	/* It starts before the core's first scan, and stops after the core's last job. */
	SOURCE_EARLY = 1 << 5,
	SOURCE_TRIALS = 1 << 6, /* its workloads are those of core/trial.h */
	/* It knows no labels, and asks for policies by name: see core/calls.h. Its workloads are
	 * pods unless they are in the local namespace. */
	SOURCE_CALLS = 1 << 7,
};

/* It outlives the sources. */
struct source_context {
	struct loop *loop;
	struct api *api;
	struct core *core; /* NULL while an early source starts */
	const struct source_type *const *sources; /* ends in NULL */
	const char *runtime_dir;
	const char *hook_path;
	struct reloader *reloader;
	void (*rescan)(void *userdata); /* calls that of each source */
	void *userdata;
};

/* All but the name may be left out. */
struct source_type {
	const char *name; /* as stored and shown */
	unsigned flags;
	/* The path that it works on, or NULL if the config has it off. A reload that changes the
	 * path starts it anew. Without this it is always on, and the status does not list it. */
	const char *(*path)(const struct config *config);
	void (*init)(void); /* at the daemon's start, even if it is off */
	/* The config may not be the core's yet. */
	int (*start)(const struct source_context *context, const struct config *config, void **ret,
		     struct error *error);
	/* After a reload or a change of mounts, and every few seconds. */
	void (*rescan)(void *source, const struct config *config);
	/* The daemon is stopping: take nothing new. Returns whether all answers have been given. */
	bool (*drain)(void *source);
	void (*stop)(void *source);
	/* Serves the control socket's command of its name. The error goes into the call. */
	int (*serve)(struct control_call *call);
};
