/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/pinned_map.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/cleanup.h"

int pinned_map_open(const char *path, const struct map_layout *wanted, uint32_t *ret_id)
{
	CLEANUP(fd_close) int fd = bpf_obj_get(path);
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);
	const int r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &info, &size);

	if (r < 0)
		return r;
	if (info.type != wanted->type || info.key_size != wanted->key_size ||
	    info.value_size != wanted->value_size ||
	    (wanted->max_entries && info.max_entries != wanted->max_entries))
		return -ENOENT;
	if (ret_id)
		*ret_id = info.id;
	return TAKE_FD(fd);
}
