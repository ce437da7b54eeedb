/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct core;
struct error;
struct loop;

/* The server on control.sock. */
struct control;

struct control_options {
	const char *runtime_dir;
	int (*reload)(void *userdata, struct error *error);
	void *userdata;
};

int control_new(struct loop *loop, struct core *core, const struct control_options *options,
		struct control **ret, struct error *error);
/* Takes no more connections, and goes on serving those it has. */
void control_stop_listening(struct control *control);
/* Whether an answer is still owed. */
bool control_is_busy(const struct control *control);
void control_free(struct control **control);
