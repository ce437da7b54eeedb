/* SPDX-License-Identifier: Apache-2.0 */
#include "../unit/unit.h"

#include <fcntl.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"
#include "kernel/pci/vf.h"

static struct netlink *host;
static struct netlink *pod;
static int pod_fd;
static struct link found;
static struct error error;

static const struct link *find(struct netlink *netlink, const char *name)
{
	link_clear(&found);
	assert_int_equal(link_get_by_name(netlink, name, &found, &error), 0);
	return &found;
}

static int set_up(void **state)
{
	(void)state;
	assert_non_null(getenv("VFPLUG_SANDBOX"));
	shell("ip netns add pod && ip link add eth1 type veth peer name eth2");
	pod_fd = open("/run/netns/pod", O_RDONLY | O_CLOEXEC);
	assert_int_equal(netlink_open(-1, NETLINK_ROUTE, &host), 0);
	return netlink_open(pod_fd, NETLINK_ROUTE, &pod);
}

static int tear_down(void **state)
{
	(void)state;
	link_clear(&found);
	netlink_free(&host);
	netlink_free(&pod);
	fd_close(&pod_fd);
	shell("ip link del eth2 && ip netns del pod");
	return 0;
}

static void test_changes_read_back(void **state)
{
	const struct hwaddr mac = { 6, { 2, 0, 0, 0, 0, 1 } };
	const int ifindex = find(host, "eth1")->ifindex;

	(void)state;
	assert_int_equal(link_rename(host, ifindex, "c", &error), 0);
	assert_int_equal(link_set_mtu(host, ifindex, 9000, &error), 0);
	assert_int_equal(link_set_mac(host, ifindex, &mac, &error), 0);
	assert_int_equal(link_set_up(host, ifindex, true, &error), 0);
	assert_int_equal(find(host, "c")->mtu, 9000);
	assert_true(hwaddr_equal(&found.mac, &mac));
	assert_string_equal(found.kind, "veth");
	assert_true(found.flags & IFF_UP);
	assert_false(found.carrier);
	shell("ip link set eth2 up");
	assert_true(find(host, "c")->carrier);
	assert_int_equal(link_set_up(host, ifindex, false, &error), 0);
	assert_false(find(host, "c")->flags & IFF_UP);
}

static void test_refusal_has_the_errno_and_the_extended_ack(void **state)
{
	(void)state;
	assert_int_equal(link_set_mtu(host, find(host, "eth1")->ifindex, 1, &error), -EINVAL);
	assert_contains(error.message, "cannot set the MTU to 1: Invalid argument (");
	assert_contains(error.message, "minimum");
}

static void test_missing_link_is_no_device(void **state)
{
	struct link link;

	(void)state;
	assert_int_equal(link_get(host, 99999, &link, &error), -ENODEV);
	assert_int_equal(link_get(host, 0, &link, &error), -ENODEV);
	assert_int_equal(link_get_by_name(pod, "eth1", &link, &error), -ENODEV);
	assert_int_equal(link_get_by_name(host, "", &link, &error), -ENODEV);
	assert_int_equal(link_set_up(host, 99999, true, &error), -ENODEV);
	assert_int_equal(link_move(host, 0, pod_fd, "eth1", &error), -ENODEV);
}

static void test_altname_finds_the_link_until_it_is_removed(void **state)
{
	static const char *const names[] = { "short", "an-altname-longer-than-a-name" };
	const int ifindex = find(host, "eth1")->ifindex;
	struct link link;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_int_equal(link_add_altname(host, ifindex, names[i], &error), 0);
		assert_true(strv_contains(&find(host, names[i])->altnames, names[i]));
		assert_int_equal(link_remove_altname(host, ifindex, names[i], &error), 0);
		assert_int_equal(link_get_by_name(host, names[i], &link, &error), -ENODEV);
	}
}

