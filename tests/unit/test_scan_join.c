/* SPDX-License-Identifier: Apache-2.0 */
#include <net/if.h>
#include <net/if_arp.h>

#include "base/array.h"
#include "base/text.h"
#include "kernel/scan/scan.h"
#include "kernel/scan/scan_join.h"
#include "unit.h"

#define PF "0000:41:00.0"
#define VF "0000:41:10.0"
#define PF_IFINDEX 2
#define VF_IFINDEX 3

/* Each test starts with a PF that is up, and its VF, which is too. */
struct scene {
	struct scan_input info;
	struct scan scan;
};

#define MUST_ADD(items, count)                                 \
	({                                                     \
		typeof(items) added = ARRAY_ADD(items, count); \
		if (!added)                                    \
			abort();                               \
		added;                                         \
	})

static struct link *add_link(struct scene *scene, int ifindex, const char *name, const char *parent)
{
	struct link *link = MUST_ADD(scene->info.links.items, scene->info.links.count);

	*link = (struct link){ .ifindex = ifindex,
			       .type = ARPHRD_ETHER,
			       .flags = IFF_UP,
			       .carrier = true,
			       .lower_nsid = -1 };
	TEXT_COPY(link->name, name);
	TEXT_COPY(link->parent, parent);
	return link;
}

/* In ascending order. */
static struct pci_function *add_function(struct scene *scene, const char *address,
					 const char *driver, const char *pf)
{
	struct pci_function *function =
		MUST_ADD(scene->info.functions.items, scene->info.functions.count);

	TEXT_COPY(function->address, address);
	TEXT_COPY(function->link_parent, address);
	TEXT_COPY(function->driver, driver);
	TEXT_COPY(function->pf, pf);
	return function;
}

static struct link *pf_link(const struct scene *scene)
{
	return &scene->info.links.items[0];
}

static struct link *vf_link(const struct scene *scene)
{
	return &scene->info.links.items[1];
}

static struct link *last_link(const struct scene *scene)
{
	return &scene->info.links.items[scene->info.links.count - 1];
}

static void join(struct scene *scene)
{
	scan_clear(&scene->scan);
	assert_int_equal(scan_join(&scene->info, &scene->scan), 0);
	for (size_t i = 1; i < scene->scan.count; i++)
		assert_true(strcmp(scene->scan.items[i - 1].hardware.id,
				   scene->scan.items[i].hardware.id) < 0);
}

static struct device_info device(struct scene *scene, const char *id)
{
	join(scene);
	for (size_t i = 0; i < scene->scan.count; i++)
		if (text_equal(scene->scan.items[i].hardware.id, id))
			return scene->scan.items[i];
	fail_msg("%s is not in the scan", id);
	abort();
}

static void assert_host_use(struct scene *scene, const char *id, const char *host_use, bool in_use)
{
	const struct device_info found = device(scene, id);

	assert_string_equal(found.host_use, host_use);
	assert_int_equal(found.in_use, in_use);
}

static int setup(void **state)
{
	struct scene *scene = calloc(1, sizeof(*scene));

	if (!scene)
		return -1;
	add_function(scene, PF, "igb", "")->num_vfs = 1;
	add_function(scene, VF, "igbvf", PF)->vf_index = 4;
	add_link(scene, PF_IFINDEX, "ens1", PF);
	add_link(scene, VF_IFINDEX, "ens1v4", VF);
	*state = scene;
	return 0;
}

static int teardown(void **state)
{
	struct scene *scene = *state;

	scan_input_clear(&scene->info);
	scan_clear(&scene->scan);
	free(scene);
	return 0;
}

static void test_idle_vf_is_free_and_knows_its_pf(void **state)
{
	struct device_info vf;

	pf_link(*state)->type = ARPHRD_INFINIBAND;
	vf = device(*state, VF);
	assert_string_equal(vf.hardware.name, "ens1v4");
	assert_string_equal(vf.hardware.pci, VF);
	assert_string_equal(vf.hardware.driver, "igbvf");
	assert_string_equal(vf.hardware.pf_pci, PF);
	assert_string_equal(vf.hardware.pf_name, "ens1");
	assert_string_equal(vf.pf_driver, "igb");
	assert_true(vf.hardware.is_vf);
	assert_int_equal(vf.hardware.vf_index, 4);
	assert_int_equal(vf.hardware.link_type, ARPHRD_INFINIBAND);
	assert_int_equal(vf.ifindex, VF_IFINDEX);
	assert_int_equal(vf.pf_ifindex, PF_IFINDEX);
	assert_host_use(*state, VF, "", false);
	assert_host_use(*state, PF, "it is a PF with 1 VF", false);
}

