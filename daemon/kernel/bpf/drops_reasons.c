/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops_reasons.h"

#include <errno.h>
#include <limits.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "drops_map.h"
#include "kernel/bpf/drops_btf.h"

#define CORE_ENUM "skb_drop_reason"
#define CORE_PREFIX "SKB_DROP_REASON_"
#define REASONS_MAX 4096
/* A code is a subsystem, which is 0 for the core, and a number within it. */
#define SUBSYSTEM_SHIFT 16
#define NUMBER_MASK 0xffff

struct reason {
	uint32_t code;
	char *name;
};

static const char *const modules[] = { "openvswitch", "mac80211" };

static int compare(const void *a, const void *b)
{
	const struct reason *first = a, *second = b;

	return (first->code > second->code) - (first->code < second->code);
}

static int add(struct reasons *reasons, uint32_t code, const char *name)
{
	struct reason *reason;

	/* Of two names for one code, the first stands. */
	for (size_t i = 0; i < reasons->count; i++)
		if (reasons->items[i].code == code)
			return 0;
	if (reasons->count == REASONS_MAX)
		return -EBADMSG;
	reason = ARRAY_ADD(reasons->items, reasons->count);
	if (!reason)
		return -ENOMEM;
	reason->code = code;
	return text_replace(&reason->name, name);
}

static int read_enum(struct btf_file *file, const struct btf_entry *entry, bool is_core,
		     struct reasons *reasons)
{
	for (uint32_t i = 0; i < entry->item_count; i++) {
		char name[BTF_NAME_SIZE];
		struct btf_enum item;
		uint32_t code;
		int r = btf_file_item(file, entry, i, &item, sizeof(item));

		if (r >= 0)
			r = btf_file_name(file, item.name_off, name);
		if (r < 0)
			return r;
		code = item.val;
		/* A subsystem's enum also has marks, and names of its own for the core's codes. */
		if (is_core && code >> SUBSYSTEM_SHIFT == 0)
			r = add(reasons, code, text_after(name, CORE_PREFIX) ?: name);
		else if (!is_core && code >> SUBSYSTEM_SHIFT && code & NUMBER_MASK &&
			 name[0] != '_')
			r = add(reasons, code, name);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Returns 1 if the file has the core's reasons. */
static int read_file(struct btf_file *file, struct reasons *reasons)
{
	struct btf_entry entry = { 0 };
	bool has_core = false;
	int r;

	while ((r = btf_file_next(file, &entry)) > 0) {
		char name[BTF_NAME_SIZE];

		if (entry.kind != BTF_KIND_ENUM)
			continue;
		r = btf_file_name(file, entry.type.name_off, name);
		if (r == 0 && text_ends_with(name, "_drop_reason")) {
			has_core |= text_equal(name, CORE_ENUM);
			r = read_enum(file, &entry, text_equal(name, CORE_ENUM), reasons);
		}
		if (r < 0)
			break;
	}
	return r < 0 ? r : has_core;
}

static int open_file(const char *btf_dir, const char *name, struct btf_file *base,
		     struct btf_file **ret)
{
	char path[PATH_MAX];

	return TEXT_FORMAT(path, "%s/%s", btf_dir, name) ? btf_file_open(path, base, ret)
							 : -ENAMETOOLONG;
}

int reasons_read(const char *btf_dir, struct reasons *ret)
{
	CLEANUP(reasons_clear) struct reasons reasons = { .modules = reasons_modules(btf_dir) };
	CLEANUP(btf_file_free) struct btf_file *kernel = NULL;
	int r = open_file(btf_dir, "vmlinux", NULL, &kernel);

	if (r == 0)
		r = read_file(kernel, &reasons);
	if (r <= 0 || reasons.count == 0)
		return r < 0 ? r : -EOPNOTSUPP;
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		CLEANUP(btf_file_free) struct btf_file *module = NULL;

		/* Without it, its reasons go by their numbers. */
		if (open_file(btf_dir, modules[i], kernel, &module) == 0 &&
		    read_file(module, &reasons) == -ENOMEM)
			return -ENOMEM;
	}
	qsort(reasons.items, reasons.count, sizeof(*reasons.items), compare);
	*ret = reasons;
	reasons = (struct reasons){ 0 };
	return 0;
}

void reasons_clear(struct reasons *reasons)
{
	for (size_t i = 0; i < reasons->count; i++)
		free(reasons->items[i].name);
	free(reasons->items);
	*reasons = (struct reasons){ 0 };
}

unsigned reasons_modules(const char *btf_dir)
{
	unsigned loaded = 0;

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		loaded |= (unsigned)file_exists("%s/%s", btf_dir, modules[i]) << i;
	return loaded;
}

uint32_t reasons_code(const struct reasons *reasons, const char *name)
{
	for (size_t i = 0; i < reasons->count; i++)
		if (text_equal(reasons->items[i].name, name))
			return reasons->items[i].code;
	return UINT32_MAX;
}

struct reason_name reasons_name(const struct reasons *reasons, uint32_t code)
{
	const struct reason key = { .code = code }, *found = NULL;
	struct reason_name name;

	if (reasons->count > 0)
		found = bsearch(&key, reasons->items, reasons->count, sizeof(key), compare);
	if (code == DROPS_REASON_OTHER)
		TEXT_COPY(name.text, "OTHER");
	else if (!found || !found->name[0] || !TEXT_COPY(name.text, found->name))
		TEXT_FORMAT(name.text, "UNKNOWN_%u", code);
	return name;
}
