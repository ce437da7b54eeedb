/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include <net/if_arp.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/limits.h"
#include "core/rdma_libraries.h"
#include "core/workload.h"
#include "model/oci.h"

#define LEASES_MAX 8
#define QUIET "UCX_WARN_UNUSED_ENV_VARS=n\n"

static struct pod {
	char directory[32];
	struct workload workload;
	struct attachment *list[LEASES_MAX];
	struct attachment attachments[LEASES_MAX];
	struct lease leases[LEASES_MAX];
	struct labels environment;
	struct buffer text;
} pod;

static int set_up(void **state)
{
	(void)state;
	pod = (struct pod){ "/tmp/vfplug-libraries-XXXXXX",
			    .workload = { .attachments = pod.list, .phase = WORKLOAD_READY } };
	return mkdtemp(pod.directory) ? 0 : -1;
}

static int tear_down(void **state)
{
	(void)state;
	for (size_t i = 0; i < LEASES_MAX; i++)
		addressing_clear(&pod.leases[i].assigned);
	labels_clear(&pod.environment);
	buffer_clear(&pod.text);
	return directory_remove(pod.directory);
}

static void add_address(struct lease *lease, const char *text)
{
	struct address address = { 0 };

	assert_int_equal(prefix_parse(text, &address.prefix), 0);
	assert_int_equal(
		ARRAY_APPEND(lease->assigned.addresses, lease->assigned.address_count, address), 0);
}

static struct lease *add(enum lease_kind kind, const char *device, const char *address)
{
	const size_t index = pod.workload.attachment_count++;
	struct lease *lease = &pod.leases[index];

	*lease = (struct lease){ .kind = kind, .hardware.link_type = ARPHRD_ETHER };
	TEXT_COPY(lease->rdma.device.name, device);
	if (address)
		add_address(lease, address);
	pod.attachments[index].lease = lease;
	pod.list[index] = &pod.attachments[index];
	return lease;
}

static const char *variable(const char *name)
{
	labels_clear(&pod.environment);
	assert_int_equal(rdma_libraries_variables(&pod.workload, &pod.environment), 0);
	return labels_get(&pod.environment, name) ?: "";
}

static const char *file(const char *name)
{
	char path[64];

	assert_int_equal(rdma_libraries_write(&pod.workload, pod.directory, NULL), 0);
	TEXT_FORMAT(path, "%s/%s", pod.directory, name);
	buffer_clear(&pod.text);
	return file_read(path, 4096, &pod.text) < 0 ? "none" : buffer_text(&pod.text);
}

static size_t unsure(void)
{
	CLEANUP(json_free) struct json *status = json_new_object();

	rdma_libraries_to_json(&pod.workload, status);
	return json_length(json_get(status, "unsure_of_gid"));
}

static void test_a_share_is_told_its_address_once_it_has_one(void **state)
{
	struct lease *share = add(LEASE_MACVLAN, "mlx5_0", NULL);

	(void)state;
	add(LEASE_LINK, "", "203.0.113.1/24");
	assert_string_equal(variable("NCCL_CONF_FILE"), "/run/vfplug/nccl.conf");
	assert_string_equal(variable("UCX_CONFIG_DIR"), "/run/vfplug");
	assert_string_equal(file("nccl.conf"), "none");
	assert_int_equal(unsure(), 2);

	add_address(share, "fe80::1/64");
	add_address(share, "2001:db8::7/64");
	assert_string_equal(file("nccl.conf"),
			    "NCCL_IB_ADDR_FAMILY=AF_INET6\nNCCL_IB_ADDR_RANGE=2001:db8::7/128\n");
	add_address(share, "192.0.2.7/24");
	add(LEASE_MACVLAN, "mlx5_0", "192.0.2.8/24");
	assert_string_equal(file("nccl.conf"),
			    "NCCL_IB_ADDR_FAMILY=AF_INET\nNCCL_IB_ADDR_RANGE=192.0.2.7/32\n");
	assert_string_equal(file("ucx.conf"), QUIET "UCX_IB_ROCE_SUBNETS=192.0.2.7/32\n");
	assert_int_equal(unsure(), 0);

	pod.workload.attachment_count = 0;
	assert_string_equal(file("nccl.conf"), "none");
	assert_string_equal(file("ucx.conf"), "none");
}

