/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cleanup.h"
#include "config/config.h"
#include "core/container_edits.h"
#include "core/attachment.h"
#include "core/workload.h"
#include "unit.h"

#define LEASES_MAX 4

static void brief(struct lease *leases, size_t count, struct labels *environment)
{
	struct pool pool = { .name = "rail-a", .resource_prefix = "example.com" };
	const struct config config = { .pools = &pool,
				       .pool_count = 1,
				       .resource_prefix = "vfplug.io" };
	struct core core = { .config = &config };
	struct attachment attachments[LEASES_MAX], *list[LEASES_MAX];
	const struct workload workload = { .core = &core,
					   .attachments = list,
					   .attachment_count = count };

	for (size_t i = 0; i < count; i++) {
		attachments[i] = (struct attachment){ .lease = &leases[i] };
		list[i] = &attachments[i];
	}
	assert_int_equal(container_variables(&workload, environment), 0);
}

static void test_rdma_devices_are_named_exactly_and_once(void **state)
{
	CLEANUP(labels_clear) struct labels environment = { 0 };
	struct lease leases[] = {
		{ .pool = "rail-a",
		  .settings.name = "net1",
		  .hardware.pci = "0000:41:10.0",
		  .rdma.device = { .name = "mlx5_1",
				   .port = 1,
				   .nodes[RDMA_NODE_UVERBS].path = "/dev/infiniband/uverbs1" } },
		{ .pool = "gone",
		  .settings.name = "ib.0",
		  .hardware.pci = "0000:81:00.0",
		  .rdma.device = { .name = "mlx5_10", .port = 2 } },
		{ .pool = "gone",
		  .settings.name = "ib.1",
		  .hardware.pci = "0000:81:00.0",
		  .rdma.device = { .name = "mlx5_10", .port = 2 } },
		{ .pool = "gone", .settings.name = "net2", .hardware.pci = "0000:81:10.0" },
	};

	(void)state;
	brief(leases, ARRAY_SIZE(leases), &environment);
	assert_string_equal(labels_get(&environment, "NCCL_IB_HCA"), "=mlx5_1:1,mlx5_10:2");
	assert_string_equal(labels_get(&environment, "VFPLUG_IB_1_PCI"), "0000:81:00.0");
	assert_string_equal(labels_get(&environment, "PCIDEVICE_VFPLUG_IO_GONE"),
			    "0000:81:00.0,0000:81:10.0");
	assert_string_equal(
		labels_get(&environment, "PCIDEVICE_EXAMPLE_COM_RAIL_A_INFO"),
		"{\"0000:41:10.0\":{\"generic\":{\"deviceID\":\"0000:41:10.0\"},\"rdma\":{\"uverbs\":\"/dev/infiniband/uverbs1\",\"rdma_dev\":\"mlx5_1\"}}}");
}

static void test_a_link_with_no_pci_address_or_rdma_sets_nothing(void **state)
{
	CLEANUP(labels_clear) struct labels environment = { 0 };
	struct lease lease = { .pool = "rail-a", .settings.name = "net1" };

	(void)state;
	brief(&lease, 1, &environment);
	assert_int_equal(environment.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_rdma_devices_are_named_exactly_and_once),
		cmocka_unit_test(test_a_link_with_no_pci_address_or_rdma_sets_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
