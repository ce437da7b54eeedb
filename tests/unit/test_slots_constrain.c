/* SPDX-License-Identifier: Apache-2.0 */
#include "base/jobs.h"
#include "base/loop.h"
#include "core/workload.h"
#include "sources/deviceplugin/deviceplugin.h"
#include "sources/deviceplugin/slots.h"
#include "gpu_tree.h"
#include "slots_node.h"

#define POD "ml/pod"
#define PF_A TREE_SAME_HOST_BRIDGE
#define PF_B TREE_APART
#define DEVICES_MAX 8

static const char yaml[] =
	"sources: {kubelet: {dir: /k}}\n"
	"pools: [{name: a, selectors: {pfNames: [a]}}]\n"
	"policies:\n"
	"- {name: one, match: {namespaces: [ml], matchLabels: {net: one}}, interfaces: [{pool: a}]}\n"
	"- name: rails\n"
	"  match: {namespaces: [ml], matchLabels: {net: rails}}\n"
	"  interfaces: [{pool: a, count: 2, placement: onePerPf}]\n"
	"- name: paid\n"
	"  match: {namespaces: [ml], matchLabels: {net: paid}}\n"
	"  interfaces: [{pool: a, minTxRate: 6G}]\n";

/* A core with free VFs and one pod. */
struct bench {
	void *root;
	struct config *config;
	struct core core;
	struct slots slots;
	struct workload pod;
	struct pod_resources *pods;
	struct hardware hardware[DEVICES_MAX];
	enum availability availability[DEVICES_MAX];
	size_t count;
	struct error error;
	struct buffer chosen;
};

static void stop_loop(void *userdata)
{
	loop_exit(userdata);
}

static void answer_at_once(void *userdata)
{
	((struct bench *)userdata)->slots.listed_usec = UINT64_MAX;
}

static int setup(void **state)
{
	struct bench *bench = calloc(1, sizeof(*bench));
	struct core *core = &bench->core;

	gpu_tree_setup(&bench->root);
	core->config = bench->config = slots_config(yaml);
	assert_int_equal(loop_new(&core->loop), 0);
	assert_int_equal(jobs_new(core->loop, stop_loop, core->loop, &core->jobs), 0);
	assert_int_equal(watch_new_timer(core->loop, stop_loop, core->loop, &core->reconcile_timer),
			 0);
	bench->slots = (struct slots){
		.core = core, .root = bench->root, .ask = answer_at_once, .userdata = bench
	};
	slots_open(&bench->slots, &deviceplugin_source);
	bench->pods = &bench->slots.pods;
	bench->pod =
		(struct workload){ .core = core,
				   .owner = { .is_pod = true, .namespace = "ml", .name = "pod" } };
	assert_non_null(pod_resources_add(bench->pods, POD));
	*state = bench;
	return 0;
}

static int teardown(void **state)
{
	struct bench *bench = *state;

	if (!LIST_EMPTY(&bench->core.allocators))
		slots_close(&bench->slots);
	labels_clear(&bench->pod.request.labels);
	buffer_clear(&bench->chosen);
	watch_free(&bench->core.reconcile_timer);
	jobs_free(&bench->core.jobs);
	loop_free(&bench->core.loop);
	config_free(&bench->config);
	gpu_tree_teardown(&bench->root);
	free(bench);
	return 0;
}

static void add(struct bench *bench, const char *pf, int32_t node, size_t count)
{
	for (; count > 0; count--, bench->count++) {
		struct hardware *hardware = &bench->hardware[bench->count];

		*hardware = (struct hardware){ .is_vf = true, .numa_node = node };
		TEXT_FORMAT(hardware->id, "vf%zu", bench->count);
		TEXT_COPY(hardware->pf_pci, pf);
	}
}

/* The PFs that the pod gets with that label, or why it gets none. */
static const char *choose(struct bench *bench, const char *net)
{
	const struct subject subject = { .namespace = "ml",
					 .labels = &bench->pod.request.labels,
					 .annotations = &bench->pod.request.annotations };
	struct candidate items[DEVICES_MAX];
	struct candidates candidates = { .items = items, .count = bench->count };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	int r;

	for (size_t i = 0; i < bench->count; i++)
		items[i] = (struct candidate){ .hardware = &bench->hardware[i],
					       .pool = "a",
					       .availability = bench->availability[i],
					       .pf_speed_mbps = 10000 };
	labels_set(&bench->pod.request.labels, "net", net);
	if (allocators_awaited(&bench->core, &bench->pod.owner))
		loop_run(bench->core.loop);
	assert_null(allocators_awaited(&bench->core, &bench->pod.owner));
	assert_int_equal(plan_match(bench->config, &subject, NULL, &plan, NULL), 0);
	r = allocators_constrain(&bench->core, &bench->pod.owner, &plan, &candidates,
				 &bench->error);
	if (r == 0)
		r = plan_choose(&plan, items, bench->count, NULL, &bench->error);
	buffer_clear(&bench->chosen);
	for (size_t i = 0; r == 0 && i < plan.count; i++)
		buffer_printf(&bench->chosen, "%s%s", i ? " " : "",
			      bench->hardware[plan.ifaces[i].candidate].pf_pci);
	strv_clear(&candidates.reasons);
	allocators_forget(&bench->core, &bench->pod.owner);
	return r < 0 ? bench->error.message : buffer_text(&bench->chosen);
}

