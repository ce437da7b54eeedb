/* SPDX-License-Identifier: Apache-2.0 */
/* What claims, slices and the planner make of VFs and shares, which the API's tests cannot have. */
#include <net/if_arp.h>

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "gpu_tree.h"
#include "model/owner.h"
#include "sources/dra/allocation.h"
#include "sources/dra/pairing.h"
#include "sources/dra/shape.h"
#include "sources/dra/slices.h"
#include "test_config.h"

#define PF_A "pf-0000-46-00-0"
#define PF_B "pf-0000-81-00-0"
#define SOURCES "sources: {dra: true, api: true}\n"
#define POOLS                                                  \
	"pools: [{name: fast, selectors: {pfNames: [a, b]}},"  \
	" {name: other, dra: false, selectors: {pfNames: c}}," \
	" {name: ib, mode: shared, rdmaHcaMax: 2, selectors: {ifNames: ib*}}]\n"

struct bench {
	const char *root;
	struct config *config;
	struct hardware hardware[300];
	struct candidate candidates[300];
	struct settings held[300];
	size_t count;
	struct claim claims[4];
	struct owner pods[4];
	struct json *slices; /* by their pools */
	char chosen[128];
	struct error error;
};

static struct bench bench;

static int forget(void **state)
{
	config_free(&bench.config);
	json_free(&bench.slices);
	for (size_t i = 0; i < ARRAY_SIZE(bench.claims); i++)
		claim_clear(&bench.claims[i]);
	memset(&bench, 0, sizeof(bench));
	bench.root = *state;
	return 0;
}

static void configure(const char *interfaces)
{
	char text[1024];

	TEXT_FORMAT(text,
		    SOURCES POOLS
		    "policies: [{name: p, match: {namespaces: ml}, interfaces: [%s]}]",
		    interfaces);
	config_free(&bench.config);
	bench.config = load(text);
}

static void add_vfs(const char *pool, const char *pf, size_t count)
{
	for (size_t i = 0; i < count; i++, bench.count++) {
		struct hardware *hardware = &bench.hardware[bench.count];

		*hardware = (struct hardware){ .is_vf = true,
					       .vf_index = bench.count,
					       .numa_node = 1,
					       .link_type = ARPHRD_ETHER };
		TEXT_FORMAT(hardware->pci, "0000:%02zx:%02zx.0", bench.count / 32,
			    bench.count % 32);
		TEXT_COPY(hardware->id, hardware->pci);
		TEXT_COPY(hardware->pf_pci, pf);
		bench.candidates[bench.count] =
			(struct candidate){ hardware, pool, .pf_speed_mbps = 1000 };
	}
}

static void add_shares(const char *hca)
{
	for (size_t i = 0; i < 2; i++, bench.count++) {
		bench.hardware[bench.count].numa_node = -1;
		TEXT_FORMAT(bench.hardware[bench.count].id, "%s:%zu", hca, i);
		bench.candidates[bench.count] =
			(struct candidate){ &bench.hardware[bench.count], "ib", .share_of = hca };
	}
}

static void two_pfs(const char *interfaces)
{
	configure(interfaces);
	add_vfs("fast", TREE_SAME_SWITCH, 3);
	add_vfs("fast", TREE_APART, 3);
}

static struct owner *pod(size_t index)
{
	TEXT_FORMAT(bench.claims[index].pod_uid, "pod%zu", index);
	bench.pods[index] =
		(struct owner){ .is_pod = true, .pod_uid = bench.claims[index].pod_uid };
	return &bench.pods[index];
}

static struct grant *give(size_t index, const char *device, uint32_t mbps)
{
	struct claim *claim = &bench.claims[index];
	struct grant *grant = ARRAY_ADD(claim->grants, claim->grant_count);
	const bool shared = text_after(device, "pf-") || text_after(device, "hca-");

	pod(index);
	TEXT_COPY(grant->pool, strstr(device, "ib") ? "ib" : "fast");
	TEXT_COPY(grant->device, device);
	TEXT_COPY(grant->share_id, shared ? "share" : "");
	grant->mbps = mbps;
	return grant;
}

static void hold(size_t device, const struct owner *owner, uint32_t mbps)
{
	struct candidate *candidate = &bench.candidates[device];

	candidate->availability = CANDIDATE_TAKEN;
	candidate->holder = "ml/holder";
	candidate->owner = owner;
	candidate->held = &bench.held[device];
	candidate->booked_mbps = mbps;
}

