/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/block_file.h"

#include <fcntl.h>
#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "ipam/builtin.h"
#include "store/json_file.h"

struct json *block_file_to_json(const struct blocks *blocks, const char *node, const char *node_uid)
{
	struct json *json = json_new_object(), *list;

	json_add_u64(json, "version", BLOCK_FILE_VERSION);
	json_add_text(json, "node", node);
	json_add_text(json, "node_uid", node_uid);
	list = json_add_array(json, "blocks");
	for (size_t i = 0; i < blocks->own_count; i++) {
		const struct block *block = &blocks->own[i];
		struct json *item;

		if (block->state != BLOCK_HELD)
			continue;
		item = json_add_object(list, NULL);
		json_add_text(item, "block", prefix_text(&block->prefix).text);
		json_add_u64(item, "stamp", block->stamp);
		json_add_flag(item, "exact", block->exact);
	}
	return json;
}

int block_file_from_json(const struct json *json, const char *node, struct blocks *blocks,
			 char ret_node_uid[BLOCK_UID_SIZE])
{
	const struct json *list = json_get(json, "blocks");
	const char *writer = json_get_text(json, "node");
	int r;

	if (!writer || !json_is_array(list))
		return -EINVAL;
	if (!text_equal(writer, node))
		return 0;
	r = json_to_chars(json_get(json, "node_uid"), ret_node_uid, BLOCK_UID_SIZE);
	for (size_t i = 0; r == 0 && i < json_length(list); i++) {
		const struct json *item = json_at(list, i);
		const char *text = json_get_text(item, "block");
		struct block block = { .state = BLOCK_HELD,
				       .exact = json_is_true(json_get(item, "exact")) };

		if (!text || prefix_parse(text, &block.prefix) < 0 ||
		    !block_is_valid(&block.prefix))
			r = -EINVAL;
		else
			r = json_get_u64(item, "stamp", &block.stamp) ?: blocks_add(blocks, block);
	}
	if (r < 0)
		blocks->own_count = 0;
	return r;
}

int block_file_path(const char *state_dir, const char *space, char **ret)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/blocks/%s" JSON_FILE_SUFFIX, state_dir, space);
	return text_replace(ret, path);
}

int block_file_list(const char *state_dir, struct strv *spaces)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	int r = json_file_list(state_dir, "blocks", false, &names);

	for (size_t i = 0; r == 0 && i < names.count; i++)
		if (builtin_space_is_valid(names.items[i]))
			r = strv_add(spaces, names.items[i]);
	return r;
}

int block_file_load(const char *path, const char *node, struct blocks *blocks,
		    char ret_node_uid[BLOCK_UID_SIZE], struct error *error)
{
	CLEANUP(json_free) struct json *json = NULL;
	int r = json_file_read(path, BLOCK_FILE_VERSION, &json, error);

	if (r < 0)
		return r;
	r = block_file_from_json(json, node, blocks, ret_node_uid);
	return r < 0 ? error_errno(error, r, "a field cannot be read") : 0;
}

int block_file_save(const char *path, const struct json *json, struct error *error)
{
	const int r = json_file_write(path, json, true, error);
	CLEANUP(fd_close) int fd = -1;

	if (r == 0)
		return 0;
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	return (fd >= 0 ? fsync(fd) == 0 : !file_exists("%s", path)) ? 1 : r;
}
