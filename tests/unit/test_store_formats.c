/* SPDX-License-Identifier: Apache-2.0 */
/* The samples in tests/formats are never edited, and these values never change. */
#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/claim_file.h"
#include "store/cordons.h"
#include "store/ipam_record.h"
#include "store/lease_file.h"
#include "model/tuning.h"
#include "store/mtu_change.h"
#include "store/node_file.h"
#include "store/original_driver.h"
#include "fallback.h"
#include "counters/hw_totals.h"
#include "ipam/cni.h"
#include "config/config.h"
#include "store/workload_file.h"
#include "unit.h"

#define VETH_BOOT "8be5e022-562d-4590-b642-dfb423d982f5"
#define VETH_TOKEN "fa4096c41fc4e3aa"
#define VETH_LEASE "veth/leases/dev0@2766.json"
#define VF_BOOT "9855c987-c464-4bc0-902b-2c83decbb884"
#define EFA_BOOT "56a9f066-d4b4-41c0-a10c-eb4b257c0e27"
#define BOND_BOOT "78b973f3-b84e-4af8-92a9-4d230ebfe8bf"
#define NODES_BOOT "ca653f42-0500-4557-882f-31deacc8f346"

/* Loading may rename or remove a file, so each test has a copy. */
struct copy {
	char root[32];
	char state_dir[48];
	struct lease_file_entry entry;
	unsigned entry_count;
};

static int copy_samples(void **state)
{
	struct copy *copy = calloc(1, sizeof(*copy));

	*state = copy;
	if (!copy || !TEXT_COPY(copy->root, "/tmp/vfplug-test-XXXXXX") || !mkdtemp(copy->root))
		return -1;
	TEXT_FORMAT(copy->state_dir, "%s/state", copy->root);
	shell("cp -r tests/formats/1/* %s", copy->root);
	return 0;
}

static int remove_copy(void **state)
{
	struct copy *copy = *state;

	shell("rm -rf %s", copy->root);
	lease_free(&copy->entry.lease);
	free(copy);
	return 0;
}

static int keep_entry(struct lease_file_entry *entry, void *userdata)
{
	struct copy *copy = userdata;

	lease_free(&copy->entry.lease);
	copy->entry = *entry;
	entry->lease = NULL;
	copy->entry_count++;
	return 0;
}

static const struct lease *load(struct copy *copy, const char *folder, const char *boot_id)
{
	char path[64];

	TEXT_FORMAT(path, "%s/%s", copy->root, folder);
	assert_int_equal(lease_file_load(path, boot_id, keep_entry, copy, NULL), 0);
	return copy->entry.lease;
}

/* Parts of a baseline are opaque, and show their values only by being stored again. */
static void assert_baseline_has(const struct lease *lease, const char *part)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	baseline_to_json(lease->baseline, json);
	assert_int_equal(json_format(json, false, &text), 0);
	assert_contains(text.data, part);
}

