/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/drops_reasons.h"

#include <bpf/btf.h>
#include <limits.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "drops_map.h"
#include "kernel/bpf/counters_log.h"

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

static int read_enum(const struct btf *btf, const struct btf_type *type, bool is_core,
		     struct reasons *reasons)
{
	int r = 0;

	for (int i = 0; r == 0 && i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_enum(type)[i].name_off) ?: "";
		const uint32_t code = btf_enum(type)[i].val;

		/* A subsystem's enum also has marks, and names of its own for the core's codes. */
		if (is_core && code >> SUBSYSTEM_SHIFT == 0)
			r = add(reasons, code, text_after(name, CORE_PREFIX) ?: name);
		else if (!is_core && code >> SUBSYSTEM_SHIFT && code & NUMBER_MASK &&
			 name[0] != '_')
			r = add(reasons, code, name);
	}
	return r;
}

/* A module's types are numbered on from the kernel's. */
static int read_enums(const struct btf *btf, uint32_t first_id, struct reasons *reasons)
{
	int r = 0;

	for (uint32_t id = first_id; r == 0 && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_enum(type) && name && text_ends_with(name, "_drop_reason"))
			r = read_enum(btf, type, text_equal(name, CORE_ENUM), reasons);
	}
	return r;
}

static void types_free(struct btf **btf)
{
	btf__free(*btf);
}

/* `base` is NULL, or for a module the kernel's types. Sets errno. */
static struct btf *types_read(const char *btf_dir, const char *name, struct btf *base)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/%s", btf_dir, name);
	counters_log_libbpf();
	return btf__parse_raw_split(path, base);
}

int reasons_read(const char *btf_dir, struct reasons *ret)
{
	CLEANUP(reasons_clear) struct reasons reasons = { .modules = reasons_modules(btf_dir) };
	CLEANUP(types_free) struct btf *kernel = types_read(btf_dir, "vmlinux", NULL);
	const int r = kernel ? read_enums(kernel, 1, &reasons) : -errno;

	if (r < 0)
		return r;
	if (reasons.count == 0 || btf__find_by_name_kind(kernel, CORE_ENUM, BTF_KIND_ENUM) < 0)
		return -EOPNOTSUPP;
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		CLEANUP(types_free) struct btf *module = types_read(btf_dir, modules[i], kernel);

		/* Without it, its reasons go by their numbers. */
		if (module && read_enums(module, btf__type_cnt(kernel), &reasons) == -ENOMEM)
			return -ENOMEM;
	}
	qsort(reasons.items, reasons.count, sizeof(*reasons.items), compare);
	*ret = TAKE_STRUCT(reasons);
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
