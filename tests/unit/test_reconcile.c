/* SPDX-License-Identifier: Apache-2.0 */
/* The reconciler under a toy source, with a played clock, namespaces and devices. */
#include <signal.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "core/address_state.h"
#include "core/allocate.h"
#include "core/allocator.h"
#include "core/attachment_list.h"
#include "core/carrier.h"
#include "core/conflict.h"
#include "core/device.h"
#include "core/health.h"
#include "core/inventory.h"
#include "core/label_source.h"
#include "core/num_vfs.h"
#include "core/pf_mtu.h"
#include "core/provision.h"
#include "core/reconcile.h"
#include "core/request.h"
#include "core/transition.h"
#include "plan/plan.h"
#include "unit.h"

#define COOKIE 7

static const char config_text[] =
	"sources: {api: true}\n"
	"pools: [{name: p, selectors: {ifNames: [dev0]}}]\n"
	"policies: [{name: fast, match: {namespaces: [ml], matchLabels: {net: fast}},\n"
	"            interfaces: [{pool: p, count: 2}]},\n"
	"  {name: a, live: true, match: {namespaces: ml, matchLabels: {a: y}},\n"
	"   interfaces: {pool: p}},\n"
	"  {name: b, live: true, match: {namespaces: ml, matchLabels: {b: y}},\n"
	"   interfaces: {pool: p, count: 2}}]\n";

static const struct source_type retrying = { .name = "toy", .flags = SOURCE_RETRIES };
static const struct source_type pods = { .name = "pods", .flags = SOURCE_PODS | SOURCE_RETRIES };
static const struct source_type containers = { .name = "boxes", .flags = SOURCE_BY_PROCESS };
static const struct source_type refusing = { .name = "once" };

static struct {
	struct core core;
	struct config *config;
	char directory[32];
	struct device device;
	int allocate_result;
	bool time_is_up;
	struct labels labels; /* the workload's of the moment */
	uint64_t revision; /* 0: they are not known */
	struct error error;
} node;

int netns_open(const char *path, struct netns *ret)
{
	(void)path;
	*ret = (struct netns){ .fd = -1, .inode = COOKIE, .cookie = COOKIE };
	return 0;
}

int netns_inode(const char *path, uint64_t *ret)
{
	(void)path;
	*ret = COOKIE;
	return 0;
}

void netns_close(struct netns *netns)
{
	(void)netns;
}

int netns_run(int netns_fd, int (*function)(void *userdata), void *userdata)
{
	(void)netns_fd;
	return function(userdata);
}

void core_schedule(struct core *core)
{
	(void)core;
}

bool core_is_due(struct core *core, uint64_t due_usec)
{
	(void)core;
	(void)due_usec;
	return node.time_is_up;
}

uint64_t backoff_next(uint64_t *backoff_usec, uint64_t min_usec, uint64_t max_usec)
{
	(void)max_usec;
	return *backoff_usec = min_usec;
}

void inventory_request_scan(struct core *core, bool now)
{
	(void)now;
	core->scans_started = core->scans_done + 1;
}

bool num_vfs_is_changing(const struct core *core)
{
	return !core;
}

bool pf_mtu_is_changing(const struct core *core)
{
	return !core;
}

bool provision_is_pending(const struct core *core)
{
	return !core;
}

const struct attachment *conflict_of(const struct attachment *attachment)
{
	(void)attachment;
	return NULL;
}

const char *carrier_cause(const struct attachment *attachment)
{
	(void)attachment;
	return "";
}

bool address_is_contested(const struct attachment *attachment, struct error *reason)
{
	(void)attachment, (void)reason;
	return false;
}

/* Only trials need these two. */
int candidates_list(const struct core *core, struct candidates *candidates)
{
	(void)core, (void)candidates;
	return -ENOSYS;
}

void candidates_clear(struct candidates *candidates)
{
	(void)candidates;
}