static void assert_vf_settings(const struct settings *settings)
{
	static const uint32_t wanted[][2] = {
		{ VF_VLAN, 100 },	 { VF_VLAN_QOS, 3 },	{ VF_VLAN_PROTO, 0x8100 },
		{ VF_MAX_TX_RATE, 500 }, { VF_SPOOF_CHECK, 0 }, { VF_TRUST, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		assert_true(settings->vf.present[wanted[i][0]]);
		assert_int_equal(settings->vf.value[wanted[i][0]], wanted[i][1]);
	}
	assert_false(settings->vf.present[VF_MIN_TX_RATE]);
	assert_string_equal(settings->name, "rail0");
	assert_string_equal(hwaddr_text(&settings->mac).text, "02:00:00:00:00:10");
	assert_int_equal(settings->mtu, 1400);
	assert_string_equal(labels_get(&settings->sysctls, "ipv4/conf/arp_ignore"), "1");
	assert_true(settings->source_routing);
	assert_contains(settings->ipam, "\"type\":\"host-local\"");
	assert_string_equal(settings->network, "backend");
}

static void test_a_vf_lease_says_who_has_what(void **state)
{
	const struct lease *lease = load(*state, "vf", VF_BOOT);

	assert_non_null(lease);
	assert_int_equal(lease->phase, LEASE_ATTACHED);
	assert_true(lease->was_attached && lease->reset && lease->counted);
	assert_string_equal(lease->pool, "rails");
	assert_string_equal(lease->policy, "training");
	assert_string_equal(lease->owner.source, "control");
	assert_string_equal(owner_title(&lease->owner).text, "ml/trainer-0");
	assert_string_equal(lease->owner.liveness_path, "/run/netns/trainer");
	assert_int_equal(lease->owner.interface_count, 1);
	assert_vf_settings(&lease->settings);
	assert_string_equal(hwaddr_text(&lease->pod_mac).text, "02:00:00:00:00:10");
	assert_int_equal(lease->assigned.address_count, 2);
	assert_string_equal(prefix_text(&lease->assigned.addresses[1].prefix).text,
			    "2001:db8::2/64");
	assert_string_equal(ip_text(&lease->assigned.addresses[0].gateway).text, "192.0.2.1");
	assert_int_equal(lease->assigned.route_count, 1);
	assert_string_equal(prefix_text(&lease->assigned.routes[0].to).text, "203.0.113.0/24");
	assert_int_equal(lease->assigned.routes[0].metric, 50);
}

static void test_a_vf_lease_says_what_to_restore(void **state)
{
	const struct lease *lease = load(*state, "vf", VF_BOOT);

	assert_non_null(lease);
	assert_string_equal(lease->hardware.pci, "0000:81:10.2");
	assert_string_equal(lease->hardware.pf_pci, "0000:81:00.0");
	assert_string_equal(lease->hardware.driver, "igbvf");
	assert_true(lease->hardware.is_vf);
	assert_int_equal(lease->hardware.vf_index, 1);
	assert_int_equal(lease->hardware.vendor, 0x8086);
	assert_int_equal(lease->hardware.numa_node, 1);
	assert_string_equal(lease->baseline->name, "ens2v1");
	assert_string_equal(hwaddr_text(&lease->baseline->mac).text, "d2:78:25:79:8c:2a");
	assert_string_equal(hwaddr_text(&lease->baseline->vf.admin_mac).text, "d2:78:25:79:8c:2a");
	assert_true(lease->baseline->vf.settings.present[VF_VLAN]);
	assert_int_equal(lease->baseline->vf.settings.value[VF_VLAN], 0);
	assert_int_equal(lease->baseline->vf.settings.value[VF_SPOOF_CHECK], 1);
	assert_false(lease->baseline->up);
	assert_baseline_has(lease, "\"mtu\":1500");
}

static void test_a_host_device_lease_has_its_process_and_its_addresses(void **state)
{
	const struct lease *lease = load(*state, "veth", VETH_BOOT);

	assert_non_null(lease);
	assert_string_equal(lease->token, VETH_TOKEN);
	assert_string_equal(lease->owner.source, "hook");
	assert_int_equal(lease->owner.netns_cookie, 2766);
	assert_null(lease->owner.liveness_path);
	assert_int_equal(lease->owner.process_count, 1);
	assert_string_equal(lease->owner.processes[0].id, "0123456789abcdef");
	assert_int_equal(lease->owner.processes[0].pid, 2825);
	assert_int_equal(lease->owner.processes[0].start_ticks, 460372);
	assert_false(lease->hardware.is_vf);
	assert_int_equal(lease->pod_ifindex, 2);
	assert_int_equal(lease->counted_from.receive_bytes, 86);
	assert_true(lease->baseline->up);
	assert_string_equal(lease->baseline->kind, "veth");
	assert_true(strv_contains(&lease->baseline->altnames, "spare0"));
	assert_baseline_has(lease, "\"tx_queue_length\":500");
	assert_baseline_has(lease, "\"alias\":\"uplink\"");
	assert_baseline_has(lease, "\"wanted_off\":[\"rx-gro\",");
	assert_baseline_has(lease, "\"198.51.100.7/24\"");
	assert_baseline_has(lease, "\"2001:db8:1::7/64\"");
	assert_baseline_has(lease, "\"gateway\":\"198.51.100.1\"");
}

static void assert_node(const struct device_node *node, const char *path, uint32_t major,
			uint32_t minor)
{
	assert_string_equal(node->path, path);
	assert_int_equal(node->major, major);
	assert_int_equal(node->minor, minor);
}

static void test_a_share_lease_has_its_rdma_device_and_its_limits(void **state)
{
	const struct lease *lease = load(*state, "share", NODES_BOOT);

	assert_non_null(lease);
	assert_int_equal(lease->kind, LEASE_MACVLAN);
	assert_string_equal(lease->hardware.id, "0000:81:00.0:0");
	assert_int_equal(lease->owner.reservation, UINT64_C(7299042447711381754));
	assert_string_equal(labels_get(&lease->labels, "network"), "rdma");
	assert_string_equal(hwaddr_text(&lease->pod_mac).text, "02:51:a1:8f:57:98");
	assert_string_equal(lease->baseline->rdma_name, "rxe5");
	assert_string_equal(lease->rdma.device.name, "rxe5");
	assert_int_equal(lease->rdma.device.port, 1);
	assert_node(&lease->rdma.device.nodes[RDMA_NODE_UVERBS], "/dev/infiniband/uverbs0", 231,
		    192);
	assert_node(&lease->rdma.device.nodes[RDMA_NODE_CM], "/dev/infiniband/rdma_cm", 10, 260);
	assert_true(lease->rdma.needs_active_port && !lease->rdma.moved);
	assert_int_equal(lease->rdma.limits.hca_handles, 8);
	assert_int_equal(lease->rdma.limits.hca_objects, 2000);
	assert_int_equal(lease->rdma.port.guid, UINT64_C(0x505400fffe123457));
	assert_true(strv_contains(&lease->rdma.port.gids, "::ffff:203.0.113.2"));
}

static void test_a_lease_without_a_link_has_its_function_and_its_rdma_name(void **state)
{
	const struct lease *lease = load(*state, "efa", EFA_BOOT);

	assert_non_null(lease);
	assert_int_equal(lease->kind, LEASE_RDMA);
	assert_int_equal(lease->hardware.link_type, LINK_TYPE_NONE);
	assert_true(lease_has_function(lease) && !lease_has_link(lease));
	assert_string_equal(lease->baseline->rdma_name, "efa_0");
}

static void test_a_vfio_lease_has_its_group_its_origin_and_its_readings(void **state)
{
	const struct lease *lease = load(*state, "dpdk", NODES_BOOT);
	CLEANUP(hw_totals_clear) struct hw_totals totals = { 0 };
	const struct copy *copy = *state;
	struct original_driver original_driver;
	char runtime_dir[64];

	assert_non_null(lease);
	assert_int_equal(lease->kind, LEASE_VFIO);
	assert_node(&lease->group_node, "/dev/vfio/13", 242, 0);
	assert_int_equal(lease->settings.vf.value[VF_VLAN], 100);
	assert_string_equal(hwaddr_text(&lease->baseline->vf.admin_mac).text, "8e:66:fe:07:e6:fb");

	TEXT_FORMAT(runtime_dir, "%s/dpdk", copy->root);
	original_driver = original_driver_load(runtime_dir, lease->hardware.id);
	assert_true(original_driver.known);
	assert_string_equal(original_driver.driver, "igbvf");
	assert_string_equal(original_driver.name, "ens1v0");

	assert_int_equal(hw_totals_load(runtime_dir, lease->token, &totals, NULL), 0);
	assert_int_equal(totals.parts[HW_TOTALS_VF].count, 6);
	assert_string_equal(totals.parts[HW_TOTALS_VF].items[0].name, "rx_bytes");
}

static void test_the_legs_of_a_bond_know_their_bond(void **state)
{
	struct copy *copy = *state;
	const struct settings *first;

	shell("cd %s && mkdir -p second/leases && mv bond/leases/0000:81* second/leases",
	      copy->root);
	first = &load(copy, "bond", BOND_BOOT)->settings;
	assert_string_equal(first->name, "net1a");
	assert_string_equal(settings_interface(first), "net1");
	assert_int_equal(settings_ifindex(first, 7), 1009198151);
	assert_int_equal(first->bond.miimon_msec, 100);
	assert_int_equal(first->bond.fail_over_mac, FAIL_OVER_MAC_ACTIVE);
	assert_string_equal(first->options.vrf.name, "blue");
	assert_int_equal(vrf_ifindex(&first->options.vrf), 1010000100);
	assert_true(first->options.promiscuous && first->options.all_multicast);
	assert_int_equal(first->options.neighbour_count, 1);
	assert_string_equal(ip_text(&first->options.neighbours[0].ip).text, "192.0.2.77");

	assert_int_equal(load(copy, "second", BOND_BOOT)->settings.bond.leg, BOND_SECOND_LEG);
	assert_int_equal(copy->entry.lease->settings.bond.ifindex, 1009198151);
}

static void test_a_ipam_record_has_all_that_a_del_needs(void **state)
{
	CLEANUP(strv_clear) struct strv tokens = { 0 };
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	const struct copy *copy = *state;

	assert_int_equal(ipam_record_list(copy->state_dir, &tokens), 0);
	assert_true(strv_contains(&tokens, VETH_TOKEN));
	assert_int_equal(ipam_record_load(copy->state_dir, VETH_TOKEN, &record, NULL), 0);
	assert_string_equal(record.boot_id, VETH_BOOT);
	assert_string_equal(record.device, "dev0");
	assert_int_equal(record.netns_cookie, 2766);
	assert_string_equal(record.container_id, "0123456789abcdef-" VETH_TOKEN);
	assert_string_equal(record.interface, "net1");
	assert_string_equal(record.network, "fast");
	assert_string_equal(record.namespace, "_local");
	assert_string_equal(record.name, "0123456789ab");
	assert_contains(record.ipam, "\"subnet\":\"192.0.2.0/24\"");
}

/* A release works the id out from the lease, and the plugin knows the address only by that id. */
static void test_a_lease_still_gives_the_container_id_that_its_plugin_was_told(void **state)
{
	const struct lease *lease = load(*state, "veth", VETH_BOOT);
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };

	assert_non_null(lease);
	assert_int_equal(ipam_record_from_lease(lease, &record), 0);
	assert_string_equal(record.container_id, "0123456789abcdef-" VETH_TOKEN);
}

