/* SPDX-License-Identifier: Apache-2.0 */
/* Restoring the attributes of a constructed IPoIB link, which keeps to its fabric's MTU and key. */
#include "link_reply.h"

#include "base/error.h"
#include "kernel/link/attributes.h"
#include "kernel/link/ethtool_netlink.h"
#include "kernel/netlink/message.h"

#define IFINDEX 5
#define KEY_AT 8

static struct {
	uint16_t type;
	uint32_t mtu, group_mtu, max_mtu;
	struct hwaddr broadcast;
	uint16_t key; /* 0: the kernel does not report it */
} link_state;
static struct attributes *baseline;
static struct error failure;

static int set_link(struct nlmsghdr *request)
{
	struct nlattr *mtu = nlmsg_find_attr(request, sizeof(struct ifinfomsg), IFLA_MTU);
	struct nlattr *address = nlmsg_find_attr(request, sizeof(struct ifinfomsg), IFLA_BROADCAST);

	if (mtu && nla_get_u32(mtu) > link_state.max_mtu)
		return -EINVAL;
	if (mtu)
		link_state.mtu = nla_get_u32(mtu) < link_state.group_mtu ? nla_get_u32(mtu)
									 : link_state.group_mtu;
	if (address)
		memcpy(link_state.broadcast.bytes, nla_data(address), link_state.broadcast.length);
	return 0;
}

int netlink_call(struct netlink *netlink, struct nl_msg *message,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	CLEANUP(netlink_message_free)
	struct nl_msg *answer = reply_new(IFINDEX, link_state.type, 0);
	struct nlattr *info, *data;

	(void)netlink;
	if (nlmsg_hdr(message)->nlmsg_type != RTM_GETLINK)
		return error_set(error, set_link(nlmsg_hdr(message)), "refused");
	nla_put_u32(answer, IFLA_MTU, link_state.mtu);
	nla_put(answer, IFLA_BROADCAST, link_state.broadcast.length, link_state.broadcast.bytes);
	if (link_state.key) {
		info = nla_nest_start(answer, IFLA_LINKINFO);
		nla_put_string(answer, IFLA_INFO_KIND, "ipoib");
		data = nla_nest_start(answer, IFLA_INFO_DATA);
		nla_put_u16(answer, IFLA_IPOIB_PKEY, link_state.key);
		nla_nest_end(answer, data);
		nla_nest_end(answer, info);
	}
	return reply(nlmsg_hdr(answer), userdata);
}

bool netlink_was_interrupted(const struct netlink *netlink)
{
	(void)netlink;
	return false;
}

/* The link has nothing for ethtool. */
int ethtool_open(struct netlink *route, int ifindex, struct ethtool *ethtool, struct error *error)
{
	(void)error;
	*ethtool = (struct ethtool){ .route = route, .ifindex = ifindex };
	return 0;
}

void ethtool_close(struct ethtool *ethtool)
{
	(void)ethtool;
}

struct nl_msg *ethtool_request(const struct ethtool *ethtool, uint8_t command)
{
	(void)ethtool, (void)command;
	return NULL;
}

int ethtool_send(const struct ethtool *ethtool, struct nl_msg *request,
		 int (*reply)(struct nlmsghdr *message, void *userdata), void *userdata,
		 struct error *error)
{
	(void)ethtool, (void)request, (void)reply, (void)userdata;
	return error_set(error, -EOPNOTSUPP, "none");
}

static int set_up(void **state)
{
	(void)state;
	link_state = (typeof(link_state)){
		.type = ARPHRD_INFINIBAND,
		.mtu = 4092,
		.group_mtu = 4092,
		.max_mtu = 4092,
		.broadcast = { 20,
			       { 0, 0xff, 0xff, 0xff, 0xff, 0x12, 0x40, 0x1b, 0xff,
				 0xff, [16] = 0xff, 0xff, 0xff, 0xff } },
	};
	return attributes_read(NULL, IFINDEX, &baseline, NULL);
}

static int tear_down(void **state)
{
	(void)state;
	attributes_free(&baseline);
	return 0;
}

static int verify(void)
{
	return attributes_verify(NULL, IFINDEX, baseline, &failure);
}

static void restore(void)
{
	assert_int_equal(attributes_restore(NULL, IFINDEX, baseline, &failure), 0);
	assert_int_equal(verify(), 0);
}

static void test_mtu_of_the_group_is_clean_and_that_of_a_workload_is_not(void **state)
{
	(void)state;
	link_state.group_mtu = 2044;
	link_state.mtu = 1500;
	assert_int_equal(verify(), -EUCLEAN);
	restore();
	assert_int_equal(link_state.mtu, 2044);

	link_state.mtu = 1020;
	restore();
	assert_int_equal(link_state.mtu, 2044);

	link_state.type = ARPHRD_ETHER;
	assert_int_equal(verify(), -EUCLEAN);
}

static void test_link_that_has_left_connected_mode_is_not_clean(void **state)
{
	(void)state;
	link_state.mtu = 65520;
	attributes_free(&baseline);
	assert_int_equal(attributes_read(NULL, IFINDEX, &baseline, NULL), 0);
	link_state.mtu = 2044;
	assert_int_equal(attributes_restore(NULL, IFINDEX, baseline, &failure), -EINVAL);
	assert_int_equal(verify(), -EUCLEAN);
}

static void test_new_partition_key_stays_and_the_rest_of_the_address_is_restored(void **state)
{
	struct hwaddr right = link_state.broadcast;

	(void)state;
	right.bytes[KEY_AT] = 0x80;
	right.bytes[KEY_AT + 1] = 0x05;
	link_state.broadcast = right;
	link_state.broadcast.bytes[19] = 1;
	assert_int_equal(verify(), -EUCLEAN);
	restore();
	assert_true(hwaddr_equal(&link_state.broadcast, &right));

	/* Where the kernel says which key the port has, a workload's own does not stay either. */
	link_state.key = 0x8005;
	link_state.broadcast.bytes[KEY_AT + 1] = 0x06;
	assert_int_equal(verify(), -EUCLEAN);
	restore();
	assert_true(hwaddr_equal(&link_state.broadcast, &right));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_mtu_of_the_group_is_clean_and_that_of_a_workload_is_not),
		TEST(test_link_that_has_left_connected_mode_is_not_clean),
		TEST(test_new_partition_key_stays_and_the_rest_of_the_address_is_restored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