int allocate_devices(struct workload *workload, struct plan *plan, struct error *error)
{
	if (node.allocate_result < 0)
		return error_set(error, node.allocate_result, "no luck");
	for (size_t i = 0; i < plan->count; i++) {
		struct attachment *attachment = calloc(1, sizeof(*attachment));

		if (!attachment || !(attachment->lease = calloc(1, sizeof(*attachment->lease))))
			abort();
		attachment->core = &node.core;
		attachment->workload = workload;
		attachment->device = &node.device;
		attachment->lease->position = workload_is_adding(workload)
						      ? request_free_position(workload)
						      : (uint32_t)i;
		attachment->lease->policy = plan->ifaces[i].policy->name;
		attachment->lease->pool = "p";
		assert_int_equal(
			ARRAY_APPEND(workload->attachments, workload->attachment_count, attachment),
			0);
	}
	return 0;
}

void attachment_release(struct attachment *attachment)
{
	attachment->state = ATTACHMENT_RELEASING;
}

void attachment_save_owner(struct attachment *attachment)
{
	(void)attachment;
}

static int set_up(void **state)
{
	static const struct source_type *const no_sources[] = { NULL };

	(void)state;
	memset(&node, 0, sizeof(node));
	TEXT_COPY(node.directory, "/tmp/vfplug-test-XXXXXX");
	assert_non_null(mkdtemp(node.directory));
	if (config_load_text("test", config_text, strlen(config_text), &node.config, &node.error) <
	    0)
		fail_msg("%s", node.error.message);
	node.core.config = node.config;
	node.core.sources = no_sources;
	node.core.paths.runtime_dir = node.directory;
	return 0;
}

static void finish_releases(struct workload *workload)
{
	for (size_t i = workload->attachment_count; i-- > 0;) {
		struct attachment *attachment = workload->attachments[i];

		assert_int_equal(attachment->state, ATTACHMENT_RELEASING);
		free(attachment->lease);
		free(attachment);
	}
	workload->attachment_count = 0;
}

/* From whatever phase a test has left it in, a workload ends, and only once it has no device. */
static int tear_down(void **state)
{
	(void)state;
	while (node.core.workload_count > 0) {
		struct workload *workload = node.core.workloads[0];

		workload_end(workload);
		assert_int_equal(reconcile_workload(workload), workload->attachment_count > 0);
		finish_releases(workload);
		assert_false(reconcile_workload(workload));
		workload_free(workload);
	}
	assert_false(file_exists("%s/workloads/%d.json", node.directory, COOKIE));
	free(node.core.workloads);
	labels_clear(&node.labels);
	config_free(&node.config);
	shell("rm -r %s", node.directory);
	return 0;
}

static struct workload_info info_of(const struct source_type *source, char *net)
{
	static struct label label = { .key = "net" };
	static const struct labels labels = { &label, 1 };

	label.value = net;
	return (struct workload_info){ .source = source,
				       .id = "a",
				       .namespace = "ml",
				       .name = "a",
				       .netns_path = "/run/netns/a",
				       .labels = &labels };
}

static struct workload *add(const struct source_type *source, char *net)
{
	const struct workload_info info = info_of(source, net);
	struct workload *workload;

	assert_int_equal(core_workload_add(&node.core, &info, &workload, &node.error), 0);
	return workload;
}

static void assert_reaches(struct workload *workload, enum workload_phase phase)
{
	assert_true(reconcile_workload(workload));
	assert_int_equal(workload->phase, phase);
}

static struct workload *add_ready(const struct source_type *source)
{
	struct workload *workload = add(source, "fast");

	workload->attachments[0]->state = ATTACHMENT_ATTACHED;
	assert_reaches(workload, WORKLOAD_ATTACHING);
	workload->attachments[1]->state = ATTACHMENT_ATTACHED;
	assert_reaches(workload, WORKLOAD_READY);
	return workload;
}

static void test_a_new_source_gets_its_workloads_attached_and_released(void **state)
{
	struct workload *workload = add_ready(&retrying);

	(void)state;
	assert_string_equal(workload->owner.source, "toy");
	assert_ptr_equal(add(&retrying, "fast"), workload);
	core_workload_remove(&node.core, &retrying, "a");
	assert_int_equal(workload->phase, WORKLOAD_ENDING);
}

static void test_only_a_pod_is_kept_when_nothing_matches(void **state)
{
	(void)state;
	assert_null(add(&retrying, "other"));
	assert_int_equal(node.core.workload_count, 0);
	assert_null(add(&pods, "other"));
	assert_reaches(node.core.workloads[0], WORKLOAD_IDLE);
}

