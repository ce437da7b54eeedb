/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct config;
struct draft;
struct error;
struct node;
struct strv;

/* The top level of a file: the daemon's own settings, and the lists of pools and policies. */

int config_set_defaults(struct config *config);

/* Adds one file to the draft. The root is NULL for a file without content. */
int config_read_top(struct draft *draft, const struct node *root, struct error *error);
/* Appends the globs of a file's `nodes`. */
int config_read_nodes(const struct node *list, struct strv *globs, struct error *error);