static void test_the_slots_node_counts_unless_the_rest_of_the_pod_is_elsewhere(void **state)
{
	struct bench *bench = *state;
	struct pod *pod;

	add(bench, PF_A, 0, 1);
	add(bench, PF_B, 1, 1);
	assert_string_equal(choose(bench, "one"), PF_A);
	pod = slots_hold(bench->pods, POD, "a", "numa1-0", 1);
	assert_string_equal(choose(bench, "one"), PF_B);
	pod->device_nodes = 1;
	assert_string_equal(choose(bench, "one"), PF_A);
	pod->memory_nodes = 2;
	assert_string_equal(choose(bench, "one"), PF_B);
	pod->cpu_nodes = 1;
	assert_string_equal(choose(bench, "one"), PF_A);
	pod->cpu_nodes = 3;
	assert_string_equal(choose(bench, "one"), PF_B);
}

static void test_the_device_that_is_kept_is_on_the_pods_node(void **state)
{
	struct bench *bench = *state;

	add(bench, PF_A, 0, 1);
	add(bench, PF_B, 1, 2);
	slots_hold(bench->pods, "ml/other", "a", "numa0-0", 1);
	assert_string_equal(choose(bench, "one"), PF_B);
}

static void test_rails_across_nodes_yield_to_pending_slots_only_without_slots(void **state)
{
	struct bench *bench = *state;

	add(bench, PF_A, 0, 2);
	add(bench, PF_B, 1, 2);
	slots_hold(bench->pods, "ml/other", "a", "numa1-0", 1);
	slots_hold(bench->pods, "ml/third", "a", "numa1-1", 1);
	assert_contains(choose(bench, "rails"), "needs \"vfplug.io/a: 2\"");
	slots_hold(bench->pods, POD, "a", "numa0-0", 2);
	assert_string_equal(choose(bench, "rails"), PF_A " " PF_B);
}

static void test_bandwidth_is_kept_beside_the_pods_device(void **state)
{
	struct bench *bench = *state;

	add(bench, PF_A, 0, 3);
	slots_hold(bench->pods, POD, "a", "numa0-0", 1);
	slots_hold(bench->pods, "ml/other", "a", "numa0-1", 1);
	slots_hold(bench->pods, "ml/other", "a-bandwidth", "numa0-0", 5);
	assert_contains(choose(bench, "paid"), "holds 0, and needs \"vfplug.io/a-bandwidth: 6\"");
	assert_string_equal(choose(bench, "one"), PF_A);
	add(bench, PF_B, 1, 1);
	assert_string_equal(choose(bench, "paid"), PF_B);
}

static void test_a_pool_can_require_the_whole_bandwidth_request(void **state)
{
	struct bench *bench = *state;

	add(bench, PF_A, 0, 1);
	bench->config->pools[0].require_bandwidth_request = true;
	assert_string_equal(choose(bench, "one"), PF_A);
	assert_contains(choose(bench, "paid"),
			"pool a has requireBandwidthRequest: the pod holds 0");
	slots_hold(bench->pods, POD, "a-bandwidth", "numa0-0", 5);
	assert_contains(choose(bench, "paid"), "holds 5, and needs \"vfplug.io/a-bandwidth: 6\"");
	slots_hold(bench->pods, POD, "a-bandwidth", "numa0-5", 1);
	assert_string_equal(choose(bench, "paid"), PF_A);
}

static void test_bandwidth_is_kept_for_an_allocation_that_has_no_pod_yet(void **state)
{
	const struct unit units[] = { UNIT(0, 0), UNIT(0, 1), UNIT(0, 2), UNIT(0, 3), UNIT(0, 4) };
	struct bench *bench = *state;

	add(bench, PF_A, 0, 1);
	assert_string_equal(choose(bench, "paid"), PF_A);
	pod_resources_grant(bench->pods, "vfplug.io/a-bandwidth", units, ARRAY_SIZE(units), 1);
	assert_contains(choose(bench, "paid"), "a-bandwidth: 6");
}

