/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct config;
struct error;
struct json;
struct labels;
struct loop;

/* Parses the config's files for a running daemon, on a worker, since a large one takes a second.
 * One task runs at a time, in the order in which they were asked for. It begins after its request,
 * and serves all of its kind that came before that. */
struct reloader;
struct reloader_wait;

enum reloader_task {
	RELOADER_RELOAD,
	RELOADER_RELABEL, /* config_relabel() */
	RELOADER_PREVIEW,
	RELOADER_COMPARE, /* brings config_files_changed() up to date */
	RELOADER_TASK_COUNT,
};

struct reloader_outcome {
	int result;
	struct error *error;
	struct config *config; /* that was read; NULL after a relabel that changes nothing */
	struct json *changes; /* of a preview, from written_compare() */
};

struct reloader_owner {
	/* The loaded one. Workers read it, so only these callbacks may replace it. */
	struct config *const *config;
	/* The node's, at the start of a reload or a relabel. NULL: they are not known. */
	const struct labels *(*labels)(void *userdata);
	void (*reloading)(void *userdata); /* before the files are read */
	/* These may swap the config with the loaded one, and change the result for those who wait.
	 */
	void (*reloaded)(void *userdata, struct reloader_outcome *outcome);
	void (*relabelled)(void *userdata, struct reloader_outcome *outcome);
	void *userdata;
};

int reloader_new(struct loop *loop, const struct reloader_owner *owner, struct reloader **ret);
/* After the last wait. It waits for the worker. */
void reloader_free(struct reloader **reloader);
bool reloader_is_idle(const struct reloader *reloader);

/* Nothing is called before it returns. */
void reloader_request(struct reloader *reloader, enum reloader_task task);
/* The same, with a callback after the owner's. That may free its own wait, and no other. */
int reloader_wait(struct reloader *reloader, enum reloader_task task,
		  void (*callback)(void *userdata, const struct reloader_outcome *outcome),
		  void *userdata, struct reloader_wait **ret);
/* At any time. The task goes on. */
void reloader_wait_free(struct reloader_wait **wait);