static void test_no_filter_leaves_out_one_of_the_ports(void **state)
{
	(void)state;
	add(LEASE_IPVLAN, "mlx5_0", "192.0.2.7/24");
	add(LEASE_LINK, "mlx5_4", "198.51.100.7/24");
	add(LEASE_HCA, "mlx5_8", NULL)->hardware.link_type = ARPHRD_INFINIBAND;
	assert_string_equal(variable("NCCL_CONF_FILE"), "");
	assert_string_equal(file("nccl.conf"), "none");
	assert_string_equal(file("ucx.conf"),
			    QUIET "UCX_IB_ROCE_SUBNETS=192.0.2.7/32,198.51.100.7/32\n");
	assert_int_equal(unsure(), 1);

	add(LEASE_LINK, "mlx5_5", NULL);
	assert_string_equal(file("ucx.conf"), QUIET "UCX_IB_ROCE_SUBNETS=all\n");
	assert_int_equal(unsure(), 2);
}

static void test_a_list_that_ucx_would_cut_is_not_written(void **state)
{
	(void)state;
	for (char name[] = "a"; name[0] < 'e'; name[0]++)
		add(LEASE_MACVLAN, name, "2001:db8:1111:2222:3333:4444:5555:6666/64");
	assert_contains(file("ucx.conf"), "6666/128\n");
	add(LEASE_MACVLAN, "e", "192.0.2.7/24");
	assert_string_equal(file("ucx.conf"), QUIET "UCX_IB_ROCE_SUBNETS=all\n");
}

static void test_a_vf_gets_only_its_traffic_class_even_if_that_is_zero(void **state)
{
	struct lease *vf = add(LEASE_LINK, "mlx5_4", "192.0.2.7/24");

	(void)state;
	assert_string_equal(variable("NCCL_IB_TC"), "");
	vf->settings.has_traffic_class = true;
	assert_string_equal(variable("NCCL_IB_TC"), "0");
	assert_string_equal(variable("UCX_IB_TRAFFIC_CLASS"), "0");
	assert_int_equal(pod.environment.count, 2);
	assert_string_equal(file("ucx.conf"), "none");
	assert_int_equal(unsure(), 0);
}

static void test_a_container_with_its_own_index_gets_no_filter_for_ucx(void **state)
{
	(void)state;
	assert_true(oci_sets_variable("UCX_IB_GID_INDEX=3", "UCX_CONFIG_DIR"));
	assert_false(oci_sets_variable("UCX_IB_GID_INDEX=3", "NCCL_CONF_FILE"));
	assert_false(oci_sets_variable("UCX_TLS=rc", "UCX_CONFIG_DIR"));
}

static void test_the_largest_memlock_holds(void **state)
{
	(void)state;
	add(LEASE_LINK, "", NULL);
	assert_int_equal(limits_memlock(&pod.workload), 0);
	add(LEASE_LINK, "a", NULL)->rdma.limits.memlock_bytes = 8192;
	add(LEASE_LINK, "b", NULL)->rdma.limits.memlock_bytes = 4096;
	assert_int_equal(limits_memlock(&pod.workload), 8192);
	add(LEASE_VFIO, "", NULL);
	assert_int_equal(limits_memlock(&pod.workload), OCI_UNLIMITED);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_share_is_told_its_address_once_it_has_one),
		TEST(test_no_filter_leaves_out_one_of_the_ports),
		TEST(test_a_list_that_ucx_would_cut_is_not_written),
		TEST(test_a_vf_gets_only_its_traffic_class_even_if_that_is_zero),
		TEST(test_a_container_with_its_own_index_gets_no_filter_for_ucx),
		TEST(test_the_largest_memlock_holds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