static void test_bandwidth_that_is_kept_beside_a_leaving_device_does_not_leave_with_it(void **state)
{
	struct bench *bench = *state;

	add(bench, PF_A, 0, 2);
	bench->availability[0] = bench->availability[1] = CANDIDATE_SOON;
	slots_hold(bench->pods, POD, "a", "numa0-0", 1);
	slots_hold(bench->pods, "ml/other", "a", "numa0-1", 1);
	slots_hold(bench->pods, "ml/other", "a-bandwidth", "numa0-0", 5);
	assert_contains(choose(bench, "paid"), "holds 0, and needs \"vfplug.io/a-bandwidth: 6\"");
	assert_string_equal(choose(bench, "one"), PF_A);
}

static void test_a_pod_that_the_kubelet_has_dropped_holds_nothing(void **state)
{
	struct bench *bench = *state;

	bench->config->attach_timeout_usec = 0;
	add(bench, PF_A, 0, 1);
	slots_hold(bench->pods, POD, "a", "numa0-0", 1)->gone_usec = 1;
	slots_hold(bench->pods, "ml/heir", "a", "numa0-0", 1);
	assert_contains(choose(bench, "one"), "kept for ml/heir");
	assert_contains(bench->error.message, "does not list the pod");
}

static void test_nothing_is_given_away_once_the_source_has_stopped(void **state)
{
	struct bench *bench = *state;

	bench->config->attach_timeout_usec = 0;
	add(bench, PF_A, 0, 1);
	slots_hold(bench->pods, "ml/other", "a", "numa0-0", 1);
	slots_close(&bench->slots);
	assert_contains(choose(bench, "one"), "sources.kubelet has stopped");
}

static void test_a_sandbox_that_outstays_its_namesakes_first_minute_costs_a_slot(void **state)
{
	struct bench *bench = *state;
	struct workload namesake = bench->pod, *workloads[] = { &bench->pod, &namesake };
	struct candidate item = { .hardware = bench->hardware,
				  .pool = "a",
				  .availability = CANDIDATE_TAKEN,
				  .owner = &bench->pod.owner };
	const struct candidates candidates = { .items = &item, .count = 1 };
	CLEANUP(usage_clear) struct usage usage = { 0 };
	CLEANUP(usage_clear) struct usage later = { 0 };

	bench->core.workloads = workloads;
	bench->core.workload_count = ARRAY_SIZE(workloads);
	namesake.begun_usec = clock_now_usec();
	assert_int_equal(slots_usage(&bench->slots, &candidates, true, &usage), 0);
	namesake.begun_usec -= 60 * USEC_PER_SEC;
	assert_int_equal(slots_usage(&bench->slots, &candidates, true, &later), 0);
	assert_int_equal(usage.devices[0].state, USAGE_SOON);
	assert_int_equal(later.devices[0].state, USAGE_HELD);
	assert_null(later.devices[0].pod);
}

static void test_the_pf_under_the_gpus_switch_is_preferred(void **state)
{
	struct bench *bench = *state;

	add(bench, TREE_SAME_HOST_BRIDGE, 0, 1);
	add(bench, TREE_SAME_ROOT_PORT, 0, 1);
	add(bench, TREE_SAME_SWITCH, 0, 1);
	assert_string_equal(choose(bench, "one"), TREE_SAME_HOST_BRIDGE);
	strv_add(&pod_resources_find(bench->pods, POD)->device_ids, "unknown");
	strv_add(&pod_resources_find(bench->pods, POD)->device_ids, TREE_GPU_UUID);
	assert_string_equal(choose(bench, "one"), TREE_SAME_SWITCH);
}

static void test_slots_mean_nothing_in_a_pool_that_uses_dra(void **state)
{
	struct bench *bench = *state;

	bench->config->pools[0].dra = true;
	add(bench, PF_A, 0, 1);
	slots_hold(bench->pods, "ml/other", "a", "numa0-0", 1);
	assert_string_equal(choose(bench, "one"), PF_A);
	assert_null(strstr(choose(bench, "rails"), "resources.limits"));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_the_slots_node_counts_unless_the_rest_of_the_pod_is_elsewhere),
		TEST(test_the_device_that_is_kept_is_on_the_pods_node),
		TEST(test_rails_across_nodes_yield_to_pending_slots_only_without_slots),
		TEST(test_bandwidth_is_kept_beside_the_pods_device),
		TEST(test_a_pool_can_require_the_whole_bandwidth_request),
		TEST(test_bandwidth_is_kept_for_an_allocation_that_has_no_pod_yet),
		TEST(test_bandwidth_that_is_kept_beside_a_leaving_device_does_not_leave_with_it),
		TEST(test_a_pod_that_the_kubelet_has_dropped_holds_nothing),
		TEST(test_nothing_is_given_away_once_the_source_has_stopped),
		TEST(test_a_sandbox_that_outstays_its_namesakes_first_minute_costs_a_slot),
		TEST(test_the_pf_under_the_gpus_switch_is_preferred),
		TEST(test_slots_mean_nothing_in_a_pool_that_uses_dra),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