static void test_link_moves_out_and_back_under_new_names(void **state)
{
	CLEANUP(links_clear) struct links links = { 0 };

	(void)state;
	assert_int_equal(link_move(host, find(host, "eth1")->ifindex, pod_fd, "net1", &error), 0);
	assert_int_equal(link_list_peer(host, find(host, "eth2")->lower_nsid, &links, &error), 0);
	assert_int_equal(links.count, 2);
	assert_true(!strcmp(links.items[0].name, "net1") || !strcmp(links.items[1].name, "net1"));
	assert_int_equal(link_move(pod, find(pod, "net1")->ifindex, -1, "back", &error), 0);
	assert_int_equal(find(host, "back")->lower_nsid, -1);
}

static void test_unknown_peer_namespace_is_an_error(void **state)
{
	struct links links;

	(void)state;
	assert_int_equal(link_list_peer(host, 4242, &links, &error), -EINVAL);
}

static void test_link_larger_than_the_first_buffer_is_read_whole(void **state)
{
	CLEANUP(links_clear) struct links links = { 0 };

	(void)state;
	shell("seq -f 'link property add dev eth1 altname %%0120g' 400 | ip -batch -");
	assert_int_equal(find(host, "eth1")->altnames.count, 400);
	assert_int_equal(link_list(host, &links, &error), 0);
	assert_int_equal(links.count, 3);
}

static int refuse(struct nlmsghdr *message, void *userdata)
{
	(void)message;
	(void)userdata;
	return -EDOM;
}

static int add_link_once(struct nlmsghdr *message, void *userdata)
{
	bool *added = userdata;

	(void)message;
	if (!*added)
		shell("ip link add link eth2 type macvlan");
	*added = true;
	return 0;
}

static void test_socket_is_usable_after_a_refused_or_interrupted_dump(void **state)
{
	CLEANUP(netlink_message_free) struct nl_msg *dump = link_query(NLM_F_DUMP, 0, 0);
	CLEANUP(links_clear) struct links links = { 0 };
	bool added = false;

	(void)state;
	shell("seq -f 'link add m%%g link eth2 type macvlan' 150 | ip -batch -");
	assert_int_equal(netlink_call(host, dump, refuse, NULL, &error), -EDOM);
	assert_int_equal(netlink_call(host, dump, add_link_once, &added, &error), 0);
	assert_true(netlink_was_interrupted(host));
	assert_int_equal(link_list(host, &links, &error), 0);
	assert_false(links.interrupted);
	assert_int_equal(links.count, 154);
}

static void test_link_that_an_interrupted_list_lacks_is_asked_for(void **state)
{
	CLEANUP(links_clear) struct links links = { .interrupted = true };

	(void)state;
	for (int i = 0; i < 2; i++)
		assert_int_equal(links_confirm(host, find(host, "eth1")->ifindex, &links, &error),
				 0);
	assert_int_equal(links_confirm(host, 424242, &links, &error), 0);
	assert_int_equal(links.count, 1);
	assert_string_equal(links.items[0].name, "eth1");
}

static void test_link_without_vfs_has_no_vf(void **state)
{
	const struct vf vf = { .host = host, .pf_ifindex = find(host, "eth1")->ifindex };
	struct vf_state unused;

	(void)state;
	assert_int_equal(vf_read(&vf, &unused, &error), -ENODEV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_changes_read_back, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_refusal_has_the_errno_and_the_extended_ack,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_missing_link_is_no_device, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_altname_finds_the_link_until_it_is_removed,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_link_moves_out_and_back_under_new_names,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_unknown_peer_namespace_is_an_error, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			test_link_larger_than_the_first_buffer_is_read_whole, set_up, tear_down),
		cmocka_unit_test_setup_teardown(
			test_socket_is_usable_after_a_refused_or_interrupted_dump, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(
			test_link_that_an_interrupted_list_lacks_is_asked_for, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_link_without_vfs_has_no_vf, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