static void test_a_pods_uid_is_stored_with_its_ipam_record(void **state)
{
	const struct copy *copy = *state;
	CLEANUP(lease_free) struct lease *lease = NULL;
	CLEANUP(ipam_record_clear) struct ipam_record stored = { 0 };
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };

	assert_int_equal(lease_copy(load(*state, "veth", VETH_BOOT), &lease), 0);
	assert_null(lease->owner.pod_uid);
	assert_int_equal(text_replace(&lease->owner.pod_uid, "0b5e"), 0);
	assert_int_equal(ipam_record_from_lease(lease, &record), 0);
	assert_int_equal(ipam_record_save(copy->state_dir, &record, NULL), 0);
	assert_int_equal(ipam_record_load(copy->state_dir, VETH_TOKEN, &stored, NULL), 0);
	assert_string_equal(stored.pod_uid, "0b5e");
}

static void test_cordons_name_a_pool_and_a_device(void **state)
{
	CLEANUP(cordons_clear) struct cordons cordons = { 0 };
	const struct copy *copy = *state;

	assert_int_equal(cordons_load(copy->state_dir, &cordons, NULL), 0);
	assert_int_equal(cordons.pools.count + cordons.devices.count, 2);
	assert_true(strv_contains(&cordons.pools, "spare"));
	assert_true(strv_contains(&cordons.devices, "dev1"));
}

