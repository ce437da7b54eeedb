/* SPDX-License-Identifier: Apache-2.0 */
#include "base/text.h"
#include "plan/select.h"
#include "test_config.h"

/* Each puts the keys under test at the start of line 2. */
#define SRIOV(keys) "pools: [{name: p, selectors: {pfNames: a},\n" keys "}]\n"
#define HOST(keys) "pools: [{name: p, mode: hostDevice, selectors: {ifNames: a},\n" keys "}]\n"
#define SHARED(keys) \
	"pools: [{name: p, mode: shared, rdmaHcaMax: 2, selectors: {ifNames: a},\n" keys "}]\n"
#define USE(keys) \
	"policies: [{name: q, match: {namespaces: ml}, interfaces: [{pool: p,\n" keys "}]}]\n"
#define VFIO SRIOV("deviceType: vfio-pci")
#define KUBELET "sources: {kubelet: true}\n"
#define NAMED(a, b) \
	"pools: [{selectors: {pfNames: a}, name: " a "}, {selectors: {pfNames: b},\nname: " b "}]\n"
#define TEN "abcdefghij"
#define GUID "02:00:00:00:00:00:00:01"

static void test_features_are_off_by_default(void **state)
{
	CONFIG config = load(SRIOV("") USE(""));
	const struct pool *pool = config->pools;

	(void)state;
	assert_null(config->kubelet_dir);
	assert_null(config->metrics_tls.cert_file);
	assert_false(config->metrics_exporter_names || config->metrics_packet_sizes);
	assert_string_equal(pool->resource_prefix, "vfplug.io");
	assert_int_equal(pool->bandwidth_unit_mbps, 1000);
	assert_int_equal(pool->device_type, DEVICE_TYPE_NETDEVICE);
	assert_int_equal(pool->rate_guarantee, RATE_BY_HARDWARE);
	assert_false(pool->is_rdma || pool->need_vhost_net || pool->require_request);
	assert_int_equal(first_interface(config)->numa, NUMA_PREFER);
}

static void test_pools_take_their_keys(void **state)
{
	CONFIG config = load(
		"pools:\n"
		"- {name: a, selectors: {pfNames: a}, deviceType: vfio-pci, needVhostNet: yes,\n"
		"   rateGuarantee: admission, bandwidthUnit: 100M, requireRequest: true}\n"
		"- {name: b, mode: shared, selectors: {ifNames: b}, rdmaHcaMax: 63,\n"
		"   rdmaLimits: {hca_handles: 4, hcaObjects: 2000, memlock: 1.5Gi}, resourcePrefix: rdma}\n"
		"sources: {kubelet: {dir: /k, resourcePrefix: example.com}}\n");
	const struct pool *a = &config->pools[0], *b = &config->pools[1];

	(void)state;
	assert_string_equal(config->kubelet_dir, "/k");
	assert_string_equal(a->resource_prefix, "example.com");
	assert_true(a->device_type == DEVICE_TYPE_VFIO && a->rate_guarantee == RATE_BY_ADMISSION);
	assert_true(a->need_vhost_net && a->require_request && a->bandwidth_unit_mbps == 100);
	assert_string_equal(b->resource_prefix, "rdma");
	assert_string_equal(pool_mode_name(b->mode), "shared");
	assert_true(b->is_rdma && b->rdma_hca_max == 63);
	assert_true(b->rdma_limits.hca_handles == 4 && b->rdma_limits.hca_objects == 2000);
	assert_int_equal(b->rdma_limits.memlock_bytes, 1536 << 20);
}

static void test_kubelet_is_a_boolean_or_a_map(void **state)
{
	CONFIG on = load(KUBELET);
	CONFIG empty = load("sources: {kubelet: {}}");
	CONFIG off = load("sources: {kubelet: false}");

	(void)state;
	assert_string_equal(on->kubelet_dir, "/var/lib/kubelet");
	assert_string_equal(empty->kubelet_dir, "/var/lib/kubelet");
	assert_null(off->kubelet_dir);
	assert_string_equal(off->resource_prefix, "vfplug.io");
}

static void test_metrics_take_their_keys(void **state)
{
	CONFIG config = load(
		"metrics: {tls: {certFile: /c, keyFile: /k, bearerTokenFile: /t},\n"
		"  podLabels: [app, App, a.io/b, app], sriovExporterNames: on, packetSizes: on}");
	CONFIG plain = load("metrics: {tls: false}");

	(void)state;
	assert_string_equal(config->metrics_tls.cert_file, "/c");
	assert_string_equal(config->metrics_tls.key_file, "/k");
	assert_string_equal(config->metrics_tls.bearer_token_file, "/t");
	assert_strv(&config->metrics_pod_labels, "app App a.io/b");
	assert_true(config->metrics_exporter_names && config->metrics_packet_sizes);
	assert_null(plain->metrics_tls.cert_file);
}

