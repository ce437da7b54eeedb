/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ipam/blocks.h"

struct error;
struct json;
struct strv;

/* The held blocks of one space, for a start while the API is down: blocks/SPACE.json in the state
 * directory. That it exists says that other nodes share the space. */

#define BLOCK_FILE_VERSION 1

struct json *block_file_to_json(const struct blocks *blocks, const char *node,
				const char *node_uid);
/* Adds them to blocks that have none, unless another node wrote them, as on a cloned disk. */
int block_file_from_json(const struct json *json, const char *node, struct blocks *blocks,
			 char ret_node_uid[BLOCK_UID_SIZE]);

int block_file_path(const char *state_dir, const char *space, char **ret);
int block_file_list(const char *state_dir, struct strv *spaces);
/* -ENOENT: there is none. After any other failure the space is shared, but no block is known. */
int block_file_load(const char *path, const char *node, struct blocks *blocks,
		    char ret_node_uid[BLOCK_UID_SIZE], struct error *error);
/* It waits for the disk. If that is full the file is emptied, which is as safe, and 1 is returned
 * with the error. */
int block_file_save(const char *path, const struct json *json, struct error *error);
