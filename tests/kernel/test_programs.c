/* SPDX-License-Identifier: Apache-2.0 */
#include "bpf_rig.h"

#include <linux/if_link.h>
#include <linux/netlink.h>
#include <linux/pkt_cls.h>
#include <bpf/libbpf.h>

#include "base/json.h"
#include "kernel/bpf/programs.h"
#include "kernel/netlink/netlink.h"

#define TCX_INGRESS_TYPE 46
#define TCX_EGRESS_TYPE 47

static int load_xdp(void)
{
	return rig_load(BPF_PROG_TYPE_XDP, "workload", XDP_PASS);
}

static int load_tc(const char *name)
{
	return rig_load(BPF_PROG_TYPE_SCHED_CLS, name, TC_ACT_UNSPEC);
}

struct xdp_link {
	int program_fd;
	uint32_t mode;
};

static int link_xdp_inside(void *userdata)
{
	const struct xdp_link *request = userdata;
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = request->mode);

	return bpf_link_create(request->program_fd, DEV_INDEX, BPF_XDP, &options);
}

static int link_xdp(int netns_fd, int program_fd, uint32_t mode)
{
	const int fd = netns_run(netns_fd, link_xdp_inside, &(struct xdp_link){ program_fd, mode });

	assert_true(fd >= 0);
	return fd;
}

static struct netlink *open_netlink(int netns_fd)
{
	struct netlink *netlink = NULL;

	assert_int_equal(netlink_open(netns_fd, NETLINK_ROUTE, &netlink), 0);
	return netlink;
}

static int verify(struct rig *rig, int netns_fd, const struct programs *keep)
{
	CLEANUP(netlink_free) struct netlink *netlink = open_netlink(netns_fd);

	return programs_verify(netlink, DEV_INDEX, BPF_DIR, ID, keep, &rig->error);
}

static int remove_others(struct rig *rig, int netns_fd, const struct programs *keep)
{
	CLEANUP(netlink_free) struct netlink *netlink = open_netlink(netns_fd);

	return programs_remove_others(netlink, DEV_INDEX, BPF_DIR, ID, keep, &rig->error);
}

static void assert_found_and_removed(struct rig *rig, int netns_fd, const struct programs *keep,
				     const char *what)
{
	const size_t descriptors = rig_descriptor_count();

	assert_int_equal(verify(rig, netns_fd, keep), -EUCLEAN);
	assert_contains(rig->error.message, what);
	for (int i = 0; i < 2; i++)
		if (remove_others(rig, netns_fd, keep) < 0)
			fail_msg("%s", rig->error.message);
	assert_int_equal(verify(rig, netns_fd, keep), 0);
	assert_int_equal(rig_descriptor_count(), descriptors);
}

static void test_xdp_goes_in_each_mode_however_it_was_attached(void **state)
{
	const uint32_t modes[] = { XDP_FLAGS_SKB_MODE, XDP_FLAGS_DRV_MODE };
	const char *const names[] = { "generic XDP", "native XDP" };
	CLEANUP(fd_close) int program = load_xdp();

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		CLEANUP(fd_close) int link_fd = -1;

		assert_int_equal(bpf_xdp_attach(DEV_INDEX, program, modes[i], NULL), 0);
		assert_found_and_removed(*state, HOST, NULL, names[i]);

		link_fd = link_xdp(HOST, program, modes[i]);
		assert_found_and_removed(*state, HOST, NULL, names[i]);

		fd_close(&link_fd);
		link_fd = link_xdp(HOST, program, modes[i]);
		assert_int_equal(bpf_obj_pin(link_fd, i ? BPF_DIR "/one" : BPF_DIR "/two"), 0);
		fd_close(&link_fd);
		assert_found_and_removed(*state, HOST, NULL, names[i]);
		shell("! ip link show vf0 | grep -q xdp");
	}
}

static void test_an_xdp_link_on_the_same_ifindex_elsewhere_stays(void **state)
{
	CLEANUP(fd_close) int program = load_xdp(), other = load_xdp(), twin = -1, link_fd = -1;
	struct rig *rig = *state;

	shell("ip -n pod link add twin index %d type veth", DEV_INDEX);
	twin = link_xdp(rig->pod_fd, other, XDP_FLAGS_SKB_MODE);
	link_fd = link_xdp(HOST, program, XDP_FLAGS_SKB_MODE);
	assert_found_and_removed(rig, HOST, NULL, "XDP");

	assert_int_equal(bpf_xdp_attach(DEV_INDEX, other, XDP_FLAGS_SKB_MODE, NULL), 0);
	assert_found_and_removed(rig, HOST, NULL, "XDP");
	assert_true(twin >= 0 && link_fd >= 0);
	shell("ip -n pod link show twin | grep -q xdp");
}

