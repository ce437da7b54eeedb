/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct api;
struct labels;
struct loop;

/* The labels that nodeSelectors go by: the Node's as last seen, in this run or an earlier one. */
struct node_labels;

/* Calls back after each change. The directory is borrowed. */
int node_labels_new(struct loop *loop, struct api *api, const char *state_dir,
		    void (*changed)(void *userdata), void *userdata, struct node_labels **ret);
void node_labels_free(struct node_labels **node);
/* NULL if they are not known. Accepts NULL. */
const struct labels *node_labels_get(const struct node_labels *node);