static void test_guid_is_read_as_the_tools_print_it(void **state)
{
	static const char *const texts[] = {
		INTERFACE("guid: 0c:42:a1:03:00:16:05:4C"),
		INTERFACE("guid: 0c-42-a1-03-00-16-05-4c"),
		INTERFACE("guid: 0c42:a103:0016:054c"),
		INTERFACE("guid: 0x0c42a1030016054c"),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CONFIG config = load(texts[i]);

		assert_int_equal(first_interface(config)->settings.guid, 0x0c42a1030016054c);
	}
}

static void test_combinations_that_work_are_accepted(void **state)
{
	static const char *const texts[] = {
		VFIO USE("addresses: 192.0.2.1/24, mac: 02:00:00:00:00:01, vlan: 7, numa: require"),
		VFIO USE("ipam: {type: host-local}, sourceRouting: false, routes: []"),
		SHARED("isRdma: true") USE("mtu: 9000, mac: 02:00:00:00:00:01"),
		HOST("isRdma: true, rdmaLimits: {hcaObjects: 1}"),
		NAMED("a", "a-bandwidth"),
		NAMED("a.", TEN TEN TEN TEN TEN TEN),
		NAMED("A_b.c", TEN TEN TEN TEN TEN "abc") KUBELET,
		NAMED("a", "a-bandwidth, resourcePrefix: b.io") KUBELET,
		NAMED("a-b", "a.b, resourcePrefix: b.io"),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		CONFIG config = load(texts[i]);

		assert_strv(&config->warnings, "");
	}
}

static void test_pools_that_cannot_work_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ SRIOV("isRdma: true, deviceType: vfio-pci"),
		  "f:2:1: a VF bound to vfio-pci has no RDMA device; remove isRdma, or for DPDK on mlx5, which keeps the kernel driver" },
		{ SHARED("deviceType: vfio-pci"),
		  "f:2:1: a device that is bound to vfio-pci cannot be shared" },
		{ SRIOV("rdmaHcaMax: 2"), "f:2:1: rdmaHcaMax counts the workloads that share" },
		{ SRIOV("mode: shared"), "f:2:1: rdmaHcaMax is missing in a shared pool" },
		{ SRIOV("rdmaHcaMax: 0"), "f:2:13: rdmaHcaMax cannot be \"0\"" },
		{ SRIOV("rdmaHcaMax: 4097"), "from 1 to 4096" },
		{ SHARED("numVfs: 2"), "f:2:1: a shared pool creates no VFs" },
		{ SHARED("isRdma: false"), "f:2:1: a shared pool always shares an RDMA device" },
		{ SHARED("reset: true"), "f:2:1: a shared HCA is not reset" },
		{ HOST("rateGuarantee: admission"), "f:2:1: rateGuarantee is about minTxRate" },
		{ HOST("requireBandwidthRequest: true"),
		  "f:2:1: a hostDevice pool has no bandwidth" },
		{ SRIOV("rdmaLimits: {hcaHandles: 1}"), "f:2:1: rdmaLimits has no RDMA device" },
		{ SHARED("rdmaLimits: {hcaObjects: 0}"), "f:2:26: hcaObjects cannot be \"0\"" },
		{ SRIOV("rdmaLimits: {memlock: 1Gi}"), "f:2:1: rdmaLimits has no RDMA device" },
		{ SHARED("rdmaLimits: {memlock: 65536}"), "f:2:23: memlock cannot be \"65536\"" },
		{ SHARED("rdmaLimits: {memlock: 0Gi}"), "f:2:23: memlock cannot be \"0Gi\"" },
		{ SHARED("rdmaLimits: {memlock: 16G}"), "f:2:23: memlock cannot be \"16G\"" },
		{ SHARED("rdmaLimits: {memlock: 99999999Ti}"), "f:2:23: memlock cannot be" },
		{ SRIOV("") USE("trafficClass: 0"), "f:4:1: trafficClass is for RDMA" },
		{ SHARED("") USE("trafficClass: 256"), "f:4:15: trafficClass cannot be \"256\"" },
		{ SRIOV("bandwidthUnit: 0"), "f:2:16: bandwidthUnit cannot be \"0\"" },
		{ SRIOV("requireRequest: true"), "f:2:1: requireRequest would refuse every pod" },
		{ SRIOV("requireBandwidthRequest: true"),
		  "f:2:1: requireBandwidthRequest would refuse every pod with a minTxRate" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_interfaces_that_cannot_work_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ USE("mtu: 9000") VFIO, "f:2:1: mtu needs a kernel interface" },
		{ USE("sysctls: {ipv4.arp_ignore: 1}") VFIO, "f:2:1: sysctls needs a kernel" },
		{ USE("routes: default") VFIO, "f:2:1: routes needs a kernel" },
		{ USE("sourceRouting: on, ipam: {type: a}") VFIO,
		  "f:2:1: sourceRouting needs a kernel" },
		{ USE("vlan: 1") SHARED(""),
		  "f:2:1: vlan is a VF setting, and \"p\" is a shared pool" },
		{ USE("guid: " GUID) HOST(""), "f:2:1: guid is a VF setting" },
		{ USE("podRequest: {allow: minTxRate}") SHARED(""),
		  "f:2:21: rates are VF settings" },
		{ USE("guid: " GUID ", count: 2"), "f:2:1: guid needs count: 1" },
		{ USE("guid: 02:00:00:00:00:01"), "f:2:7: guid cannot be" },
		{ USE("guid: " GUID ":02"), "eight bytes in hex" },
		{ USE("guid: 0x1"), "eight bytes in hex" },
		{ USE("guid: 0000:0000:0000:0000"), "neither all zeros nor all ones" },
		{ USE("guid: 0xffffffffffffffff"), "neither all zeros nor all ones" },
		{ USE("numa: required"), "did you mean \"require\"" },
		{ USE("minTxRate: 2G, maxTxRate: 1G"), "f:2:1: minTxRate is 2000 Mbit/s, above" },
		{ USE("ipam: {type: ../sh}"), "f:2:14: the type of ipam cannot be" },
	};

	(void)state;
	assert_all_refused(cases);
}

