/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "kernel/rdma/verbs.h"

static int probe_result;
static int probe_count;

int verbs_probe(int netns_fd, const struct rdma_device *device, int ifindex, struct verbs_port *ret,
		struct error *error)
{
	(void)netns_fd, (void)device, (void)ifindex, (void)ret;
	probe_count++;
	return error_set(error, probe_result, "the probe failed");
}

void verbs_port_clear(struct verbs_port *port)
{
	(void)port;
}

struct rdma_case {
	enum pool_mode pool_mode;
	enum rdma_mode mode;
	size_t without_device; /* of its two members */
	bool leased;
	bool without_uverbs;
	int probe_result;
	const char *severity; /* NULL: no finding */
	const char *part;
};

static void run_rdma_case(const struct rdma_case *c)
{
	struct pool pool = { .name = "rails", .mode = c->pool_mode, .is_rdma = true };
	const struct config config = { .pools = &pool, .pool_count = 1 };
	CLEANUP(json_free) struct json *findings = json_new_array();
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct pooled members[2] = { 0 };
	struct doctor doctor = { .config = &config,
				 .members = members,
				 .member_count = 2,
				 .rdma_mode = c->mode,
				 .findings = findings };

	for (size_t i = 0; i < 2; i++) {
		members[i] = (struct pooled){ .pool = &pool, .leased = c->leased };
		TEXT_FORMAT(members[i].info.hardware.id, "vf%zu", i);
		if (i >= c->without_device)
			TEXT_FORMAT(members[i].info.rdma.name, "mlx5_%zu", i);
		if (!c->without_uverbs)
			TEXT_COPY(members[i].info.rdma.nodes[RDMA_NODE_UVERBS].path, "uverbs");
	}
	probe_result = c->probe_result;
	probe_count = 0;
	assert_true(check_rdma(&doctor));
	assert_true(probe_count <= 1);
	assert_int_equal(json_length(findings), c->severity != NULL);
	if (!c->severity)
		return;
	assert_string_equal(json_get_text(json_at(findings, 0), "severity"), c->severity);
	assert_non_null(json_get_text(json_at(findings, 0), "fix"));
	json_format(findings, false, &text);
	assert_contains(text.data, c->part);
}

static void test_rdma_mode_must_suit_the_pool(void **state)
{
	static const struct rdma_case cases[] = {
		{ POOL_SRIOV, RDMA_EXCLUSIVE, .severity = NULL },
		{ POOL_SHARED, RDMA_SHARED, .severity = NULL },
		{ POOL_SRIOV, RDMA_ABSENT, .severity = "error", "has not loaded" },
		{ POOL_SHARED, RDMA_EXCLUSIVE, .severity = "error", "netns_mode=1" },
		{ POOL_HOST_DEVICE, RDMA_SHARED, .severity = "warning", "netns_mode=0" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		run_rdma_case(&cases[i]);
}

static void test_rdma_needs_devices_nodes_and_a_provider(void **state)
{
	static const struct rdma_case cases[] = {
		{ POOL_SRIOV, RDMA_EXCLUSIVE, 2, .severity = "error", "vf0 and 1 more" },
		{ POOL_SRIOV, RDMA_EXCLUSIVE, 1, .severity = "warning", "no RDMA device for vf0" },
		{ POOL_SRIOV, RDMA_EXCLUSIVE, 2, .leased = true },
		{ POOL_SRIOV, RDMA_EXCLUSIVE, .without_uverbs = true, .severity = "error",
		  "ib_uverbs" },
		{ POOL_SRIOV, RDMA_EXCLUSIVE, .probe_result = -ENODEV, "error",
		  "ibverbs-providers" },
		{ POOL_SRIOV, RDMA_EXCLUSIVE, .probe_result = -EIO, "error", "dmesg" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		run_rdma_case(&cases[i]);
}

static void test_hooks_dir_is_found_in_toml(void **state)
{
	static const char *const cases[][2] = {
		{ "", "/old " },
		{ "[engine]\nhooks_dir = [\"/a\", '/b']", "/a /b " },
		{ "[ engine ]\r\nhooks_dir=[\r\n \"/a#]\", # \"/no\"\r\n \"/b\",\r\n]\r\nx=\"y\"",
		  "/a#] /b " },
		{ "[engine]\nhooks_dir = [\"/a\", {append = true}]\n", "/old /a " },
		{ "[engine]\nhooks_dir = [\"/a\", {append=false}]\n", "/a " },
		{ "[engine]\nhooks_dir = []\n", "" },
		{ "engine.hooks_dir = [\"/a\"]\n", "/a " },
		{ "[engine]\n#hooks_dir = [\"/a\"]\n", "/old " },
		{ "[engine]\n[engine.runtimes]\nhooks_dir = [\"/a\"]\n", "/old " },
		{ "[engine]\nx = \"\"\"\nhooks_dir = ['/a']\n\"\"\"\n", "/old " },
		{ "[engine]\nx = [\n[1],\n\"\\\"\", \"\"]\nhooks_dir = ['/a']\n", "/a " },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(strv_clear) struct strv folders = { 0 };
		CLEANUP(buffer_clear) struct buffer joined = { 0 };

		assert_int_equal(strv_add(&folders, "/old"), 0);
		assert_int_equal(hooks_dir_apply(cases[i][0], &folders), 0);
		for (size_t j = 0; j < folders.count; j++)
			buffer_printf(&joined, "%s ", folders.items[j]);
		assert_string_equal(buffer_text(&joined), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rdma_mode_must_suit_the_pool),
		cmocka_unit_test(test_rdma_needs_devices_nodes_and_a_provider),
		cmocka_unit_test(test_hooks_dir_is_found_in_toml),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
