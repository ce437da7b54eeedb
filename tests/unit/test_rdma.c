/* SPDX-License-Identifier: Apache-2.0 */
/* A constructed kernel stands in for the netlink module, and for sysfs. It has the cards that the
 * lab lacks. */
#include "unit.h"

#include <rdma/rdma_netlink.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/text.h"
#include "kernel/netlink/message.h"
#include "kernel/ns/netns.h"
#include "kernel/rdma/rdma.h"
#include "kernel/rdma/rdma_counters.h"
#include "kernel/rdma/rdma_message.h"
#include "kernel/rdma/rdma_sysfs.h"

#define POD 70
#define POD_SYSFS "/proc/self/fd/"

typedef int (*reply_function)(struct nlmsghdr *message, void *userdata);

enum {
	ROCE_VF,
	INFINIBAND,
	IWARP,
	CARD_COUNT
};

struct card {
	char name[RDMA_NAME_SIZE];
	const char *protocol;
	const char *pci;
	uint64_t guid;
	uint32_t ports;
	uint32_t ifindex;
	bool counts;
	bool gone; /* but still in the list */
	bool without_uverbs;
	bool immovable;
	int moved_from, moved_to;
};

struct netlink {
	int netns_fd;
};

static struct {
	struct card cards[CARD_COUNT];
	bool loaded, umad, exclusive;
	int sockets, umad_requests, thread_netns;
	char counters_from[32];
} kernel;
static struct error failure;

bool rdma_sysfs_is_loaded(const char *sysfs)
{
	(void)sysfs;
	return kernel.loaded;
}

bool rdma_sysfs_has_umad(const char *sysfs)
{
	(void)sysfs;
	return kernel.umad;
}

void rdma_sysfs_pci(const char *sysfs, const char *name, char ret[PCI_ADDRESS_SIZE])
{
	(void)sysfs;
	for (size_t i = 0; i < CARD_COUNT; i++)
		if (text_equal(kernel.cards[i].name, name))
			text_format(ret, PCI_ADDRESS_SIZE, "%s", kernel.cards[i].pci);
}

int rdma_sysfs_counters(const char *sysfs, const struct rdma_device *device,
			struct rdma_counters *counters)
{
	(void)device;
	(void)counters;
	TEXT_COPY(kernel.counters_from, sysfs);
	return 0;
}

int rdma_sysfs_open(int netns_fd)
{
	assert_int_equal(netns_fd, POD);
	return dup(STDERR_FILENO);
}

int netns_run(int netns_fd, int (*function)(void *userdata), void *userdata)
{
	kernel.thread_netns = netns_fd;
	return function(userdata);
}

int netlink_open(int netns_fd, int protocol, struct netlink **ret)
{
	assert_int_equal(protocol, NETLINK_RDMA);
	kernel.sockets++;
	*ret = malloc(sizeof(**ret));
	(*ret)->netns_fd = netns_fd;
	return 0;
}

void netlink_free(struct netlink **netlink)
{
	pointer_free(netlink);
}

int netlink_netns_fd(const struct netlink *netlink)
{
	return netlink->netns_fd;
}

static struct nl_msg *answer_new(void)
{
	return rdma_request(RDMA_NLDEV_CMD_GET, 0);
}

static int send_answer(struct nl_msg *answer, reply_function reply, void *userdata)
{
	const int r = reply ? reply(nlmsg_hdr(answer), userdata) : 0;

	nlmsg_free(answer);
	return r;
}

static struct nl_msg *describe_card(uint32_t index)
{
	const struct card *card = &kernel.cards[index];
	struct nl_msg *answer = answer_new();

	nla_put_u32(answer, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	nla_put_string(answer, RDMA_NLDEV_ATTR_DEV_NAME, card->name);
	nla_put_u32(answer, RDMA_NLDEV_ATTR_PORT_INDEX, card->ports);
	nla_put_u64(answer, RDMA_NLDEV_ATTR_NODE_GUID, card->guid);
	nla_put_string(answer, RDMA_NLDEV_ATTR_DEV_PROTOCOL, card->protocol);
	/* From a kernel that is newer than the headers. */
	nla_put_u8(answer, RDMA_NLDEV_ATTR_MAX + 5, 1);
	return answer;
}

static struct nl_msg *describe_port(const struct card *card, uint32_t port)
{
	struct nl_msg *answer = answer_new();

