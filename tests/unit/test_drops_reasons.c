/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include <bpf/btf.h>
#include <errno.h>
#include <limits.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/bpf/drops_reasons.h"

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static int set_up(void **state)
{
	*state = strdup("/tmp/vfplug-btf-XXXXXX");
	return *state && mkdtemp(*state) ? 0 : -1;
}

static int tear_down(void **state)
{
	directory_remove(*state);
	free(*state);
	return 0;
}

/* Returns the file's size. */
static uint32_t save(const struct btf *btf, const char *folder, const char *name)
{
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);
	char path[PATH_MAX];
	FILE *file;

	TEXT_FORMAT(path, "%s/%s", folder, name);
	file = fopen(path, "we");
	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	fclose(file);
	return size;
}

static struct btf *kernel_with_reasons(void)
{
	struct btf *btf = btf__new_empty();

	btf__add_enum(btf, "colour", 4);
	btf__add_enum_value(btf, "RED", 0x30002);
	btf__add_enum(btf, "qdisc_drop_reason", 4);
	btf__add_enum_value(btf, "QDISC_DROP_UNSPEC", 3);
	btf__add_enum_value(btf, "__QDISC_DROP_REASON", 0x30000);
	btf__add_enum_value(btf, "QDISC_DROP_GENERIC", 0x30001);
	btf__add_enum(btf, "skb_drop_reason", 4);
	btf__add_enum_value(btf, "SKB_CONSUMED", 1);
	btf__add_enum_value(btf, "SKB_DROP_REASON_NO_SOCKET", 3);
	return btf;
}

static void test_the_core_subsystems_and_modules_give_names(void **state)
{
	CLEANUP(reasons_clear) struct reasons reasons = { 0 };
	struct btf *kernel = kernel_with_reasons(), *module = btf__new_empty_split(kernel);

	save(kernel, *state, "vmlinux");
	assert_int_equal(reasons_modules(*state), 0);
	btf__add_enum(module, "ovs_drop_reason", 4);
	btf__add_enum_value(module, "OVS_DROP_LAST_ACTION", 0x20001);
	/* A string that the module shares with the kernel. */
	btf__add_enum_value(module, "RED", 0x20002);
	save(module, *state, "openvswitch");
	btf__free(module);
	btf__free(kernel);

	assert_int_equal(reasons_read(*state, &reasons), 0);
	assert_int_not_equal(reasons.modules, 0);
	assert_string_equal(reasons_name(&reasons, 1).text, "SKB_CONSUMED");
	assert_string_equal(reasons_name(&reasons, 3).text, "NO_SOCKET");
	assert_string_equal(reasons_name(&reasons, 0x30001).text, "QDISC_DROP_GENERIC");
	assert_string_equal(reasons_name(&reasons, 0x20001).text, "OVS_DROP_LAST_ACTION");
	assert_string_equal(reasons_name(&reasons, 0x20002).text, "RED");
	assert_string_equal(reasons_name(&reasons, 0x30002).text, "UNKNOWN_196610");
}

static void test_a_kernel_without_btf_or_reasons_says_which(void **state)
{
	struct btf *btf = btf__new_empty();
	struct reasons reasons = { 0 };

	assert_int_equal(reasons_read(*state, &reasons), -ENOENT);
	btf__add_int(btf, "int", 4, 0);
	save(btf, *state, "vmlinux");
	btf__free(btf);
	assert_int_equal(reasons_read(*state, &reasons), -EOPNOTSUPP);
}

static void test_a_file_cut_anywhere_is_refused(void **state)
{
	struct btf *btf = kernel_with_reasons();
	struct reasons reasons = { 0 };
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/vmlinux", (char *)*state);
	for (uint32_t size = save(btf, *state, "vmlinux"); size-- > 0;) {
		assert_int_equal(truncate(path, size), 0);
		assert_true(reasons_read(*state, &reasons) < 0);
		assert_int_equal(reasons.count, 0);
	}
	btf__free(btf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_the_core_subsystems_and_modules_give_names),
		TEST(test_a_kernel_without_btf_or_reasons_says_which),
		TEST(test_a_file_cut_anywhere_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
