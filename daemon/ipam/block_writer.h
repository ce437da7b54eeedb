/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "ipam/blocks.h"

struct api;

/* Sends the writes that the blocks call for, a few at a time, and repeats those that the watch does
 * not show. Set the first four fields of a zeroed one. */
struct block_writer {
	struct api *api;
	const char *space;
	void (*answered)(void *userdata);
	void *userdata;

	struct block_write **writes;
	size_t count;
	struct error problem; /* of the last write, if that failed */
	uint64_t logged_usec;
	uint64_t due_usec; /* when to advance again; 0: after a change only */
};

/* Returns whether the watch has long failed to show a write that the server has answered. */
bool block_writer_advance(struct block_writer *writer, const struct blocks *blocks, bool may_delete,
			  uint64_t now_usec);
/* Cancels all. It can be used again. */
void block_writer_clear(struct block_writer *writer);