	nla_put_u32(answer, RDMA_NLDEV_ATTR_PORT_INDEX, port);
	if (card->ifindex)
		nla_put_u32(answer, RDMA_NLDEV_ATTR_NDEV_INDEX, card->ifindex);
	return answer;
}

static struct nl_msg *describe_node(const char *name, dev_t number)
{
	struct nl_msg *answer = answer_new();

	nla_put_u64(answer, RDMA_NLDEV_ATTR_CHARDEV, number);
	nla_put_string(answer, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	return answer;
}

static int answer_node(struct nlattr *const *asked, uint32_t index, reply_function reply,
		       void *userdata)
{
	const char *type = nla_data(asked[RDMA_NLDEV_ATTR_CHARDEV_TYPE]);
	const struct nlattr *port = asked[RDMA_NLDEV_ATTR_PORT_INDEX];
	char name[16];

	if (text_equal(type, "rdma_cm"))
		return send_answer(describe_node(type, makedev(10, 261)), reply, userdata);
	if (text_equal(type, "umad")) {
		const uint32_t number = index + nla_get_u32(port) - 1;

		kernel.umad_requests++;
		TEXT_FORMAT(name, "umad%u", number);
		return send_answer(describe_node(name, makedev(231, number)), reply, userdata);
	}
	assert_string_equal(type, "uverbs");
	if (port)
		return -EINVAL;
	if (kernel.cards[index].without_uverbs)
		return -ENOENT;
	TEXT_FORMAT(name, "uverbs%u", index);
	return send_answer(describe_node(name, makedev(231, 192 + index)), reply, userdata);
}

static struct nl_msg *describe_counters(void)
{
	const char *const names[] = {
		"rx_write_requests",
		"a_name_that_is_far_longer_than_any_which_a_driver_has_so_far_thought_of",
		"np_cnp_sent"
	};
	struct nl_msg *answer = answer_new();
	struct nlattr *list = nla_nest_start(answer, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct nlattr *entry = nla_nest_start(answer, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

		nla_put_string(answer, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, names[i]);
		nla_put_u64(answer, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, UINT64_MAX - i);
		nla_nest_end(answer, entry);
	}
	nla_nest_end(answer, list);
	return answer;
}

/* One object for each pid, and one for the kernel. */
static struct nl_msg *describe_objects(int list_type, int entry_type, uint32_t first, uint32_t last)
{
	struct nl_msg *answer = answer_new();
	struct nlattr *list = nla_nest_start(answer, list_type);

