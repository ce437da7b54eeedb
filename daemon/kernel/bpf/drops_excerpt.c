/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops_excerpt.h"

#include <bpf/btf.h>
#include <errno.h>

#include "base/text.h"
#include "kernel/bpf/drops_btf.h"

#define DEPTH_MAX 16
#define MEMBERS_MAX 16
/* Of members looked at, which types that hold themselves would multiply. */
#define STEPS_MAX 100000

struct excerpt {
	struct btf_file *kernel;
	const struct btf *program;
	struct btf *copy;
	unsigned steps;
};

static bool program_has_member(const struct btf *program, const char *name)
{
	for (uint32_t id = 1; id < btf__type_cnt(program); id++) {
		const struct btf_type *type = btf__type_by_id(program, id);

		for (int i = 0; btf_is_struct(type) && i < btf_vlen(type); i++)
			if (text_equal(btf__name_by_offset(program, btf_members(type)[i].name_off),
				       name))
				return true;
	}
	return false;
}

/* Both return the id of the copy, or 0 for a type of which nothing is needed. */
static int copy_type(struct excerpt *excerpt, uint32_t id, unsigned depth);

static int copy_composite(struct excerpt *excerpt, const struct btf_entry *entry, const char *name,
			  unsigned depth)
{
	struct {
		char name[BTF_NAME_SIZE];
		uint32_t bit_offset;
		int type;
	} kept[MEMBERS_MAX];
	size_t count = 0;
	int id, r;

	for (uint32_t i = 0; i < entry->item_count && count < MEMBERS_MAX; i++) {
		struct btf_member member;

		if (++excerpt->steps > STEPS_MAX)
			return -EBADMSG;
		r = btf_file_item(excerpt->kernel, entry, i, &member, sizeof(member));
		if (r >= 0)
			r = btf_file_name(excerpt->kernel, member.name_off, kept[count].name);
		if (r < 0)
			return r;
		if (BTF_MEMBER_BITFIELD_SIZE(member.offset) ||
		    (kept[count].name[0] &&
		     !program_has_member(excerpt->program, kept[count].name)))
			continue;
		r = copy_type(excerpt, member.type, depth + 1);
		if (r < 0)
			return r;
		kept[count].bit_offset = member.offset;
		kept[count].type = r;
		count += r > 0;
	}
	if (count == 0)
		return 0;
	/* A union is a struct whose members all start at 0, as far as a relocation cares. */
	r = id = btf__add_struct(excerpt->copy, name, entry->type.size);
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = btf__add_field(excerpt->copy, kept[i].name, kept[i].type, kept[i].bit_offset,
				   0);
	return r < 0 ? r : id;
}

static int copy_type(struct excerpt *excerpt, uint32_t id, unsigned depth)
{
	struct btf_entry entry;
	const int r = depth > DEPTH_MAX ? -EBADMSG : btf_file_find(excerpt->kernel, id, &entry);

	if (r < 0)
		return r;
	switch (entry.kind) {
	case BTF_KIND_TYPEDEF:
	case BTF_KIND_CONST:
	case BTF_KIND_VOLATILE:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
		return copy_type(excerpt, entry.type.type, depth + 1);
	case BTF_KIND_INT:
		return btf__add_int(excerpt->copy, "int", entry.type.size, 0);
	case BTF_KIND_PTR:
		return btf__add_ptr(excerpt->copy, 0);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return copy_composite(excerpt, &entry, "", depth);
	default:
		return 0;
	}
}

static int copy_structs(struct excerpt *excerpt)
{
	struct btf_entry entry = { 0 };
	int r;

	while ((r = btf_file_next(excerpt->kernel, &entry)) > 0) {
		char name[BTF_NAME_SIZE];

		if (entry.kind != BTF_KIND_STRUCT)
			continue;
		r = btf_file_name(excerpt->kernel, entry.type.name_off, name);
		if (r == 0 && name[0] &&
		    btf__find_by_name_kind(excerpt->program, name, BTF_KIND_STRUCT) > 0)
			r = copy_composite(excerpt, &entry, name, 0);
		if (r < 0)
			break;
	}
	return r;
}

static int write_out(const struct btf *btf, int fd)
{
	uint32_t size = 0;
	const void *bytes = btf__raw_data(btf, &size);

	return bytes && write(fd, bytes, size) == (ssize_t)size ? 0 : -ENOMEM;
}

int excerpt_write(struct btf_file *kernel, const struct btf *program, int fd)
{
	struct excerpt excerpt = { .kernel = kernel, .program = program, .copy = btf__new_empty() };
	int r;

	if (!excerpt.copy)
		return -ENOMEM;
	/* libbpf takes the size of a pointer from this type. */
	r = btf__add_int(excerpt.copy, "long", sizeof(long), BTF_INT_SIGNED);
	if (r >= 0)
		r = copy_structs(&excerpt);
	if (r == 0)
		r = write_out(excerpt.copy, fd);
	btf__free(excerpt.copy);
	return r;
}
