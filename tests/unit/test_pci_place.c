/* SPDX-License-Identifier: Apache-2.0 */
#include "base/cleanup.h"
#include "gpu_tree.h"
#include "kernel/pci/pci_place.h"

static void test_plugins_ids_lead_to_the_device(void **state)
{
	static const char *const ids[] = { TREE_GPU,	  "00000000:45:00.0",	 (TREE_GPU "-3"),
					   TREE_GPU_UUID, (TREE_GPU_UUID "::2"), "card1",
					   "card1-0" };
	const struct pci_place gpu = pci_place_of_address(*state, TREE_GPU);

	assert_contains(gpu.path, "pci0000:40/0000:40:01.0/");
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		assert_string_equal(pci_place_of_device_id(*state, ids[i]).path, gpu.path);
}

static void test_other_ids_lead_nowhere(void **state)
{
	static const char *const ids[] = { "",
					   "0",
					   "0000:45:00",
					   "0000:01:00.0",
					   "GPU-5c89852c",
					   "GPU-",
					   "MIG-5c89852c-d268-c3f3-1b07-005d5ae1dc3f",
					   "card",
					   "card11",
					   "../devices/0000:45:00.0",
					   "ffffffffffffffffffffffffffffffff:45:00.0" };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		assert_string_equal(pci_place_of_device_id(*state, ids[i]).path, "");
}

static void test_nearness_follows_the_bridges_in_common(void **state)
{
	static const char *const addresses[] = {
		[PCI_APART] = TREE_APART,
		[PCI_SAME_HOST_BRIDGE] = TREE_SAME_HOST_BRIDGE,
		[PCI_SAME_ROOT_PORT] = TREE_SAME_ROOT_PORT,
		[PCI_SAME_SWITCH] = TREE_SAME_SWITCH,
	};
	const struct pci_place gpu = pci_place_of_address(*state, TREE_GPU), unknown = { "" };

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		const struct pci_place pf = pci_place_of_address(*state, addresses[i]);

		assert_int_equal(pci_place_nearness(&pf, &gpu), i);
		assert_int_equal(pci_place_nearness(&gpu, &pf), i);
	}
	assert_int_equal(pci_place_nearness(&unknown, &unknown), PCI_APART);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_plugins_ids_lead_to_the_device),
		cmocka_unit_test(test_other_ids_lead_nowhere),
		cmocka_unit_test(test_nearness_follows_the_bridges_in_common),
	};

	return cmocka_run_group_tests(tests, gpu_tree_setup, gpu_tree_teardown);
}