static void test_the_hook_finds_the_required_label_keys(void **state)
{
	static const char text[] = "{\"other\": \"1\", \"example.com/tier\": \"any\"}";
	CLEANUP(fallback_clear) struct fallback fallback = { 0 };
	const struct copy *copy = *state;
	struct json_span labels;

	assert_int_equal(fallback_load(&fallback, copy->root, copy->state_dir), 0);
	assert_true(fallback.local_policies);
	assert_int_equal(json_span_parse(text, strlen(text), &labels), 0);
	assert_true(json_span_equals(fallback_required_key(&fallback, labels), "example.com/tier"));
}

static void test_a_lease_of_another_boot_is_dropped(void **state)
{
	struct copy *copy = *state;

	assert_null(load(copy, "veth", "another"));
	assert_int_equal(copy->entry_count, 0);
	assert_false(file_exists("%s/" VETH_LEASE, copy->root));
}

static void test_a_cut_lease_is_set_aside_and_still_names_its_device(void **state)
{
	struct copy *copy = *state;

	shell("truncate -s 1000 %s/" VETH_LEASE, copy->root);
	assert_null(load(copy, "veth", VETH_BOOT));
	assert_string_equal(copy->entry.id, "dev0");
	assert_int_equal(copy->entry.netns_cookie, 2766);
	assert_true(file_exists("%s/" VETH_LEASE ".damaged", copy->root));
}

