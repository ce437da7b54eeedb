/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <linux/btf.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a BTF file through two small buffers. libbpf would hold the kernel's in memory twice, which
 * is more than all the rest of the daemon. Damage gives -EBADMSG. */
struct btf_file;

#define BTF_NAME_SIZE 128

/* One type. `next` and `id` are 0 before the first. */
struct btf_entry {
	uint32_t id;
	unsigned kind;
	uint32_t item_count; /* members or enumerators */
	struct btf_type type;
	uint32_t items; /* the offset of what follows `type` */
	uint32_t next;
};

/* `base` is NULL, or for a module's file the kernel's, which must outlive it. */
int btf_file_open(const char *path, struct btf_file *base, struct btf_file **ret);
void btf_file_free(struct btf_file **file);

/* Steps to the next type and returns 1. The file ends, with 0, at a kind that is not known. */
int btf_file_next(struct btf_file *file, struct btf_entry *entry);
/* Only for a file without a base. */
int btf_file_find(struct btf_file *file, uint32_t id, struct btf_entry *ret);
/* Reads one of the records of `size` bytes that follow the type. */
int btf_file_item(struct btf_file *file, const struct btf_entry *entry, uint32_t index, void *ret,
		  size_t size);
/* A longer name is cut. */
int btf_file_name(struct btf_file *file, uint32_t offset, char ret[static BTF_NAME_SIZE]);
