/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "kernel/scan/card.h"
#include "fake_pf.h"

static struct device_info port(const char *address, const char *rdma_name, const char *rdma_pci)
{
	struct device_info info = { .hardware.driver = "mlx5_core", .enslaved = true, .master = 9 };

	TEXT_COPY(info.hardware.pci, address);
	TEXT_COPY(info.rdma.name, rdma_name);
	TEXT_COPY(info.rdma.pci, rdma_pci);
	return info;
}

static void test_bond_is_known_by_a_port_without_an_rdma_device_of_its_own(void **state)
{
	struct device_info ports[] = { port("0000:41:00.0", "rocep65s0f0", "0000:41:00.0"),
				       port("0000:41:00.1", "", "") };
	const struct scan scan = { .items = ports, .count = 2 };

	(void)state;
	assert_string_equal(card_rdma_bond(&scan, &ports[0]), "rocep65s0f0");
	assert_string_equal(card_rdma_bond(&scan, &ports[1]), "rocep65s0f0");
	/* It names the active port as its link. */
	ports[1].rdma = ports[0].rdma;
	assert_non_null(card_rdma_bond(&scan, &ports[1]));

	ports[1] = port("0000:41:00.1", "mlx5_1", "0000:41:00.1");
	assert_null(card_rdma_bond(&scan, &ports[0]));
	ports[1] = port("0000:42:00.1", "", "");
	ports[1].master = 10;
	assert_null(card_rdma_bond(&scan, &ports[0]));
	ports[1].master = 9;
	TEXT_COPY(ports[1].hardware.driver, "igb");
	assert_null(card_rdma_bond(&scan, &ports[0]));
	ports[1] = port("0000:42:00.1", "", "");
	ports[0] = port("0000:42:00.0", "", "");
	assert_null(card_rdma_bond(&scan, &ports[0]));
}

static void test_only_vfs_beyond_a_cut_list_are_refused(void **state)
{
	struct device_info vfs[] = {
		{ .hardware = { .is_vf = true, .vf_index = 255 }, .pf_ifindex = PF_IFINDEX },
		{ .hardware = { .is_vf = true, .vf_index = 256 }, .pf_ifindex = PF_IFINDEX },
	};
	struct scan scan = { .items = vfs, .count = 2 };

	(void)state;
	fake_pf_start(&card_mlx5);
	pf.vf_count = 300;
	card_refuse_unlisted(&pf, &scan);
	assert_string_equal(vfs[1].host_use, "");
	pf.listed_count = 256;
	pf.neighbour_hidden = true;
	card_refuse_unlisted(&pf, &scan);
	assert_string_equal(vfs[0].host_use, "");
	assert_contains(vfs[1].host_use, "only the first 256 VFs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_bond_is_known_by_a_port_without_an_rdma_device_of_its_own),
		cmocka_unit_test(test_only_vfs_beyond_a_cut_list_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