static void test_a_full_pool_refuses_only_after_a_new_scan_and_is_tried_again(void **state)
{
	struct workload *workload;

	(void)state;
	node.allocate_result = -ENOSPC;
	workload = add(&retrying, "fast");
	assert_reaches(workload, WORKLOAD_PLANNING);
	node.core.scans_done++;
	assert_reaches(workload, WORKLOAD_ROLLING_BACK);
	assert_reaches(workload, WORKLOAD_FAILED);
	node.allocate_result = 0;
	assert_reaches(workload, WORKLOAD_FAILED);
	workloads_retry(&node.core, true);
	assert_reaches(workload, WORKLOAD_ATTACHING);
}

static void test_one_failed_device_rolls_all_back_and_ends_what_is_not_retried(void **state)
{
	struct workload *workload = add(&refusing, "fast");

	(void)state;
	workload_fail(workload, -EIO, "move", "first", false);
	workload_fail(workload, -EIO, "move", "second", false);
	assert_reaches(workload, WORKLOAD_ROLLING_BACK);
	assert_string_equal(workload->reason, "first");
	finish_releases(workload);
	assert_reaches(workload, WORKLOAD_ENDING);
}

static void test_a_bad_device_is_replaced_three_times(void **state)
{
	struct workload *workload = add(&retrying, "fast");

	(void)state;
	for (int i = 0; i < 3; i++) {
		workload_fail(workload, -EIO, "record", "bad", true);
		assert_reaches(workload, WORKLOAD_REPLANNING);
		finish_releases(workload);
		assert_reaches(workload, WORKLOAD_PLANNING);
		node.core.scans_done++;
		assert_reaches(workload, WORKLOAD_ATTACHING);
		assert_null(workload->reason);
	}
	workload_fail(workload, -EIO, "record", "bad", true);
	assert_reaches(workload, WORKLOAD_ROLLING_BACK);
}

static void test_an_attach_times_out(void **state)
{
	struct workload *workload = add(&retrying, "fast");

	(void)state;
	node.time_is_up = true;
	assert_reaches(workload, WORKLOAD_ROLLING_BACK);
	assert_int_equal(workload->failure, -ETIME);
}

static void test_a_detach_is_stored_first_and_its_source_does_not_undo_it(void **state)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };
	struct workload *workload = add_ready(&retrying);

	(void)state;
	reconcile_detach(workload);
	assert_int_equal(workload_file_load(node.directory, "", COOKIE, &file, &node.error), 0);
	assert_true(file.request.detached);
	assert_reaches(workload, WORKLOAD_DETACHING);
	finish_releases(workload);
	assert_reaches(workload, WORKLOAD_DETACHED);
	assert_null(add(&retrying, "fast"));
	assert_reaches(workload, WORKLOAD_DETACHED);
}

static void test_a_detach_ends_what_no_source_would_bring_back(void **state)
{
	struct workload *workload = add_ready(&refusing);

	(void)state;
	reconcile_detach(workload);
	assert_int_equal(workload->phase, WORKLOAD_ENDING);
}

static void test_only_a_lease_that_the_request_lacks_is_released(void **state)
{
	struct workload *workload = add_ready(&retrying);

	(void)state;
	assert_int_equal(text_replace(&workload->request.policies.items[1], "slow"), 0);
	assert_reaches(workload, WORKLOAD_READY);
	assert_int_equal(workload->attachments[0]->state, ATTACHMENT_ATTACHED);
	assert_int_equal(workload->attachments[1]->state, ATTACHMENT_RELEASING);
}

static void test_a_reservation_waits_for_its_container_until_the_timeout(void **state)
{
	const struct workload_info info = info_of(&containers, "fast");
	struct workload *workload;
	uint64_t reservation;

	(void)state;
	assert_int_equal(reservation_new(&node.core, &info, &reservation, &node.error), 0);
	workload = reservation_find(&node.core, reservation);
	assert_reaches(workload, WORKLOAD_RESERVED);
	node.time_is_up = true;
	assert_reaches(workload, WORKLOAD_ENDING);
	assert_null(reservation_find(&node.core, reservation));
}