static void test_names_that_others_would_refuse_or_confuse_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ SRIOV("resourcePrefix: Example.com"), "f:2:17: resourcePrefix cannot be" },
		{ SRIOV("resourcePrefix: a..b"), "a domain of up to 244" },
		{ SRIOV("resourcePrefix: a-.b"), "a domain of up to 244" },
		{ SRIOV("resourcePrefix: a.io/"), "a domain of up to 244" },
		{ SRIOV("resourcePrefix: requests.io"), "Kubernetes reserves" },
		{ "sources: {kubelet: {resourcePrefix: x.kubernetes.io}}", "Kubernetes reserves" },
		{ NAMED("a", "b-") KUBELET,
		  "f:2:7: Kubernetes would refuse the resource vfplug.io/b-;" },
		{ NAMED("a", TEN TEN TEN TEN TEN "abcd") KUBELET, "up to 53 characters" },
		{ NAMED("a", "a-bandwidth") KUBELET,
		  "f:2:7: the resource vfplug.io/a-bandwidth would belong both to this pool and to \"a\" at f:1:41" },
		{ NAMED("a-bandwidth", "a") KUBELET, "f:2:7: the resource vfplug.io/a-bandwidth" },
		{ NAMED("a", "io-a, resourcePrefix: vfplug"),
		  "f:2:7: the pool \"io-a\" would share its PCIDEVICE variable with \"a\"" },
		{ NAMED("a", "a, resourcePrefix: b.io"),
		  "f:2:7: the pool \"a\" is already defined" },
		{ "metrics: {podLabels: [a.b,\na_b]}",
		  "f:2:1: the labels \"a.b\" and \"a_b\" would have one name in Prometheus" },
		{ "metrics: {podLabels: 'a, b'}", "without spaces or commas" },
		{ "metrics: {tls: {certFile: /c}}", "keyFile is missing in tls" },
		{ "metrics: {tls: {bearerTokenFile: /t}}", "certFile is missing in tls" },
		{ "metrics: {tls: {certFile: c, keyFile: /k}}", "an absolute path" },
	};
	CONFIG config = load(NAMED("a", "a-info"));

	(void)state;
	assert_all_refused(cases);
	assert_int_equal(config->warnings.count, 1);
	assert_contains(config->warnings.items[0],
			"f:2:7: the PCIDEVICE variable of the pool \"a-info\"");
}

static void test_shared_pool_selects_vfs_and_other_links(void **state)
{
	CONFIG config = load(SHARED(""));
	struct hardware hardware = { .name = "a" };

	(void)state;
	assert_ptr_equal(select_pool(config, &hardware), config->pools);
	hardware.is_vf = true;
	assert_ptr_equal(select_pool(config, &hardware), config->pools);
	TEXT_COPY(hardware.name, "b");
	assert_null(select_pool(config, &hardware));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_features_are_off_by_default),
		cmocka_unit_test(test_pools_take_their_keys),
		cmocka_unit_test(test_kubelet_is_a_boolean_or_a_map),
		cmocka_unit_test(test_metrics_take_their_keys),
		cmocka_unit_test(test_guid_is_read_as_the_tools_print_it),
		cmocka_unit_test(test_combinations_that_work_are_accepted),
		cmocka_unit_test(test_pools_that_cannot_work_are_refused),
		cmocka_unit_test(test_interfaces_that_cannot_work_are_refused),
		cmocka_unit_test(test_names_that_others_would_refuse_or_confuse_are_refused),
		cmocka_unit_test(test_shared_pool_selects_vfs_and_other_links),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