static void test_a_lease_of_a_later_release_is_left_as_it_is(void **state)
{
	struct copy *copy = *state;

	shell("sed -i 's/\"version\":1/\"version\":999/' %s/" VETH_LEASE, copy->root);
	assert_null(load(copy, "veth", VETH_BOOT));
	assert_contains(copy->entry.lease_error.message, "format version 999");
	assert_true(file_exists("%s/" VETH_LEASE, copy->root));
}

/* With another hash, an upgrade would put every workload on an older policy. */
static void test_a_policy_still_has_the_hash_that_its_lease_has(void **state)
{
	static const char text[] =
		"pools: {name: fast, mode: hostDevice, selectors: {ifNames: dev0}}\n"
		"policies: {name: fast, match: {namespaces: _local}, interfaces:\n"
		"  {pool: fast, mtu: 1400, sourceRouting: true, addresses: 192.0.2.7/24}}\n";
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };
	CLEANUP(config_free) struct config *config = NULL;
	struct copy *copy = *state;
	const struct lease *lease;

	lease = load(copy, "policy", "3651caac-0350-474c-8866-6b068ea74159");
	assert_int_equal(config_load_text("f", text, strlen(text), &config, NULL), 0);
	assert_int_equal(lease->policy_hash, config->policies[0].hash);
	assert_int_equal(workload_file_load("tests/formats/1/policy", lease->boot_id,
					    lease->owner.netns_cookie, &file, NULL),
			 0);
	assert_true(strv_contains(&file.request.declined, "optional"));
}

static void test_a_lease_says_when_it_was_attached_unless_it_is_older(void **state)
{
	assert_int_equal(
		load(*state, "aged", "3651caac-0350-474c-8866-6b068ea74159")->attached_usec,
		4126313209);
	assert_int_equal(load(*state, "share", NODES_BOOT)->attached_usec, 0);
	assert_false(load(*state, "share", NODES_BOOT)->rdma.port.has_gid_index);
}

static int keep_claim(void *userdata, struct claim *claim)
{
	claim_clear(userdata);
	*(struct claim *)userdata = *claim;
	claim->grants = NULL;
	return 0;
}

static void test_a_claim_has_its_pod_and_its_devices_unless_it_is_cut(void **state)
{
	CLEANUP(claim_clear) struct claim claim = { 0 };
	const struct copy *copy = *state;
	struct error error;
	char directory[64];

	TEXT_FORMAT(directory, "%s/dra", copy->root);
	assert_int_equal(claim_files_load(directory, keep_claim, &claim, &error), 0);
	assert_string_equal(claim.pod_uid, "572b608c-477f-4354-ad6d-87254c8318b5");
	assert_int_equal(claim.grant_count, 2);
	assert_string_equal(claim.grants[0].request, "net2");
	assert_string_equal(claim.grants[1].slice_pool, "worker/fast/dev2");
	assert_string_equal(claim.grants[1].share_id, "0346441e-a4a2-446d-83c2-22005184c2e2");

	shell("truncate -s 200 %s/claims/%s.json", directory, claim.uid);
	assert_int_equal(claim_files_load(directory, keep_claim, &claim, &error), 0);
	assert_string_equal(claim.grants[0].device, "nic-dev1");
	shell("test -e %s/claims/c13093b8-*.damaged", directory);
}

static void test_the_stored_labels_are_those_of_one_node(void **state)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };
	const struct copy *copy = *state;
	struct error error;
	char directory[64];

	TEXT_FORMAT(directory, "%s/node", copy->root);
	assert_int_equal(node_file_load(directory, "worker", &labels, &error), 0);
	assert_string_equal(labels_get(&labels, "card"), "a");
	labels_clear(&labels);
	assert_int_equal(node_file_load(directory, "clone", &labels, &error), -ENOENT);

	/* A write that fails leaves no older labels behind. */
	shell("mkdir %s/node.json.tmp", directory);
	assert_true(node_file_save(directory, "worker", &labels, &error) < 0);
	assert_false(file_exists("%s/node.json", directory));
}

