/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct loop;

/* Tells when the configuration file, or a file in the conf.d beside it, has changed. */
struct config_watch;

/* `path` is borrowed. `changed` is called once the files have stopped changing, and again each
 * second until config_watch_accept(). */
int config_watch_new(struct loop *loop, const char *path, void (*changed)(void *userdata),
		     void *userdata, struct config_watch **ret);
/* Takes the files as they are now for known. Call it before reading them, so that no change is
 * missed. Accepts NULL. */
void config_watch_accept(struct config_watch *watch);
void config_watch_free(struct config_watch **pointer);
