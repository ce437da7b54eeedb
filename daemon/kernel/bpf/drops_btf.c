/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops_btf.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"

/* sysfs gives no more than a page at a time. */
#define WINDOW_SIZE 4096
#define TYPES_PER_MARK 64

struct section {
	uint64_t start;
	uint32_t size;
	uint32_t window_offset;
	uint32_t window_size;
	uint8_t window[WINDOW_SIZE];
};

struct btf_file {
	int fd;
	struct btf_file *base;
	struct section types;
	struct section strings;
	uint32_t *marks; /* the offset of every TYPES_PER_MARK-th type that has been passed */
	size_t mark_count;
};

/* The bytes that follow a type of each kind: once, and for each of its items. */
static const struct {
	uint8_t fixed;
	uint8_t each;
} tails[] = {
	[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
	[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
	[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
	[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
};

int btf_file_open(const char *path, struct btf_file *base, struct btf_file **ret)
{
	CLEANUP(btf_file_free) struct btf_file *file = calloc(1, sizeof(*file));
	struct btf_header header;

	if (!file)
		return -ENOMEM;
	file->base = base;
	file->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (file->fd < 0)
		return -errno;
	if (pread(file->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.magic != BTF_MAGIC || header.version != BTF_VERSION)
		return -EBADMSG;
	file->types.start = (uint64_t)header.hdr_len + header.type_off;
	file->types.size = header.type_len;
	file->strings.start = (uint64_t)header.hdr_len + header.str_off;
	file->strings.size = header.str_len;
	*ret = TAKE_PTR(file);
	return 0;
}

void btf_file_free(struct btf_file **file)
{
	if (!*file)
		return;
	fd_close(&(*file)->fd);
	free((*file)->marks);
	pointer_free(file);
}

static int section_read(int fd, struct section *section, uint64_t offset, void *ret, size_t size)
{
	if (offset + size > section->size)
		return -EBADMSG;
	if (offset < section->window_offset ||
	    offset + size > (uint64_t)section->window_offset + section->window_size) {
		const ssize_t n = pread(fd, section->window, WINDOW_SIZE, section->start + offset);

		section->window_offset = offset;
		section->window_size = n < 0 ? 0 : n;
		if (section->window_size < size)
			return -EBADMSG;
	}
	memcpy(ret, section->window + (offset - section->window_offset), size);
	return 0;
}

int btf_file_next(struct btf_file *file, struct btf_entry *entry)
{
	struct btf_entry found = { .id = entry->id + 1 };
	uint64_t next;
	int r;

	if (entry->next == file->types.size)
		return 0;
	r = section_read(file->fd, &file->types, entry->next, &found.type, sizeof(found.type));
	if (r < 0)
		return r;
	/* With the spare bits above each field, so that a wider one is not misread. */
	found.kind = found.type.info >> 24 & 0x7f;
	found.item_count = found.type.info & 0xffffff;
	if (found.kind >= ARRAY_SIZE(tails))
		return 0;
	found.items = entry->next + sizeof(found.type);
	next = (uint64_t)found.items + tails[found.kind].fixed +
	       (uint64_t)found.item_count * tails[found.kind].each;
	if (next > file->types.size)
		return -EBADMSG;
	found.next = next;

	if (entry->id == file->mark_count * TYPES_PER_MARK) {
		uint32_t *mark = ARRAY_ADD(file->marks, file->mark_count);

		if (!mark)
			return -ENOMEM;
		*mark = entry->next;
	}
	*entry = found;
	return 1;
}

int btf_file_find(struct btf_file *file, uint32_t id, struct btf_entry *ret)
{
	struct btf_entry entry = { 0 };

	if (id == 0)
		return -EBADMSG;
	if (file->mark_count > 0) {
		size_t mark = (id - 1) / TYPES_PER_MARK;

		if (mark >= file->mark_count)
			mark = file->mark_count - 1;
		entry = (struct btf_entry){ .id = mark * TYPES_PER_MARK,
					    .next = file->marks[mark] };
	}
	while (entry.id < id) {
		const int r = btf_file_next(file, &entry);

		if (r <= 0)
			return r < 0 ? r : -EBADMSG;
	}
	*ret = entry;
	return 0;
}

int btf_file_item(struct btf_file *file, const struct btf_entry *entry, uint32_t index, void *ret,
		  size_t size)
{
	return section_read(file->fd, &file->types, entry->items + (uint64_t)index * size, ret,
			    size);
}

int btf_file_name(struct btf_file *file, uint32_t offset, char ret[static BTF_NAME_SIZE])
{
	size_t size = BTF_NAME_SIZE - 1;

	ret[0] = '\0';
	if (offset == 0)
		return 0;
	/* A module's strings continue the kernel's. */
	if (file->base && offset < file->base->strings.size)
		file = file->base;
	else if (file->base)
		offset -= file->base->strings.size;
	if (offset >= file->strings.size)
		return -EBADMSG;
	if (size > file->strings.size - offset)
		size = file->strings.size - offset;
	ret[size] = '\0';
	return section_read(file->fd, &file->strings, offset, ret, size);
}