static void test_vf_on_vfio_has_its_pfs_link_type_and_carrier(void **state)
{
	struct scene *scene = *state;
	struct device_info vf;

	scene->info.links.count--;
	TEXT_COPY(scene->info.functions.items[1].driver, "vfio-pci");
	pf_link(scene)->type = ARPHRD_INFINIBAND;
	vf = device(scene, VF);
	assert_int_equal(vf.hardware.link_type, ARPHRD_INFINIBAND);
	assert_int_equal(vf.pf_ifindex, PF_IFINDEX);
	assert_false(vf.no_carrier);
	assert_host_use(scene, VF, "", true);
	pf_link(scene)->carrier = false;
	assert_true(device(scene, VF).no_carrier);
}

static void test_vf_in_a_pod_stays_listed(void **state)
{
	struct scene *scene = *state;
	struct device_info vf;

	scene->info.links.count--;
	vf = device(scene, VF);
	assert_int_equal(vf.ifindex, 0);
	assert_string_equal(vf.hardware.name, "");
	assert_string_equal(vf.parent, VF);
	assert_int_equal(vf.hardware.link_type, ARPHRD_ETHER);
	assert_host_use(scene, VF, "", true);

	scene->info.functions.items[1].driver[0] = '\0';
	assert_host_use(scene, VF, "", false);
}

static void test_address_means_use_and_default_route_refusal(void **state)
{
	struct link_usage *usage = &((struct scene *)*state)->info.usage;

	*MUST_ADD(usage->addressed, usage->addressed_count) = VF_IFINDEX;
	assert_host_use(*state, VF, "", true);
	*MUST_ADD(usage->default_route, usage->default_route_count) = VF_IFINDEX;
	assert_host_use(*state, VF, "it carries a default route", true);
}

static void test_port_and_master_are_both_refused(void **state)
{
	vf_link(*state)->master = 9;
	assert_host_use(*state, VF, "it is enslaved to another link", true);
	add_link(*state, 9, "bond0", "");
	assert_host_use(*state, VF, "it is enslaved to bond0", true);
	assert_host_use(*state, "bond0", "it is the master of ens1v4", true);
}

static void test_vf_of_a_bonded_pf_is_free(void **state)
{
	pf_link(*state)->master = 9;
	add_link(*state, 9, "bond0", "");
	assert_host_use(*state, VF, "", false);
}

static void test_link_under_another_is_refused(void **state)
{
	struct uppers *uppers = &((struct scene *)*state)->info.uppers;
	struct upper *upper = MUST_ADD(uppers->items, uppers->count);

	*upper = (struct upper){ .lower = VF_IFINDEX, .nsid = -1, .name = "v100", .kind = "vlan" };
	assert_host_use(*state, VF, "it has the vlan v100 above it", true);
	upper->nsid = 0;
	assert_host_use(*state, VF, "it has the vlan v100 above it, in another namespace", true);
}

static void test_switchdev_refuses_the_pf_and_its_vfs(void **state)
{
	((struct scene *)*state)->info.functions.items[0].switchdev = true;
	assert_host_use(*state, PF, "it is in switchdev mode", false);
	assert_host_use(*state, VF, "its PF ens1 is in switchdev mode", false);
	assert_true(device(*state, VF).switchdev);
}

static void test_representors_are_no_devices_and_mean_switchdev(void **state)
{
	struct scene *scene = *state;

	add_link(scene, 1, "ens1r4", PF);
	last_link(scene)->representor = true;
	add_link(scene, 8, "eth7", "");
	last_link(scene)->representor = true;
	assert_host_use(scene, VF, "its PF ens1 is in switchdev mode", false);
	assert_int_equal(scene->scan.count, 2);
}

static void test_function_with_several_links_is_refused(void **state)
{
	struct link_usage *usage = &((struct scene *)*state)->info.usage;

	add_link(*state, 7, "ens1v4d1", VF);
	*MUST_ADD(usage->addressed, usage->addressed_count) = 7;
	assert_host_use(*state, VF, "it has several links, such as ens1v4 and ens1v4d1", true);
}

static void test_partition_does_not_stand_for_its_pf(void **state)
{
	add_link(*state, 1, "ens1.8001", PF)->lower = PF_IFINDEX;
	assert_int_equal(device(*state, VF).pf_ifindex, PF_IFINDEX);
}

