/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/counters_pins.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "counters_map.h"
#include "kernel/bpf/pinned_map.h"

#define INSTANCES "counters"
#define STAMP_SIZE 64
#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_-"

static int encode(const char *id, char name[static NAME_MAX + 1])
{
	size_t length = 0;

	if (!id[0])
		return -EINVAL;
	for (; *id; id++) {
		if (length + 3 > NAME_MAX)
			return -ENAMETOOLONG;
		if (strchr(PLAIN, *id)) {
			name[length++] = *id;
		} else {
			text_format(name + length, 4, "%%%02X", (unsigned char)*id);
			length += 3;
		}
	}
	name[length] = '\0';
	return 0;
}

static int decode(const char *name, char id[static NAME_MAX + 1])
{
	size_t length = 0;

	while (*name && length < NAME_MAX) {
		uint64_t byte = (unsigned char)*name++;

		if (byte == '%') {
			char digits[3];

			TEXT_COPY(digits, name);
			if (strlen(digits) != 2 || text_to_u64(digits, 16, UINT8_MAX, &byte) < 0 ||
			    byte == 0)
				return -EINVAL;
			name += 2;
		}
		id[length++] = (char)byte;
	}
	id[length] = '\0';
	return 0;
}

int pins_locate(const char *bpf_dir, const char *id, struct pins *ret)
{
	char name[NAME_MAX + 1];
	const int r = encode(id, name);

	if (r < 0)
		return r;
	if (!TEXT_FORMAT(ret->folder, "%s/" INSTANCES "/%s", bpf_dir, name) ||
	    !TEXT_FORMAT(ret->maps[PINNED_TOTALS], "%s/map", ret->folder) ||
	    !TEXT_FORMAT(ret->maps[PINNED_DETAILS], "%s/details", ret->folder) ||
	    !TEXT_FORMAT(ret->stamp, "%s/stamp", ret->folder))
		return -ENAMETOOLONG;
	for (enum tc_side side = 0; side < TC_SIDE_COUNT; side++)
		if (!TEXT_FORMAT(ret->links[side], "%s/%s", ret->folder, tc_side_name(side)))
			return -ENAMETOOLONG;
	return 0;
}

int pins_list(const char *bpf_dir, struct strv *ids)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	int r;

	if (!TEXT_FORMAT(path, "%s/" INSTANCES, bpf_dir))
		return -ENAMETOOLONG;
	r = directory_list(path, &names);
	if (r == -ENOENT)
		return 0;
	for (size_t i = 0; r == 0 && i < names.count; i++) {
		char id[NAME_MAX + 1];

		if (decode(names.items[i], id) == 0)
			r = strv_add(ids, id);
	}
	return r;
}

int pins_open_map(const struct pins *pins, enum pinned_map map, uint32_t *ret_id)
{
	const struct map_layout layout = {
		.type = BPF_MAP_TYPE_PERCPU_ARRAY,
		.key_size = sizeof(uint32_t),
		.value_size = map == PINNED_TOTALS ? sizeof(struct counters_value)
						   : sizeof(struct counters_details),
		.max_entries = 1,
	};

	return pinned_map_open(pins->maps[map], &layout, ret_id);
}

int pins_link_id(const struct pins *pins, enum tc_side side, uint32_t *ret)
{
	CLEANUP(fd_close) int fd = bpf_obj_get(pins->links[side]);
	struct bpf_link_info info = { 0 };
	uint32_t size = sizeof(info);
	const int r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &info, &size);

	if (r < 0 && r != -ENOENT)
		return r;
	*ret = info.id;
	return 0;
}

int pins_read_stamp(const struct pins *pins, struct stamp *ret)
{
	char text[STAMP_SIZE] = "", *rest = text;
	uint64_t fields[4];

	if (readlink(pins->stamp, text, sizeof(text) - 1) < 0)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!rest || text_to_u64(strsep(&rest, "-"), 16, UINT64_MAX, &fields[i]) < 0)
			return -EBADMSG;
	*ret = (struct stamp){ fields[0], fields[1], { fields[2], fields[3] } };
	return 0;
}

int pins_write_stamp(const struct pins *pins, const struct stamp *stamp)
{
	const int r = file_remove(pins->stamp);
	char text[STAMP_SIZE];

	if (r < 0)
		return r;
	TEXT_FORMAT(text, "%" PRIx64 "-%x-%x-%x", stamp->object_hash, stamp->packet_sizes,
		    stamp->program_ids[TC_SIDE_INGRESS], stamp->program_ids[TC_SIDE_EGRESS]);
	return symlink(text, pins->stamp) < 0 ? -errno : 0;
}

int pins_remove_link(const struct pins *pins, enum tc_side side)
{
	CLEANUP(fd_close) int fd = bpf_obj_get(pins->links[side]);
	/* Unpinning alone detaches some time later, and only if nobody holds the link open. */
	const int r = fd < 0 ? fd : bpf_link_detach(fd);

	/* -EINVAL: what is pinned there is no link. */
	if (r < 0 && r != -ENOENT && r != -EINVAL)
		return r;
	return file_remove(pins->links[side]);
}

int pins_remove(const struct pins *pins)
{
	for (enum tc_side side = 0; side < TC_SIDE_COUNT; side++) {
		const int r = pins_remove_link(pins, side);

		if (r < 0)
			return r;
	}
	return directory_remove(pins->folder);
}