	for (uint32_t pid = first; pid <= last + 1; pid++) {
		struct nlattr *entry = nla_nest_start(answer, entry_type);

		if (pid <= last)
			nla_put_u32(answer, RDMA_NLDEV_ATTR_RES_PID, pid);
		else
			nla_put_string(answer, RDMA_NLDEV_ATTR_RES_KERN_NAME, "ib_core");
		/* A state that a later kernel may have, and a region without a size. */
		nla_put_u8(answer, RDMA_NLDEV_ATTR_RES_STATE, pid == 100 ? 6 : RDMA_QP_STATES);
		nla_put_u64(answer, RDMA_NLDEV_ATTR_RES_MRLEN,
			    pid == 101 ? 1ULL << 40 : UINT64_MAX);
		nla_nest_end(answer, entry);
	}
	nla_nest_end(answer, list);
	return answer;
}

static int change_card(struct nlattr *const *asked, struct card *card)
{
	card->moved_from = kernel.thread_netns;
	if (asked[RDMA_NLDEV_ATTR_DEV_NAME])
		TEXT_COPY(card->name, (const char *)nla_data(asked[RDMA_NLDEV_ATTR_DEV_NAME]));
	else if (card->immovable)
		return -EOPNOTSUPP;
	else
		card->moved_to = (int)nla_get_u32(asked[RDMA_NLDEV_NET_NS_FD]);
	return 0;
}

static int answer(struct nlmsghdr *request, reply_function reply, void *userdata)
{
	struct nlattr *asked[RDMA_NLDEV_ATTR_MAX];
	struct nl_msg *mode;
	struct card *card;
	uint32_t index = 0;
	int r = 0;

	assert_int_equal(nlmsg_parse(request, 0, asked, RDMA_NLDEV_ATTR_MAX - 1, NULL), 0);
	if (asked[RDMA_NLDEV_ATTR_DEV_INDEX])
		index = nla_get_u32(asked[RDMA_NLDEV_ATTR_DEV_INDEX]);
	card = &kernel.cards[index];
	if (asked[RDMA_NLDEV_ATTR_DEV_INDEX] && card->gone)
		return -EINVAL;

	switch (RDMA_NL_GET_OP(request->nlmsg_type)) {
	case RDMA_NLDEV_CMD_SYS_GET:
		mode = answer_new();
		nla_put_u8(mode, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, !kernel.exclusive);
		return send_answer(mode, reply, userdata);
	case RDMA_NLDEV_CMD_GET:
		for (uint32_t i = 0; r == 0 && i < CARD_COUNT; i++)
			r = send_answer(describe_card(i), reply, userdata);
		return r;
	case RDMA_NLDEV_CMD_PORT_GET:
		for (uint32_t port = 1; r == 0 && port <= card->ports; port++)
			r = send_answer(describe_port(card, port), reply, userdata);
		return r;
	case RDMA_NLDEV_CMD_GET_CHARDEV:
		return answer_node(asked, index, reply, userdata);
	case RDMA_NLDEV_CMD_STAT_GET:
		return card->counts ? send_answer(describe_counters(), reply, userdata) : -EINVAL;
	case RDMA_NLDEV_CMD_RES_QP_GET:
		for (uint32_t last = 101; r == 0 && last >= 100; last--)
			r = send_answer(describe_objects(RDMA_NLDEV_ATTR_RES_QP,
							 RDMA_NLDEV_ATTR_RES_QP_ENTRY, 100, last),
					reply, userdata);
		return r;
	case RDMA_NLDEV_CMD_RES_MR_GET:
		return send_answer(describe_objects(RDMA_NLDEV_ATTR_RES_MR,
						    RDMA_NLDEV_ATTR_RES_MR_ENTRY, 101, 102),
				   reply, userdata);
	default:
		return change_card(asked, card);
	}
}

bool netlink_was_interrupted(const struct netlink *netlink)
{
	(void)netlink;
	return false;
}

int netlink_call(struct netlink *netlink, struct nl_msg *message, reply_function reply,
		 void *userdata, struct error *error)
{
	const int r = answer(nlmsg_hdr(message), reply, userdata);

	(void)netlink;
	return r < 0 ? error_set(error, r, "%s", strerror(-r)) : 0;
}

static int set_up(void **state)
{
	(void)state;
	kernel = (typeof(kernel)){
		.cards = { [ROCE_VF] = { .name = "mlx5_2",
					 .protocol = "roce",
					 .pci = "0000:3b:00.2",
					 .ports = 1,
					 .ifindex = 9,
					 .counts = true },
			   [INFINIBAND] = { .name = "mlx4_0",
					    .protocol = "ib",
					    .pci = "0000:5e:00.0",
					    .guid = 0x0002c90300a1b2c3,
					    .ports = 2 },
			   [IWARP] = { .name = "irdma0",
				       .protocol = "iw",
				       .pci = "0000:86:00.0",
				       .guid = 1,
				       .ports = 1,
				       .ifindex = 4 } },
		.loaded = true,
		.umad = true,
	};
	return 0;
}

static struct rdma_devices list(int netns_fd)
{
	struct rdma_devices devices = { 0 };

	assert_int_equal(rdma_list(netns_fd, &devices, &failure), 0);
	return devices;
}

static enum rdma_mode mode(void)
{
	enum rdma_mode found = RDMA_ABSENT;

	assert_int_equal(rdma_mode_read(&found, &failure), 0);
	return found;
}

static void test_asking_does_not_load_rdma_support(void **state)
{
	(void)state;
	kernel.loaded = false;
	assert_int_equal(mode(), RDMA_ABSENT);
	assert_null(list(-1).items);
	assert_int_equal(kernel.sockets, 0);
}

static void test_mode_is_read(void **state)
{
	(void)state;
	assert_int_equal(mode(), RDMA_SHARED);
	kernel.exclusive = true;
	assert_int_equal(mode(), RDMA_EXCLUSIVE);
}

static void test_each_port_has_its_own_umad_and_shares_uverbs(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = list(-1);
	const struct rdma_device *second = &devices.items[2];

	(void)state;
	assert_int_equal(devices.count, 4);
	assert_string_equal(second->name, "mlx4_0");
	assert_int_equal(second->port, 2);
	assert_int_equal(second->port_count, 2);
	assert_int_equal(second->node_guid, 0x0002c90300a1b2c3);
	assert_string_equal(second->nodes[RDMA_NODE_UVERBS].path, "/dev/infiniband/uverbs1");
	assert_int_equal(second->nodes[RDMA_NODE_UVERBS].major, 231);
	assert_int_equal(second->nodes[RDMA_NODE_UVERBS].minor, 193);
	assert_string_equal(devices.items[1].nodes[RDMA_NODE_UMAD].path, "/dev/infiniband/umad1");
	assert_string_equal(second->nodes[RDMA_NODE_UMAD].path, "/dev/infiniband/umad2");
	assert_string_equal(second->nodes[RDMA_NODE_CM].path, "/dev/infiniband/rdma_cm");
	assert_int_equal(second->nodes[RDMA_NODE_CM].minor, 261);
}

static void test_device_with_uverbs_alone_is_usable(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = list(-1);
	const struct rdma_device *intel = rdma_of_link(&devices, 4, "");

	(void)state;
	assert_string_equal(intel->nodes[RDMA_NODE_UVERBS].path, "/dev/infiniband/uverbs2");
	assert_string_equal(intel->nodes[RDMA_NODE_UMAD].path, "");
}

static void test_umad_is_not_loaded_and_uverbs_may_be_missing(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };

