/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "core/container_edits.h"
#include "core/attachment.h"
#include "core/health.h"
#include "unit.h"

static const struct source_type containers = { .flags = SOURCE_BY_PROCESS };
static const struct config config = { .resource_prefix = "vfplug.io" };
static struct core core = { .config = &config };
static struct lease lease;
static struct attachment attachment = { .core = &core, .lease = &lease }, *list = &attachment;
static struct workload workload;
static struct container_edits edits;
static struct error failure;

static int set_up(void **state)
{
	(void)state;
	lease = (struct lease){ .kind = LEASE_VFIO, .group_node = { "/dev/vfio/12", 240, 0 } };
	workload = (struct workload){ .core = &core,
				      .source = &containers,
				      .phase = WORKLOAD_READY,
				      .attachments = &list,
				      .attachment_count = 1 };
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	container_edits_clear(&edits);
	return 0;
}

static void test_receipt_is_stale_once_a_node_has_another_number(void **state)
{
	(void)state;
	assert_int_equal(container_edits_make(&workload, NULL, &edits, &failure), 0);
	assert_int_equal(receipt_check(&workload, edits.receipt, &failure), 0);
	lease.group_node.minor++;
	assert_int_equal(receipt_check(&workload, edits.receipt, &failure), -ESTALE);
}

static void test_container_that_joins_does_not_mend_the_nodes_of_the_others(void **state)
{
	(void)state;
	workload.health.nodes_changed = true;
	assert_int_equal(container_edits_make(&workload, NULL, &edits, &failure), 0);
	assert_int_equal(workload_state(&workload, &failure), WORKLOAD_STATE_DEGRADED);
	assert_contains(failure.message, "its device nodes have changed");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_receipt_is_stale_once_a_node_has_another_number),
		TEST(test_container_that_joins_does_not_mend_the_nodes_of_the_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
