/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct slots;
struct loop;
struct unit_list;

/* The device plugin of one resource: its socket, its connections and its registration. */
struct plugin;

/* The kubelet's directory is borrowed. */
int plugin_new(struct loop *loop, struct slots *slots, const char *directory, const char *resource,
	       struct plugin **ret);
/* Removes its socket. */
void plugin_free(struct plugin **plugin);

/* The longest that the kubelet's directory can be, for the sockets' paths to fit. */
#define PLUGIN_DIRECTORY_MAX 63U

const char *plugin_resource(const struct plugin *plugin);
/* Swaps the list for its old one, and sends it if it has changed. Due before plugin_check(). */
void plugin_advertise(struct plugin *plugin, struct unit_list *list);
/* Makes the socket if it is not there, and registers unless the kubelet is watching. */
void plugin_check(struct plugin *plugin);
bool plugin_is_watched(const struct plugin *plugin);