static void settle(const struct candidate *candidates, struct ledger *ledger)
{
	for (size_t i = 0; i < ARRAY_SIZE(bench.claims); i++)
		assert_int_equal(ledger_add_claim(ledger, &bench.claims[i]), 0);
	assert_int_equal(ledger_settle(ledger, candidates, bench.count), 0);
}

/* The numbers of the devices that it gets, or why it gets none. */
static const char *choose(const struct owner *owner)
{
	struct candidate items[ARRAY_SIZE(bench.candidates)];
	struct candidates candidates = { items, .count = bench.count };
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	int r;

	memcpy(items, bench.candidates, sizeof(items));
	settle(items, &ledger);
	assert_int_equal(
		plan_match(bench.config, &(struct subject){ .namespace = "ml" }, NULL, &plan, NULL),
		0);
	assert_int_equal(plan_name(&plan, &(struct strv){ 0 }, NULL), 0);
	r = pairing_constrain(&ledger, owner, &plan, &candidates, &bench.error)
		    ?: plan_choose(&plan, items, bench.count, NULL, &bench.error);
	strv_clear(&candidates.reasons);
	for (size_t i = 0, used = 0; r == 0 && i < plan.count; i++)
		used += (size_t)sprintf(bench.chosen + used, "%s%zu", i ? " " : "",
					plan.ifaces[i].candidate);
	return r < 0 ? bench.error.message : bench.chosen;
}

static int keep_slice(void *userdata, const char *pool, const struct json *devices)
{
	json_add_shared(userdata, pool, devices);
	return 0;
}

static const struct json *slice(enum dra_shape shape, const char *pool)
{
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };

	settle(bench.candidates, &ledger);
	json_free(&bench.slices);
	bench.slices = json_new_object();
	assert_int_equal(
		slices_each(&(struct slices){ bench.config, &ledger, "n", bench.root, shape },
			    keep_slice, bench.slices),
		0);
	return json_get(bench.slices, pool);
}

static const char *capacity(const struct json *devices, const char *key)
{
	return json_get_text(json_get(json_get(json_at(devices, 0), "capacity"), key), "value");
}

static void assert_first_pf_has(const char *vfs, const char *bandwidth)
{
	const struct json *devices = slice(DRA_SHAPE_SHARED, "n/fast/0000-46-00-0");

	assert_int_equal(json_length(devices), 1);
	assert_string_equal(capacity(devices, "vfs"), vfs);
	assert_string_equal(capacity(devices, "bandwidth"), bandwidth);
}

static void test_a_pf_offers_all_but_what_the_scheduler_does_not_count(void **state)
{
	const struct json *attributes;
	uint32_t number;

	(void)state;
	two_pfs("{pool: fast, minTxRate: 100M, count: 2, placement: onePerPf}");
	assert_first_pf_has("3", "1000M");
	attributes =
		json_get(json_at(json_get(bench.slices, "n/fast/0000-81-00-0"), 0), "attributes");
	assert_string_equal(
		json_get_text(json_get(attributes, "resource.kubernetes.io/pcieRoot"), "string"),
		"pci0000:80");
	assert_true(json_get_u32(json_get(attributes, "rail"), "int", &number) == 0 && number == 2);
	assert_true(json_get_u32(json_get(attributes, "numaNode"), "int", &number) == 0 &&
		    number == 1);

	give(0, PF_A, 300);
	assert_first_pf_has("3", "1000M");
	hold(0, pod(0), 300);
	assert_first_pf_has("3", "1000M");
	hold(1, pod(1), 200);
	assert_first_pf_has("2", "800M");
	/* A claim of the other shape. */
	give(2, "vf-0000-00-02-0", 0);
	assert_first_pf_has("1", "800M");
	assert_int_equal(json_length(slice(DRA_SHAPE_PER_VF, "n/fast/0000-46-00-0")), 1);
	bench.candidates[0].draining = true;
	assert_null(slice(DRA_SHAPE_SHARED, "n/fast/0000-46-00-0"));
}