static void test_immovable_link_is_refused(void **state)
{
	last_link(*state)->immovable = true;
	assert_host_use(*state, VF, "it cannot move to another namespace", false);
	TEXT_COPY(add_link(*state, 9, "br0", "")->kind, "bridge");
	assert_host_use(*state, "br0", "it cannot move to another namespace", false);
}

static void test_vf_is_refused_without_its_pfs_link(void **state)
{
	struct scan_input *info = &((struct scene *)*state)->info;

	ARRAY_REMOVE(info->links.items, info->links.count, 0);
	assert_host_use(*state, VF, "its PF " PF " has no link on the host", false);
	ARRAY_REMOVE(info->functions.items, info->functions.count, 0);
	assert_host_use(*state, VF, "its PF " PF " has no link on the host", false);
}

static void test_vf_has_the_carrier_of_its_pf(void **state)
{
	vf_link(*state)->carrier = false;
	assert_false(device(*state, VF).no_carrier);
	pf_link(*state)->carrier = false;
	assert_true(device(*state, VF).no_carrier);
	assert_true(device(*state, PF).no_carrier);
	pf_link(*state)->flags = 0;
	assert_true(device(*state, VF).no_carrier);
	assert_false(device(*state, PF).no_carrier);
}

static void test_virtio_goes_by_its_function_and_usb_by_its_name(void **state)
{
	struct device_info found;

	TEXT_COPY(add_function(*state, "0000:81:00.0", "virtio-pci", "")->link_parent, "virtio2");
	add_link(*state, 7, "eth0", "virtio2");
	add_link(*state, 8, "enx0", "2-1:1.0");

	found = device(*state, "0000:81:00.0");
	assert_string_equal(found.hardware.name, "eth0");
	assert_string_equal(found.parent, "virtio2");
	found = device(*state, "enx0");
	assert_string_equal(found.hardware.pci, "");
	assert_true(found.hardware.numa_node == -1);
	assert_int_equal(((struct scene *)*state)->scan.count, 4);
}

static void test_loopback_twins_and_what_vanished_are_left_out(void **state)
{
	struct scene *scene = *state;

	add_link(scene, 1, "lo", "")->type = ARPHRD_LOOPBACK;
	add_link(scene, 5, "orphan", "0000:41:10.2");
	add_link(scene, 6, "twin", "");
	add_link(scene, 7, "twin", "");
	add_link(scene, 8, VF, "");
	assert_int_equal(device(scene, VF).ifindex, VF_IFINDEX);
	assert_int_equal(scene->scan.count, 2);
}

static void test_thousands_of_vfs_each_get_their_link(void **state)
{
	struct scene *scene = *state;

	for (int i = 0; i < 4094; i++) {
		char address[PCI_ADDRESS_SIZE], name[LINK_NAME_SIZE];

		TEXT_FORMAT(address, "0000:%02x:%02x.%d", 0x42 + i / 256, i / 8 % 32, i % 8);
		TEXT_FORMAT(name, "v%d", i);
		add_function(scene, address, "igbvf", PF);
		add_link(scene, 10000 - i, name, address);
	}
	join(scene);
	assert_int_equal(scene->scan.count, 4096);
	for (int i = 0; i < 4094; i++)
		assert_int_equal(scene->scan.items[i + 2].ifindex, 10000 - i);
}

static void test_nothing_makes_an_empty_scan(void **state)
{
	struct scene *scene = *state;

	scan_input_clear(&scene->info);
	join(scene);
	assert_int_equal(scene->scan.count, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_idle_vf_is_free_and_knows_its_pf),
		TEST(test_vf_on_vfio_has_its_pfs_link_type_and_carrier),
		TEST(test_vf_in_a_pod_stays_listed),
		TEST(test_address_means_use_and_default_route_refusal),
		TEST(test_port_and_master_are_both_refused),
		TEST(test_vf_of_a_bonded_pf_is_free),
		TEST(test_link_under_another_is_refused),
		TEST(test_switchdev_refuses_the_pf_and_its_vfs),
		TEST(test_representors_are_no_devices_and_mean_switchdev),
		TEST(test_function_with_several_links_is_refused),
		TEST(test_partition_does_not_stand_for_its_pf),
		TEST(test_immovable_link_is_refused),
		TEST(test_vf_is_refused_without_its_pfs_link),
		TEST(test_vf_has_the_carrier_of_its_pf),
		TEST(test_virtio_goes_by_its_function_and_usb_by_its_name),
		TEST(test_loopback_twins_and_what_vanished_are_left_out),
		TEST(test_thousands_of_vfs_each_get_their_link),
		TEST(test_nothing_makes_an_empty_scan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
