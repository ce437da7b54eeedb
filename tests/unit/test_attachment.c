/* SPDX-License-Identifier: Apache-2.0 */
/* An attachment's states. No job runs: each test says how it ends. */
#include "unit.h"

#include <fcntl.h>

#include "attach/lease_op.h"
#include "base/jobs.h"
#include "base/loop.h"
#include "core/attachment_job.h"
#include "core/attachment_list.h"
#include "core/conflict.h"
#include "core/inventory.h"
#include "core/workload.h"

#define assert_state(expected) assert_int_equal(attachment->state, ATTACHMENT_##expected)

static const struct source_type source = { .name = "control" };
static struct config config;
static struct core core;
static struct workload workload;
static struct device *device;
static struct attachment *attachment;

static void ignore(void *userdata)
{
	(void)userdata;
}

static struct lease *make_lease(enum lease_phase phase)
{
	struct lease *lease = malloc(sizeof(*lease));

	assert_non_null(lease);
	*lease = (struct lease){
		.token = "0123456789abcdef",
		.boot_id = "boot",
		.phase = phase,
		.kind = LEASE_VFIO,
		.owner = { .source = "control",
			   .id = strdup("pod"),
			   .namespace = strdup("ml"),
			   .name = strdup("pod"),
			   .netns_cookie = 1 },
		.hardware = { .id = "dev0", .numa_node = -1 },
		.pool = strdup("fast"),
		.policy = strdup("fast"),
		.settings = { .name = "net1",
			      .network = strdup("blue"),
			      .mac = { .length = 6, .bytes = { 2, 0, 0, 0, 0, 1 } } },
	};
	return lease;
}

static int set_up(void **state)
{
	struct lease *lease = make_lease(LEASE_ATTACHING);

	(void)state;
	config = (struct config){ .attach_timeout_usec = 60 * USEC_PER_SEC };
	core = (struct core){ .config = &config, .addresses = ADDRESS_TABLE_EMPTY };
	assert_int_equal(loop_new(&core.loop), 0);
	assert_int_equal(jobs_new(NULL, NULL, NULL, &core.jobs), 0);
	assert_int_equal(watch_new_timer(core.loop, ignore, NULL, &core.reconcile_timer), 0);
	assert_int_equal(watch_new_timer(core.loop, ignore, NULL, &core.scan_timer), 0);
	workload =
		(struct workload){ .core = &core,
				   .owner = { .namespace = "ml", .name = "pod", .netns_cookie = 1 },
				   .source = &source,
				   .phase = WORKLOAD_ATTACHING,
				   .netns.fd = open("/dev/null", O_RDONLY | O_CLOEXEC),
				   .deadline_usec = UINT64_MAX };
	device = device_ensure(&core, "dev0");
	attachment = attachment_new(&core, device, &workload, &lease);
	return attachment ? 0 : -1;
}

static int tear_down(void **state)
{
	(void)state;
	jobs_free(&core.jobs);
	inventory_clear(&core);
	watch_free(&core.reconcile_timer);
	loop_free(&core.loop);
	close(workload.netns.fd);
	free(workload.attachments);
	free(workload.reason);
	free(workload.unreleased);
	return 0;
}

/* Returns the work of the job that is due. */
static struct lease_op *begin(void)
{
	assert_true(jobs_are_idle(core.jobs));
	attachment_advance(device);
	assert_non_null(attachment->op);
	return attachment->op;
}

static void end(int result)
{
	const struct job_type *type;
	void *job = jobs_peek(core.jobs, &type);

	assert_non_null(job);
	assert_true(job_skip(job, result, "the cause"));
}

static void assert_no_job_is_due(void)
{
	attachment_advance(device);
	assert_true(jobs_are_idle(core.jobs));
}

static void attach(void)
{
	begin();
	assert_state(ATTACHING);
	end(0);
	assert_state(ATTACHED);
}

static void check(int result)
{
	attachment_recheck(attachment);
	begin();
	end(result);
}

static void release_at_last(void)
{
	attachment_recheck(attachment);
	begin();
	end(0);
	assert_null(device->attachment);
	assert_int_equal(workload.attachment_count, 0);
}