static void test_pools_on_one_pf_never_offer_its_speed_twice(void **state)
{
	(void)state;
	configure("{pool: fast, minTxRate: 100M}, {pool: other, minTxRate: 100M}");
	add_vfs("fast", TREE_SAME_SWITCH, 3);
	add_vfs("other", TREE_SAME_SWITCH, 1);
	assert_first_pf_has("3", "750M");
	assert_null(json_get(bench.slices, "n/other/0000-46-00-0"));
	hold(3, NULL, 400);
	assert_first_pf_has("3", "600M");
}

static void test_many_vfs_keep_their_places_in_several_slices(void **state)
{
	(void)state;
	configure("{pool: fast}");
	add_vfs("fast", TREE_APART, 256);
	bench.candidates[0].availability = CANDIDATE_UNAVAILABLE;
	assert_int_equal(json_length(slice(DRA_SHAPE_PER_VF, "n/fast/0000-81-00-0")), 127);
	assert_int_equal(json_length(slice(DRA_SHAPE_PER_VF, "n/fast/0000-81-00-0/2")), 128);
}

static size_t vfs_offered(void)
{
	return json_length(slice(DRA_SHAPE_PER_VF, "n/fast/0000-46-00-0"));
}

static void test_no_more_vfs_are_offered_than_the_least_rate_allows(void **state)
{
	(void)state;
	two_pfs("{pool: fast, minTxRate: 400M}, {pool: fast, minTxRate: 700M}, {pool: other}");
	assert_int_equal(vfs_offered(), 2);
	give(0, "vf-0000-00-00-0", 0);
	assert_int_equal(vfs_offered(), 2);
	hold(0, pod(0), 400);
	assert_int_equal(vfs_offered(), 2);
	hold(0, pod(0), 700);
	assert_int_equal(vfs_offered(), 1);
	configure("{pool: fast, minTxRate: 400M}, {pool: fast}");
	assert_int_equal(vfs_offered(), 3);
}

static void test_interfaces_go_where_the_scheduler_has_booked_their_rates(void **state)
{
	(void)state;
	two_pfs("{pool: fast, minTxRate: 300M, count: 2}, {pool: fast, minTxRate: 800M}");
	give(0, PF_A, 800);
	give(0, PF_B, 300);
	assert_contains(choose(pod(0)), "net2 of policy \"p\" needs a claim");
	give(0, PF_B, 299);
	assert_contains(choose(pod(0)), "with a bandwidth of 300M");
	give(0, PF_B, 300);
	assert_string_equal(choose(pod(0)), "3 4 0");
	assert_contains(choose(pod(1)), "the pod has none");
}

static void test_names_rails_and_single_vfs_decide_the_pairing(void **state)
{
	(void)state;
	two_pfs("{pool: fast, count: 2}");
	TEXT_COPY(give(0, "vf-0000-00-01-0", 0)->request, "net2/second-choice");
	give(0, "vf-0000-00-02-0", 0);
	assert_string_equal(choose(pod(0)), "2 1");
	hold(2, NULL, 0);
	assert_contains(choose(pod(0)), "0000:00:02.0: it is held by ml/holder");

	configure("{pool: fast, count: 2, placement: onePerPf}");
	give(1, PF_B, 0);
	give(1, PF_B, 0);
	assert_contains(choose(pod(1)), "on rail 1");
	give(1, PF_A, 0);
	assert_string_equal(choose(pod(1)), "0 3");
	/* The last VF there is one that another claim names. */
	hold(0, NULL, 0);
	assert_contains(choose(pod(1)), "where nothing is free");
}

static void test_others_leave_a_claim_its_vf_and_its_bandwidth(void **state)
{
	const struct owner container = { 0 };

	(void)state;
	configure("{pool: fast, minTxRate: 500M}");
	add_vfs("fast", TREE_SAME_SWITCH, 2);
	give(0, PF_A, 500);
	assert_string_equal(choose(&container), "1");
	bench.claims[0].grants[0].mbps = 600;
	assert_contains(choose(&container), "400 of 1000 Mbit/s left");
	hold(0, pod(0), 500);
	assert_contains(choose(&container), "400 of 1000 Mbit/s left");
	/* After a change of shape, nobody has counted this one's rate. */
	give(1, "vf-0000-00-01-0", 0);
	assert_contains(choose(pod(1)), "400 of 1000 Mbit/s left");
}