	(void)state;
	kernel.umad = false;
	kernel.cards[ROCE_VF].without_uverbs = true;
	devices = list(-1);
	assert_int_equal(devices.count, 4);
	assert_string_equal(devices.items[0].nodes[RDMA_NODE_UVERBS].path, "");
	assert_int_equal(kernel.umad_requests, 0);
}

static void test_link_is_matched_by_ifindex_and_then_by_pci(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices host = list(-1);
	CLEANUP(rdma_devices_clear) struct rdma_devices pod = list(POD);

	(void)state;
	assert_string_equal(rdma_of_link(&host, 9, "0000:5e:00.0")->name, "mlx5_2");
	assert_ptr_equal(rdma_of_link(&host, 12, "0000:5e:00.0"), &host.items[1]);
	assert_null(rdma_of_link(&host, 12, "0000:5e:00.1"));
	assert_null(rdma_of_link(&pod, 0, ""));
	assert_null(rdma_of_link(&pod, 0, "0000:5e:00.0"));
}

static void test_port_is_recognised_after_a_rename_and_a_rebind(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices host = list(-1);
	CLEANUP(rdma_devices_clear) struct rdma_devices pod = list(POD);
	struct rdma_device known = host.items[2];

	(void)state;
	TEXT_COPY(known.name, "former");
	assert_ptr_equal(rdma_recognise(&pod, &known, 12), &pod.items[2]);
	known.index = 99;
	assert_ptr_equal(rdma_recognise(&host, &known, 12), &host.items[2]);
	assert_null(rdma_recognise(&pod, &known, 12));
	known = (struct rdma_device){
		.name = "mlx4_0", .index = 99, .port = 1, .pci = "0000:01:00.0"
	};
	assert_null(rdma_recognise(&host, &known, 0));
}

static void test_software_device_is_known_by_its_link_where_that_is(void **state)
{
	struct rdma_device items[] = { { .name = "rxe0", .index = 1, .port = 1 },
				       { .name = "rxe0", .index = 2, .port = 1, .ifindex = 7 } };
	struct rdma_device known = items[0];

	(void)state;
	assert_null(rdma_recognise(&(struct rdma_devices){ items, 1 }, &known, 7));
	assert_ptr_equal(rdma_recognise(&(struct rdma_devices){ items, 2 }, &known, 7), &items[1]);
	known.index = 0;
	assert_ptr_equal(rdma_recognise(&(struct rdma_devices){ items, 2 }, &known, 0), &items[0]);
}

static void test_name_that_a_workload_chose_is_made_plain(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };

	(void)state;
	TEXT_COPY(kernel.cards[ROCE_VF].name, "../a b\n\xff");
	devices = list(POD);
	assert_string_equal(devices.items[0].name, "..?a?b??");
}

static void test_device_that_goes_is_left_out(void **state)
{
	CLEANUP(rdma_devices_clear) struct rdma_devices devices = { 0 };
	const struct rdma_device gone = { .name = "mlx4_0", .index = INFINIBAND, .port = 1 };
	struct rdma_counters counters;
	struct rdma_users users;

	(void)state;
	kernel.cards[INFINIBAND].gone = true;
	devices = list(-1);
	assert_int_equal(devices.count, 2);
	assert_int_equal(rdma_move(-1, INFINIBAND, POD, &failure), -ENODEV);
	assert_int_equal(rdma_counters_read(-1, &gone, &counters, &failure), -ENODEV);
	assert_int_equal(rdma_users_read(-1, &gone, &users, &failure), -ENODEV);
	assert_contains(failure.message, "mlx4_0: it is not there");
}

static void test_move_and_rename_reach_the_device(void **state)
{
	struct card *card = &kernel.cards[IWARP];

	(void)state;
	assert_int_equal(rdma_move(-1, IWARP, POD, &failure), 0);
	assert_int_equal(card->moved_to, POD);
	assert_int_equal(rdma_move(POD, IWARP, -1, &failure), 0);
	assert_int_equal(card->moved_from, POD);
	assert_int_equal(rdma_rename(POD, IWARP, "other", &failure), 0);
	assert_string_equal(card->name, "other");
	card->immovable = true;
	assert_int_equal(rdma_move(POD, IWARP, -1, &failure), -EOPNOTSUPP);
	assert_contains(failure.message, "its driver cannot change namespace");
}

static void test_counters_are_read_by_name(void **state)
{
	CLEANUP(rdma_counters_clear) struct rdma_counters counters = { 0 };
	const struct rdma_device device = { .index = ROCE_VF, .port = 1 };

	(void)state;
	assert_int_equal(rdma_counters_read(-1, &device, &counters, &failure), 0);
	assert_int_equal(counters.count, 2);
	assert_string_equal(counters.items[1].name, "np_cnp_sent");
	assert_int_equal(counters.items[1].value, UINT64_MAX - 2);
}

static void test_standard_counters_come_from_the_sysfs_of_the_owner(void **state)
{
	CLEANUP(rdma_counters_clear) struct rdma_counters counters = { 0 };
	const struct rdma_device device = { .index = INFINIBAND, .port = 2 };

	(void)state;
	assert_int_equal(rdma_counters_read(POD, &device, &counters, &failure), 0);
	assert_string_equal(kernel.counters_from, "/sys");
	kernel.exclusive = true;
	assert_int_equal(rdma_counters_read(POD, &device, &counters, &failure), 0);
	assert_contains(kernel.counters_from, POD_SYSFS);
}

static void test_objects_are_summed_by_pid_over_all_parts(void **state)
{
	const struct rdma_user expected[] = {
		{ 100, 2, 0, { [6] = 2 }, 0 },
		{ 101, 1, 1, { 0 }, 1ULL << 40 },
		{ 0, 2, 1, { 0 }, 0 },
		{ 102, 0, 1, { 0 }, 0 },
	};
	CLEANUP(rdma_users_clear) struct rdma_users users = { 0 };

	(void)state;
	assert_int_equal(rdma_users_read(-1, &(struct rdma_device){ 0 }, &users, &failure), 0);
	assert_int_equal(users.count, ARRAY_SIZE(expected));
	assert_memory_equal(users.items, expected, sizeof(expected));
}

static void test_node_name_cannot_leave_its_directory(void **state)
{
	const char *const names[] = { "../sda", "", "uverbs0123456789" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CLEANUP(netlink_message_free) struct nl_msg *reply = describe_node(names[i], 1);
		struct device_node node;

		assert_int_equal(rdma_parse_node(nlmsg_hdr(reply), &node), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_asking_does_not_load_rdma_support, set_up),
		cmocka_unit_test_setup(test_mode_is_read, set_up),
		cmocka_unit_test_setup(test_each_port_has_its_own_umad_and_shares_uverbs, set_up),
		cmocka_unit_test_setup(test_device_with_uverbs_alone_is_usable, set_up),
		cmocka_unit_test_setup(test_umad_is_not_loaded_and_uverbs_may_be_missing, set_up),
		cmocka_unit_test_setup(test_link_is_matched_by_ifindex_and_then_by_pci, set_up),
		cmocka_unit_test_setup(test_port_is_recognised_after_a_rename_and_a_rebind, set_up),
		cmocka_unit_test(test_software_device_is_known_by_its_link_where_that_is),
		cmocka_unit_test_setup(test_name_that_a_workload_chose_is_made_plain, set_up),
		cmocka_unit_test_setup(test_device_that_goes_is_left_out, set_up),
		cmocka_unit_test_setup(test_move_and_rename_reach_the_device, set_up),
		cmocka_unit_test_setup(test_counters_are_read_by_name, set_up),
		cmocka_unit_test_setup(test_standard_counters_come_from_the_sysfs_of_the_owner,
				       set_up),
		cmocka_unit_test_setup(test_objects_are_summed_by_pid_over_all_parts, set_up),
		cmocka_unit_test_setup(test_node_name_cannot_leave_its_directory, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
