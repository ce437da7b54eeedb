/* SPDX-License-Identifier: Apache-2.0 */
/* A share's way in and out, on real links and namespaces. Only the RDMA device is constructed. */
#include <fcntl.h>
#include <net/if.h>

#include "attach/lease_op.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "ipam/address_table.h"
#include "fresh_host.h"

static const struct paths paths = { "/run/vfplug", "/run/state", "/sys/fs/bpf/shares" };
static struct lease *leased;
static struct error failure;
static bool has_adapter;

int rdma_mode_read(enum rdma_mode *ret, struct error *error)
{
	(void)error;
	*ret = RDMA_SHARED;
	return 0;
}

/* As in the kernel, a port shows its link only to that link's namespace. */
int rdma_list(int netns_fd, struct rdma_devices *ret, struct error *error)
{
	static struct rdma_device port;

	(void)error;
	port = (struct rdma_device){ .name = "mlx5_0",
				     .port = 1,
				     .ifindex = netns_fd < 0 ? (int)if_nametoindex("hca0") : 0,
				     .nodes = { { "/dev/infiniband/uverbs0", 231, 192 } } };
	*ret = (struct rdma_devices){ &port, has_adapter };
	return 0;
}

void rdma_devices_clear(struct rdma_devices *devices)
{
	(void)devices;
}

int rdma_move(int netns_fd, uint32_t index, int target_netns_fd, struct error *error)
{
	(void)netns_fd, (void)index, (void)target_netns_fd;
	return error_set(error, -EPERM, "a shared HCA must not move");
}

int rdma_rename(int netns_fd, uint32_t index, const char *name, struct error *error)
{
	(void)netns_fd, (void)index, (void)name;
	return error_set(error, -EPERM, "a shared HCA must keep its name");
}

int verbs_probe(int netns_fd, const struct rdma_device *device, int ifindex, struct verbs_port *ret,
		struct error *error)
{
	(void)netns_fd, (void)device, (void)ifindex, (void)error;
	*ret = (struct verbs_port){ .state = VERBS_ACTIVE };
	return 0;
}

void verbs_port_clear(struct verbs_port *port)
{
	*port = (struct verbs_port){ 0 };
}

/* As the core runs a job: on a copy that has been through the stored form. */
static int run(int (*work)(struct lease_op *op, struct error *error))
{
	CLEANUP(lease_op_free) struct lease_op *op = malloc(sizeof(*op));
	static struct address_table addresses = { .lock = PTHREAD_MUTEX_INITIALIZER };
	int r;

	assert_non_null(op);
	*op = LEASE_OP_NONE;
	op->addresses = &addresses;
	op->paths = &paths;
	op->netns_fd = open("/run/netns/pod", O_RDONLY | O_CLOEXEC);
	op->deadline_usec = clock_now_usec() + 60 * USEC_PER_SEC;
	assert_int_equal(lease_copy(leased, &op->lease), 0);
	r = work(op, &failure);
	lease_free(&leased);
	leased = TAKE_PTR(op->lease);
	return r;
}

static int set_up(void **state)
{
	assert_int_equal(fresh_host(state), 0);
	shell("ip netns add pod && ip link add hca0 up type veth peer name wire && ip link set wire up");
	has_adapter = true;
	leased = malloc(sizeof(*leased));
	assert_non_null(leased);
	*leased = (struct lease){
		.token = "0123456789abcdef",
		.boot_id = "boot",
		.owner = { .source = "control",
			   .id = strdup("pod"),
			   .namespace = strdup("ml"),
			   .name = strdup("pod"),
			   .liveness_path = strdup("/run/netns/pod"),
			   .netns_cookie = 1,
			   .interface_count = 1 },
		.kind = LEASE_HCA,
		.hardware = { .id = "hca0:3", .name = "hca0" },
		.pool = strdup("hca"),
		.policy = strdup("hca"),
		.settings = { .name = "net1", .network = strdup("hca") },
		.rdma = { .device.name = "mlx5_0", .needs_active_port = true },
	};
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	lease_free(&leased);
	return 0;
}

static void assert_released(void)
{
	assert_int_equal(run(lease_op_release), 0);
	shell("test -z \"$(ls %s/leases)\" && ! ip -n pod link | grep -q net1", paths.runtime_dir);
}

static void test_infiniband_share_has_its_node_and_no_link(void **state)
{
	(void)state;
	assert_int_equal(run(lease_op_attach), 0);
	assert_int_equal(leased->phase, LEASE_ATTACHED);
	assert_string_equal(leased->rdma.device.nodes[RDMA_NODE_UVERBS].path,
			    "/dev/infiniband/uverbs0");
	assert_string_equal(leased->rdma.port.state, VERBS_ACTIVE);
	shell("test -s %s/leases/hca0:3@1.json && ! ip -n pod link | grep -q net1",
	      paths.runtime_dir);
	assert_int_equal(run(lease_op_check), 0);
	assert_released();
	shell("ip link show hca0 up | grep -q hca0");
}

static void test_infiniband_share_is_lost_with_its_hca_and_still_released(void **state)
{
	(void)state;
	assert_int_equal(run(lease_op_attach), 0);
	has_adapter = false;
	assert_int_equal(run(lease_op_check), -ENXIO);
	assert_string_equal(failure.message, "its RDMA device mlx5_0 is not on the host");
	has_adapter = true;
	assert_int_equal(run(lease_op_check), 0);
	shell("ip link delete hca0");
	assert_int_equal(run(lease_op_check), -ENODEV);
	assert_string_equal(failure.message, "its HCA has disappeared");
	assert_released();
}

static void test_macvlan_is_made_again_when_its_hca_is_back(void **state)
{
	(void)state;
	leased->kind = LEASE_MACVLAN;
	assert_int_equal(run(lease_op_attach), 0);
	shell("ip link delete hca0");
	assert_int_equal(run(lease_op_check), -ENODEV);
	has_adapter = false;
	shell("ip link add hca0 up type veth peer name wire");
	assert_int_equal(run(lease_op_check), -ENODEV);
	has_adapter = true;
	assert_int_equal(run(lease_op_check), 0);
	shell("ip -n pod link show net1 up | grep -q %s", hwaddr_text(&leased->pod_mac).text);
	assert_released();
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_infiniband_share_has_its_node_and_no_link),
		TEST(test_infiniband_share_is_lost_with_its_hca_and_still_released),
		TEST(test_macvlan_is_made_again_when_its_hca_is_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