static void test_claims_do_not_starve_each_other_after_a_loss(void **state)
{
	(void)state;
	configure("{pool: fast}");
	add_vfs("fast", TREE_SAME_SWITCH, 1);
	give(0, PF_A, 0);
	give(1, PF_A, 0);
	assert_string_equal(choose(pod(0)), "0");
	assert_string_equal(choose(pod(1)), "0");
	give(2, PF_B, 0);
	assert_contains(choose(pod(2)), "not in pool fast now");
}

static void test_one_interface_gets_shares_of_different_hcas(void **state)
{
	(void)state;
	configure("{pool: ib, count: 2}, {pool: ib}");
	add_shares("ib0");
	add_shares("ib1");
	assert_string_equal(capacity(slice(DRA_SHAPE_SHARED, "n/ib/ib1"), "shares"), "2");
	assert_string_equal(json_get_text(json_at(slice(DRA_SHAPE_PER_VF, "n/ib/ib1"), 1), "name"),
			    "share-ib1-1");
	give(0, "hca-ib0", 0);
	give(0, "hca-ib0", 0);
	give(0, "hca-ib1", 0);
	choose(pod(0));
	assert_true(text_equal(bench.chosen, "0 2 1") || text_equal(bench.chosen, "1 2 0"));
}

static void test_quantities_are_read_in_every_notation(void **state)
{
	static const char *const same[] = { "6G",    "6000M",  "6000000k",  "6000000000",
					    "6e9",   "+.6E10", "5859375Ki", "6000000000000m",
					    "0.006T" };
	static const char *const wrong[] = {
		"", "G", "-1", "6 G", "6g", "6Gb", "6e", "1.2.3", "6ki"
	};
	uint32_t mbps;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		assert_true(quantity_to_mbps(same[i], &mbps) == 0 && mbps == 6000);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(quantity_to_mbps(wrong[i], &mbps), -EINVAL);
	assert_true(quantity_to_mbps("599999999", &mbps) == 0 && mbps == 599);
	assert_true(quantity_to_mbps("99999999999999999999999Ei", &mbps) == 0 &&
		    mbps == UINT32_MAX);
}

static void test_only_sound_releases_share_and_names_stay_apart(void **state)
{
	(void)state;
	assert_true(shape_release_can_share("v1.35.0-eks-1") &&
		    shape_release_can_share("v1.100.0"));
	assert_false(shape_release_can_share("v1.34.9+k3s1") || shape_release_can_share("v1.") ||
		     shape_release_can_share("v1.4.35"));
	assert_string_equal(dns_label("a-b").text, "a-b");
	assert_string_not_equal(dns_label("a_b").text, dns_label("A.b").text);
	assert_non_null(text_after(dns_label("A.b").text, "a-b-"));
}

static void test_the_config_says_what_dra_needs(void **state)
{
	static const struct refusal cases[] = {
		{ "sources: {dra: true}", "sources.dra needs the Kubernetes API" },
		{ "sources: {dra: true, api: true, nri: false}", "sources.dra needs NRI" },
		{ "sources: {dra: {shape: both}}", "auto, shared or perVf" },
		{ POOL("selectors: {pfNames: a}, dra: true"), "add sources: {dra: true}" },
		{ SOURCES POOL("selectors: {pfNames: a}, requireRequest: true"), "dra: false" },
	};

	(void)state;
	assert_all_refused(cases);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, forget, forget)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_pf_offers_all_but_what_the_scheduler_does_not_count),
		TEST(test_pools_on_one_pf_never_offer_its_speed_twice),
		TEST(test_many_vfs_keep_their_places_in_several_slices),
		TEST(test_no_more_vfs_are_offered_than_the_least_rate_allows),
		TEST(test_interfaces_go_where_the_scheduler_has_booked_their_rates),
		TEST(test_names_rails_and_single_vfs_decide_the_pairing),
		TEST(test_others_leave_a_claim_its_vf_and_its_bandwidth),
		TEST(test_claims_do_not_starve_each_other_after_a_loss),
		TEST(test_one_interface_gets_shares_of_different_hcas),
		TEST(test_quantities_are_read_in_every_notation),
		TEST(test_only_sound_releases_share_and_names_stay_apart),
		TEST(test_the_config_says_what_dra_needs),
	};

	return cmocka_run_group_tests(tests, gpu_tree_setup, gpu_tree_teardown);
}