static void test_xdp_links_that_look_alike_are_both_left_alone(void **state)
{
	CLEANUP(fd_close) int program = load_xdp(), twin = -1, link_fd = -1;
	struct rig *rig = *state;

	shell("ip -n pod link add twin index %d type veth", DEV_INDEX);
	twin = link_xdp(rig->pod_fd, program, XDP_FLAGS_SKB_MODE);
	link_fd = link_xdp(HOST, program, XDP_FLAGS_SKB_MODE);
	assert_int_equal(remove_others(rig, HOST, NULL), -ENOTUNIQ);
	assert_true(twin >= 0 && link_fd >= 0);
	assert_int_equal(verify(rig, rig->pod_fd, NULL), -EUCLEAN);

	fd_close(&twin);
	assert_found_and_removed(rig, HOST, NULL, "XDP");
}

static void test_tcx_goes_inside_a_pod_but_our_counters_stay(void **state)
{
	CLEANUP(fd_close) int plain = load_tc("workload"), namesake = load_tc("vfplug_receive");
	CLEANUP(fd_close) int held = -1, pinned = -1;
	struct rig *rig = *state;
	uint32_t own_link_id;

	rig_need_tcx();
	assert_int_equal(counters_attach(REQUEST(ID, HOST, DEV_INDEX), &rig->error), 0);
	assert_int_equal(verify(rig, HOST, NULL), 0);
	own_link_id = rig_chain(DEV_INDEX, TC_SIDE_INGRESS).link_ids[0];

	assert_int_equal(bpf_prog_attach(plain, DEV_INDEX, TCX_INGRESS_TYPE, 0), 0);
	assert_int_equal(bpf_prog_attach(plain, DEV_INDEX, TCX_EGRESS_TYPE, 0), 0);
	held = tcx_link_first(DEV_INDEX, TC_SIDE_INGRESS, namesake);
	pinned = tcx_link_first(DEV_INDEX, TC_SIDE_EGRESS, namesake);
	assert_true(held >= 0);
	assert_int_equal(bpf_obj_pin(pinned, BPF_DIR "/workload"), 0);
	fd_close(&pinned);

	shell("ip link set vf0 netns pod && ip link add twin index %d type veth", DEV_INDEX);
	assert_int_equal(bpf_prog_attach(plain, DEV_INDEX, TCX_INGRESS_TYPE, 0), 0);
	assert_found_and_removed(rig, rig->pod_fd, NULL, "tcx ingress");
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_INGRESS).count, 1);

	shell("ip link del twin && ip -n pod link set vf0 netns %d", getpid());
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_INGRESS).count, 1);
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_EGRESS).count, 1);
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_INGRESS).link_ids[0], own_link_id);
}

static void test_a_stored_baseline_keeps_its_programs_in_their_places(void **state)
{
	CLEANUP(fd_close) int xdp = load_xdp(), tc = load_tc("operator");
	CLEANUP(netlink_free) struct netlink *netlink = open_netlink(HOST);
	CLEANUP(programs_free) struct programs *found = NULL, *keep = NULL;
	CLEANUP(json_free) struct json *object = json_new_object();
	struct rig *rig = *state;

	rig_need_tcx();
	assert_int_equal(bpf_xdp_attach(DEV_INDEX, xdp, XDP_FLAGS_SKB_MODE, NULL), 0);
	assert_int_equal(bpf_prog_attach(tc, DEV_INDEX, TCX_INGRESS_TYPE, 0), 0);
	assert_int_equal(programs_read(netlink, DEV_INDEX, BPF_DIR, ID, &found, &rig->error), 0);
	programs_to_json(found, object);
	assert_int_equal(programs_from_json(object, &keep), 0);

	assert_int_equal(bpf_prog_attach(tc, DEV_INDEX, TCX_EGRESS_TYPE, 0), 0);
	assert_found_and_removed(rig, HOST, keep, "tcx egress");
	assert_int_equal(rig_chain(DEV_INDEX, TC_SIDE_INGRESS).count, 1);
	shell("ip link show vf0 | grep -q xdp");
}

static void test_a_missing_link_is_an_error(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(verify(rig, rig->pod_fd, NULL), -ENODEV);
	assert_int_equal(remove_others(rig, rig->pod_fd, NULL), -ENODEV);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(test_xdp_goes_in_each_mode_however_it_was_attached),
		RIG_TEST(test_an_xdp_link_on_the_same_ifindex_elsewhere_stays),
		RIG_TEST(test_xdp_links_that_look_alike_are_both_left_alone),
		RIG_TEST(test_tcx_goes_inside_a_pod_but_our_counters_stay),
		RIG_TEST(test_a_stored_baseline_keeps_its_programs_in_their_places),
		RIG_TEST(test_a_missing_link_is_an_error),
	};

	return cmocka_run_group_tests(tests, rig_need_sandbox, NULL);
}