static void test_a_cni_call_has_its_key_and_leaves_a_gap(void **state)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };
	const struct lease *lease;

	shell("mkdir -p %s/annotation/leases && cd %s && mv cni/leases/dev1* annotation/leases",
	      ((struct copy *)*state)->root, ((struct copy *)*state)->root);
	lease = load(*state, "annotation", "d5e4c0c6-cb0b-4de3-9111-ef010bf1bb06");
	assert_string_equal(lease->network_title, "ml/open-net");
	assert_null(lease->call);
	lease = load(*state, "cni", "d5e4c0c6-cb0b-4de3-9111-ef010bf1bb06");
	assert_int_equal(workload_file_load("tests/formats/1/cni", lease->boot_id,
					    lease->owner.netns_cookie, &file, NULL),
			 0);
	assert_string_equal(lease->call, "storage-net/net1");
	assert_true(strv_contains(&file.request.calls, lease->call));
	assert_string_equal(file.request.policies.items[lease->position], REQUEST_GAP);
}

static void test_a_relabelled_workload_has_a_free_position(void **state)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };
	const struct copy *copy = *state;
	struct error error;
	char directory[64];

	TEXT_FORMAT(directory, "%s/relabelled", copy->root);
	assert_int_equal(workload_file_load(directory, "d5e4c0c6-cb0b-4de3-9111-ef010bf1bb06",
					    15561, &file, &error),
			 0);
	assert_true(file.request.relabelled && file.request.bare);
	assert_string_equal(file.request.policies.items[0], REQUEST_GAP);
	assert_string_equal(file.request.policies.items[1], "two");
}

static void test_a_cloud_lease_has_its_consent_and_what_it_inherited(void **state)
{
	const struct lease *lease = load(*state, "cloud", "d5e4c0c6-cb0b-4de3-9111-ef010bf1bb06");

	assert_non_null(lease);
	assert_true(lease->allow_default_route && lease->settings.inherit_addresses);
	assert_int_equal(lease->settings.addressing.address_count, 2);
	assert_string_equal(hwaddr_text(&lease->hardware.mac).text, "02:00:00:00:00:05");
	assert_baseline_has(lease, "\"table\":101");
}

static void test_a_tuned_lease_and_its_pf_say_what_to_put_back(void **state)
{
	const struct lease *lease = load(*state, "tuned", "eb7f92c2-5226-4911-bc09-4c3b016b4d21");
	const struct mtu_change change = mtu_change_load("tests/formats/1/tuned", "0000:41:00.0");

	assert_non_null(lease);
	assert_int_equal(lease->hardware.pf_device, 0x10c9);
	assert_string_equal(labels_get(&lease->settings.tuning->features, "gro"), "off");
	assert_string_equal(lease->settings.tuning->irq_cpus, "1");
	assert_string_equal(labels_get(&lease->baseline->irqs, "48"), "0");
	assert_baseline_has(lease, "\"rings\":{\"rx\":1024,");
	assert_baseline_has(lease, "\"coalesce\":{\"rxUsecs\":3}");
	assert_true(change.original == 1500 && change.from == 1500 && change.to == 9000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, copy_samples, remove_copy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_vf_lease_says_who_has_what),
		TEST(test_a_vf_lease_says_what_to_restore),
		TEST(test_a_host_device_lease_has_its_process_and_its_addresses),
		TEST(test_a_share_lease_has_its_rdma_device_and_its_limits),
		TEST(test_a_lease_without_a_link_has_its_function_and_its_rdma_name),
		TEST(test_a_vfio_lease_has_its_group_its_origin_and_its_readings),
		TEST(test_a_lease_says_when_it_was_attached_unless_it_is_older),
		TEST(test_a_cloud_lease_has_its_consent_and_what_it_inherited),
		TEST(test_the_legs_of_a_bond_know_their_bond),
		TEST(test_a_tuned_lease_and_its_pf_say_what_to_put_back),
		TEST(test_a_ipam_record_has_all_that_a_del_needs),
		TEST(test_a_lease_still_gives_the_container_id_that_its_plugin_was_told),
		TEST(test_a_pods_uid_is_stored_with_its_ipam_record),
		TEST(test_cordons_name_a_pool_and_a_device),
		TEST(test_the_hook_finds_the_required_label_keys),
		TEST(test_a_policy_still_has_the_hash_that_its_lease_has),
		TEST(test_a_claim_has_its_pod_and_its_devices_unless_it_is_cut),
		TEST(test_the_stored_labels_are_those_of_one_node),
		TEST(test_a_cni_call_has_its_key_and_leaves_a_gap),
		TEST(test_a_relabelled_workload_has_a_free_position),
		TEST(test_a_lease_of_another_boot_is_dropped),
		TEST(test_a_cut_lease_is_set_aside_and_still_names_its_device),
		TEST(test_a_lease_of_a_later_release_is_left_as_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