static void test_every_event_in_every_state(void **state)
{
#define S(name) ATTACHMENT_##name
#define AFTER_A_RELEASE                                                                     \
	{                                                                                   \
		[ON_JOB_FAILED] = S(QUARANTINED), [ON_JOB_FAILED_HELD_OPEN] = S(HELD_OPEN), \
		[ON_JOB_FAILED_DISOWNED] = S(DISOWNED)                                      \
	}
	/* Nothing leads back to ATTACHMENT_RESERVED, so its 0 stands for no change. */
	static const enum attachment_state next[ATTACHMENT_STATE_COUNT][ATTACHMENT_EVENT_COUNT] = {
		[S(RESERVED)] = { [ON_JOB_STARTED] = S(ATTACHING),
				  [ON_RECOVERED] = S(ATTACHED),
				  [ON_RECOVERED_ORPHANED] = S(ORPHANED),
				  [ON_RECOVERED_QUARANTINED] = S(QUARANTINED) },
		[S(ATTACHING)] = { [ON_JOB_SUCCEEDED] = S(ATTACHED),
				   [ON_JOB_FAILED] = S(RELEASING),
				   [ON_RELEASE_DURING_JOB] = S(CANCELLING) },
		[S(ATTACHED)] = { [ON_JOB_FAILED] = S(LOST),
				  [ON_RELEASE] = S(RELEASING),
				  [ON_RELEASE_DURING_JOB] = S(CANCELLING) },
		[S(LOST)] = { [ON_JOB_SUCCEEDED] = S(ATTACHED),
			      [ON_RELEASE] = S(RELEASING),
			      [ON_RELEASE_DURING_JOB] = S(CANCELLING) },
		[S(CANCELLING)] = { [ON_JOB_SUCCEEDED] = S(RELEASING),
				    [ON_JOB_FAILED] = S(RELEASING) },
		[S(RELEASING)] = AFTER_A_RELEASE,
		[S(ORPHANED)] = AFTER_A_RELEASE,
		[S(HELD_OPEN)] = AFTER_A_RELEASE,
		[S(QUARANTINED)] = AFTER_A_RELEASE,
		[S(DISOWNED)] = AFTER_A_RELEASE,
	};

	(void)state;
	for (enum attachment_state from = 0; from < ATTACHMENT_STATE_COUNT; from++)
		for (enum attachment_event event = 0; event < ATTACHMENT_EVENT_COUNT; event++) {
			struct attachment each = { .state = from };

			attachment_transition(&each, event);
			assert_int_equal(each.state, next[from][event] ? next[from][event] : from);
		}
}

static void test_the_status_has_fewer_words(void **state)
{
	static const char *const words[ATTACHMENT_STATE_COUNT] = {
		[S(RESERVED)] = "attaching",	  [S(ATTACHING)] = "attaching",
		[S(ATTACHED)] = "attached",	  [S(LOST)] = "attached",
		[S(CANCELLING)] = "releasing",	  [S(RELEASING)] = "releasing",
		[S(ORPHANED)] = "releasing",	  [S(HELD_OPEN)] = "releasing",
		[S(QUARANTINED)] = "quarantined", [S(DISOWNED)] = "quarantined",
	};

	(void)state;
	for (struct attachment each = { 0 }; each.state < ATTACHMENT_STATE_COUNT; each.state++)
		assert_string_equal(device_state_name(attachment_status(&each)), words[each.state]);
}

static void test_a_reserved_one_is_released_without_a_job(void **state)
{
	(void)state;
	attachment_release(attachment);
	assert_null(device->attachment);
	assert_no_job_is_due();
}

static void test_an_attached_one_rests_until_it_is_released(void **state)
{
	(void)state;
	attach();
	assert_no_job_is_due();
	attachment_release(attachment);
	assert_state(RELEASING);
	release_at_last();
}

static void test_an_attach_that_changed_nothing_needs_no_release(void **state)
{
	(void)state;
	begin();
	end(-EBUSY);
	assert_null(device->attachment);
	assert_int_equal(workload.failure, -EBUSY);
	assert_string_equal(workload.reason,
			    "cannot attach dev0 from pool fast as net1: the cause");
}

static void test_a_failed_attach_is_released(void **state)
{
	(void)state;
	begin()->lease->baseline = calloc(1, sizeof(struct baseline));
	end(-EIO);
	assert_state(RELEASING);
	assert_int_equal(workload.failure, -EIO);
}

static void test_a_cancelled_attach_is_released_even_if_it_succeeds(void **state)
{
	const struct lease_op *op = begin();

	(void)state;
	attachment_release(attachment);
	assert_state(CANCELLING);
	assert_true(op->cancelled);
	end(0);
	assert_state(RELEASING);
	release_at_last();
}

static void test_a_cancelled_attach_reports_no_failure(void **state)
{
	(void)state;
	begin();
	attachment_release(attachment);
	end(-ECANCELED);
	assert_int_equal(workload.failure, 0);
}

static void test_a_lost_one_is_back_after_a_good_check(void **state)
{
	(void)state;
	attach();
	check(-ENODEV);
	assert_state(LOST);
	assert_string_equal(attachment->problem, "the cause");
	assert_no_job_is_due();
	check(0);
	assert_state(ATTACHED);
	assert_null(attachment->problem);
}

static void test_a_release_waits_for_a_check(void **state)
{
	(void)state;
	attach();
	attachment_recheck(attachment);
	begin();
	attachment_release(attachment);
	assert_state(CANCELLING);
	end(-ENODEV);
	assert_state(RELEASING);
	assert_null(attachment->problem);
	release_at_last();
}

static void test_a_device_that_is_held_open_lets_its_workload_go(void **state)
{
	(void)state;
	attach();
	attachment_release(attachment);
	begin()->held_open = true;
	end(-EBUSY);
	assert_state(HELD_OPEN);
	assert_int_equal(workload.attachment_count, 0);
	assert_string_equal(workload.unreleased, "dev0 stays taken: the cause");
	release_at_last();
}