static void test_what_degrades_a_workload_is_in_its_file(void **state)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };
	struct workload *workload = add_ready(&retrying);

	(void)state;
	workload->health.nodes_changed = true;
	assert_int_equal(health_add_unedited(workload, "box", getpid()), 0);
	assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_DEGRADED);
	assert_int_equal(workload_file_load(node.directory, "", COOKIE, &file, &node.error), 0);
	assert_true(file.health.nodes_changed);
	assert_int_equal(file.health.unedited_count, 1);
	assert_int_equal(file.health.unedited[0].pid, getpid());
	assert_int_equal(file.request.policies.count, 2);
	assert_string_equal(labels_get(&file.request.labels, "net"), "fast");
}

static void test_a_stored_problem_stands_until_each_interface_is_checked(void **state)
{
	struct workload *workload = add_ready(&retrying);

	(void)state;
	workload->unchecked = true;
	workload->health.interface_problem = strdup("net2 is lost");
	for (size_t i = 0; i < 2; i++) {
		health_advance(&node.core);
		assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_DEGRADED);
		workload->attachments[i]->checked = true;
	}
	health_advance(&node.core);
	assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_READY);
}

static volatile sig_atomic_t refused_writes;

static void count_refused_write(int number)
{
	(void)number;
	refused_writes++;
}

static void test_a_full_disk_costs_one_write_a_pass_and_the_files_follow_later(void **state)
{
	struct rlimit limit;

	(void)state;
	for (uint64_t cookie = COOKIE; cookie < COOKIE + 3; cookie++) {
		struct workload *workload = workload_new(&node.core, &retrying);

		workload->owner.netns_cookie = cookie;
		workload->file_stale = true;
	}
	node.core.store_error_logged_usec = clock_now_usec();
	signal(SIGXFSZ, count_refused_write);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	health_advance(&node.core);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
	assert_int_equal(refused_writes, 1);
	health_advance(&node.core);
	for (int i = 0; i < 3; i++)
		assert_true(file_exists("%s/workloads/%d.json", node.directory, COOKIE + i));
}

static struct namespace_labels of_namespace(void *userdata, const char *name)
{
	(void)userdata, (void)name;
	return (struct namespace_labels){ 0 };
}

static bool of_workload(void *userdata, const struct owner *owner, struct current_labels *ret)
{
	(void)userdata, (void)owner;
	*ret = (struct current_labels){ .labels = &node.labels, .revision = node.revision };
	return node.revision > 0;
}

static void relabel(const char *key, const char *value)
{
	static const struct label_source source = { of_namespace, of_workload, NULL };

	core_set_label_source(&node.core, &source);
	assert_int_equal(labels_set(&node.labels, key, value), 0);
	node.revision++;
}

/* Ends every job that is under way, and returns how many of them were releases. */
static size_t finish_jobs(struct workload *workload)
{
	const size_t before = workload->attachment_count;

	for (size_t i = before; i-- > 0;) {
		struct attachment *attachment = workload->attachments[i];

		if (attachment->state != ATTACHMENT_RELEASING) {
			attachment->state = ATTACHMENT_ATTACHED;
			continue;
		}
		free(attachment->lease);
		free(attachment);
		ARRAY_REMOVE(workload->attachments, workload->attachment_count, i);
	}
	return before - workload->attachment_count;
}

/* The policy of each position, by its first letter. */
static void assert_stored(const char *letters)
{
	CLEANUP(workload_file_clear) struct workload_file file = { 0 };

	assert_int_equal(workload_file_load(node.directory, "", COOKIE, &file, &node.error), 0);
	assert_true(file.request.relabelled);
	assert_int_equal(file.request.policies.count, strlen(letters));
	for (size_t i = 0; letters[i]; i++)
		assert_int_equal(file.request.policies.items[i][0], letters[i]);
}

static void add_live(struct workload *workload, const char *key)
{
	relabel(key, "y");
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	assert_int_equal(finish_jobs(workload), 0);
	assert_reaches(workload, WORKLOAD_READY);
}

static void test_an_addition_is_stored_only_when_it_is_whole_and_holds_no_container(void **state)
{
	struct workload *workload = add_ready(&pods);

	(void)state;
	relabel("b", "y");
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	workload->attachments[2]->state = ATTACHMENT_ATTACHED;
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	assert_stored("ff");
	assert_false(workload_is_pending(workload));
	assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_READY);
	assert_int_equal(finish_jobs(workload), 0);
	assert_reaches(workload, WORKLOAD_READY);
	assert_stored("ffbb");
}

