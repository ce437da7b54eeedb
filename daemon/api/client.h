/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct api;
struct buffer;
struct config;
struct loop;

/* The client's life, for the daemon. Its users have api/api.h. */

/* Starts out off. Without a name, the node has the host's. */
int api_new(struct loop *loop, const char *node_name, struct api **ret);
/* After all watches and listeners. */
void api_free(struct api **pointer);
/* Credentials that cannot be read are no failure: they may come later, and a node must go on
 * serving what needs no API. */
void api_configure(struct api *api, const struct config *config);

/* Appends what is wrong with the credentials and the connection, and each permission that is
 * lacking. Listeners hear of a change. */
void api_describe_problems(const struct api *api, struct buffer *text);
