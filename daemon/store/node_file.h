/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct labels;

/* node.json in the state directory: the Node's labels as last seen, for a start without the API. */

/* NULL labels remove the file. */
int node_file_save(const char *state_dir, const char *node, const struct labels *labels,
		   struct error *error);
/* Fills empty labels; clear them after a failure too. -ENOENT: there are none for that node, or
 * with NULL for any. */
int node_file_load(const char *state_dir, const char *node, struct labels *labels,
		   struct error *error);