static void test_a_quarantined_one_is_tried_again_when_carrier_returns(void **state)
{
	struct device_info info = { .hardware.pci = "0000:01:10.0" };

	(void)state;
	inventory_take_info(&core, device, &info);
	attach();
	attachment_release(attachment);
	begin();
	end(-EINVAL);
	info.no_carrier = true;
	inventory_take_info(&core, device, &info);
	assert_no_job_is_due();
	info.no_carrier = false;
	inventory_take_info(&core, device, &info);
	begin();
	end(0);
	assert_null(device->attachment);
}

static void test_a_quarantined_one_keeps_its_mac_until_it_is_disowned(void **state)
{
	struct lease *lease = make_lease(LEASE_ATTACHING);
	const struct attachment *next =
		attachment_new(&core, device_ensure(&core, "dev1"), NULL, &lease);

	(void)state;
	attach();
	attachment_release(attachment);
	assert_ptr_equal(conflict_of(next), attachment);
	begin();
	end(-EIO);
	assert_state(QUARANTINED);
	assert_string_equal(workload.unreleased, "dev0 is quarantined: the cause");
	assert_ptr_equal(conflict_of(next), attachment);
	assert_no_job_is_due();

	attachment->repair_wanted = true;
	begin()->identity_cleared = true;
	end(-EIO);
	assert_state(DISOWNED);
	assert_null(conflict_of(next));
	release_at_last();
}

static void recover(struct workload *owner, enum lease_phase phase)
{
	struct lease *lease = make_lease(phase);

	attachment_free(attachment);
	assert_int_equal(attachment_recover(&core, device, owner, &lease), 0);
	attachment = device->attachment;
}

static void test_a_stored_lease_resumes_by_its_phase_and_its_workload(void **state)
{
	(void)state;
	recover(&workload, LEASE_ATTACHED);
	assert_state(ATTACHED);
	recover(NULL, LEASE_QUARANTINED);
	assert_state(QUARANTINED);
	recover(NULL, LEASE_ATTACHED);
	assert_state(ORPHANED);
	release_at_last();
}

static int plugin(struct lease_op *op, struct error *error)
{
	(void)op;
	return error_set(error, -EIO, "no job runs here");
}

static void pause_for_plugin(uint64_t deadline_usec)
{
	struct lease_op *op = begin();

	op->ipam_call = plugin;
	op->ipam_deadline_usec = deadline_usec;
	end(-EINPROGRESS);
	assert_non_null(attachment->ipam_job);
	attachment_advance(device);
}

static void test_an_attach_goes_on_after_its_plugin(void **state)
{
	(void)state;
	pause_for_plugin(UINT64_MAX);
	end(0);
	assert_state(ATTACHING);
	assert_null(attachment->op->ipam_call);
	end(0);
	assert_state(ATTACHED);
}

static void test_an_attach_fails_when_its_call_is_overdue(void **state)
{
	(void)state;
	pause_for_plugin(1);
	assert_int_equal(workload.failure, -ETIMEDOUT);
	assert_contains(workload.reason, "earlier calls for the network blue");
}

static void test_a_cancelled_attach_gives_up_its_call(void **state)
{
	(void)state;
	pause_for_plugin(UINT64_MAX);
	attachment_release(attachment);
	assert_no_job_is_due();
	assert_null(device->attachment);
}

static void test_a_release_goes_on_when_its_call_is_overdue(void **state)
{
	(void)state;
	attach();
	attachment_release(attachment);
	pause_for_plugin(1);
	assert_null(attachment->ipam_job);
	attachment->op->del_failed = true;
	end(0);
	assert_null(device->attachment);
	assert_true(core.ipam_gc_due_usec);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_every_event_in_every_state),
		TEST(test_the_status_has_fewer_words),
		TEST(test_a_reserved_one_is_released_without_a_job),
		TEST(test_an_attached_one_rests_until_it_is_released),
		TEST(test_an_attach_that_changed_nothing_needs_no_release),
		TEST(test_a_failed_attach_is_released),
		TEST(test_a_cancelled_attach_is_released_even_if_it_succeeds),
		TEST(test_a_cancelled_attach_reports_no_failure),
		TEST(test_a_lost_one_is_back_after_a_good_check),
		TEST(test_a_release_waits_for_a_check),
		TEST(test_a_device_that_is_held_open_lets_its_workload_go),
		TEST(test_a_quarantined_one_keeps_its_mac_until_it_is_disowned),
		TEST(test_a_quarantined_one_is_tried_again_when_carrier_returns),
		TEST(test_a_stored_lease_resumes_by_its_phase_and_its_workload),
		TEST(test_an_attach_goes_on_after_its_plugin),
		TEST(test_an_attach_fails_when_its_call_is_overdue),
		TEST(test_a_cancelled_attach_gives_up_its_call),
		TEST(test_a_release_goes_on_when_its_call_is_overdue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