static void test_a_position_is_used_again_and_no_other_moves(void **state)
{
	struct workload *workload = add_ready(&pods);

	(void)state;
	add_live(workload, "b");
	add_live(workload, "a");
	relabel("b", "n");
	assert_reaches(workload, WORKLOAD_READY);
	assert_stored("ff--a");
	assert_int_equal(finish_jobs(workload), 2);
	assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_READY);
	add_live(workload, "b");
	assert_stored("ffbba");
}

static void test_a_failed_addition_releases_only_itself_and_holds_up_no_other(void **state)
{
	struct workload *workload = add_ready(&pods);

	(void)state;
	relabel("a", "y");
	relabel("b", "y");
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	workload_fail(workload, -EIO, "move", "broken", true);
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	assert_int_equal(finish_jobs(workload), 1);
	assert_reaches(workload, WORKLOAD_READY);
	assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_DEGRADED);
	assert_non_null(strstr(node.error.message, "policy \"a\": broken"));
	assert_reaches(workload, WORKLOAD_READY);

	node.time_is_up = true;
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	assert_int_equal(finish_jobs(workload), 0);
	assert_reaches(workload, WORKLOAD_READY);
	assert_int_equal(workload_state(workload, &node.error), WORKLOAD_STATE_READY);
}

static void test_an_idle_pod_gets_an_addition_that_its_label_can_call_off(void **state)
{
	struct workload *workload;

	(void)state;
	assert_null(add(&pods, "other"));
	workload = node.core.workloads[0];
	relabel("a", "y");
	assert_reaches(workload, WORKLOAD_ATTACHING_MORE);
	relabel("a", "n");
	assert_reaches(workload, WORKLOAD_READY);
	assert_int_equal(finish_jobs(workload), 1);
	assert_reaches(workload, WORKLOAD_IDLE);
	assert_stored("");
}

static void test_nothing_changes_without_known_labels_or_a_stored_file(void **state)
{
	struct workload *workload = add_ready(&pods);

	(void)state;
	add_live(workload, "a");
	relabel("a", "n");
	relabel("b", "y");
	node.revision = 0;
	assert_reaches(workload, WORKLOAD_READY);
	shell("mkdir %s/workloads/%d.json.tmp", node.directory, COOKIE);
	node.revision = 100;
	assert_reaches(workload, WORKLOAD_READY);
	assert_int_equal(workload->setbacks.count, 2);
	assert_int_equal(finish_jobs(workload), 2);
	assert_int_equal(workload->attachment_count, 3);
	assert_stored("ffa");
}

static void test_a_detached_pod_follows_no_label(void **state)
{
	struct workload *workload = add_ready(&pods);

	(void)state;
	reconcile_detach(workload);
	finish_releases(workload);
	relabel("a", "y");
	assert_reaches(workload, WORKLOAD_DETACHED);
	assert_reaches(workload, WORKLOAD_DETACHED);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_new_source_gets_its_workloads_attached_and_released),
		TEST(test_only_a_pod_is_kept_when_nothing_matches),
		TEST(test_a_full_pool_refuses_only_after_a_new_scan_and_is_tried_again),
		TEST(test_one_failed_device_rolls_all_back_and_ends_what_is_not_retried),
		TEST(test_a_bad_device_is_replaced_three_times),
		TEST(test_an_attach_times_out),
		TEST(test_a_detach_is_stored_first_and_its_source_does_not_undo_it),
		TEST(test_a_detach_ends_what_no_source_would_bring_back),
		TEST(test_only_a_lease_that_the_request_lacks_is_released),
		TEST(test_a_reservation_waits_for_its_container_until_the_timeout),
		TEST(test_what_degrades_a_workload_is_in_its_file),
		TEST(test_a_full_disk_costs_one_write_a_pass_and_the_files_follow_later),
		TEST(test_a_stored_problem_stands_until_each_interface_is_checked),
		TEST(test_an_addition_is_stored_only_when_it_is_whole_and_holds_no_container),
		TEST(test_a_position_is_used_again_and_no_other_moves),
		TEST(test_a_failed_addition_releases_only_itself_and_holds_up_no_other),
		TEST(test_an_idle_pod_gets_an_addition_that_its_label_can_call_off),
		TEST(test_nothing_changes_without_known_labels_or_a_stored_file),
		TEST(test_a_detached_pod_follows_no_label),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
