/* SPDX-License-Identifier: Apache-2.0 */
#include "nri_runtime.h"

#define ADJUST_ENV \
	JOIN(PAIR(4, "PCIDEVICE_FAST", "0000:41:10.0"), PAIR(4, "VFPLUG_NET1_PCI", "0000:41:10.0"))
#define ADJUST_MOUNT                                                              \
	NESTED(3, TEXT(1, "/run/vfplug"), TEXT(2, "bind"), TEXT(3, "/state/pod"), \
	       TEXT(4, "rbind"), TEXT(4, "ro"))
#define ADJUST_RECEIPT PAIR(2, "vfplug.io/receipt", "paid")
#define ADJUST_NODE(path, major, minor)                                            \
	NESTED(1, TEXT(1, path), TEXT(2, "c"), NUMBER(3, major), NUMBER(4, minor), \
	       NESTED(5, NUMBER(1, 0666)))

static struct runtime *connected(void **state)
{
	shake_hands(*state);
	return *state;
}

static uint32_t run(struct runtime *runtime, struct bytes sandbox)
{
	return call(runtime, "RunPodSandbox", NESTED(1, sandbox));
}

static uint32_t change(struct runtime *runtime, int event, struct bytes sandbox)
{
	return call(runtime, "StateChange", JOIN(NUMBER(1, event), NESTED(2, sandbox)));
}

static uint32_t create(struct runtime *runtime, const char *id, struct bytes container)
{
	return call(
		runtime, "CreateContainer",
		JOIN(NESTED(1, pod(runtime, id)), NESTED(2, TEXT(1, "c"), TEXT(2, id), container)));
}

/* Ends the only wait, which has held back the answer to the call. */
static uint32_t after_wait(struct runtime *runtime, uint32_t stream_id, int result)
{
	assert_int_equal(runtime->core.waiter_count, 1);
	assert_false(is_readable(runtime->fd, 0));
	fake_core_wake(&runtime->core, 0, result);
	return stream_id;
}

static void test_pod_lives_and_ends_by_its_own_methods(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes sandbox = JOIN(pod(runtime, "a"), PAIR(5, "net", "fast"),
					  NESTED(5, TEXT(1, "empty")), PAIR(6, "ask", "[]"));

	expect_answer(runtime, run(runtime, sandbox), NOTHING);
	expect_calls(runtime, "exists a ml/web /ns 7 net=fast empty= @ask=[]\n");
	expect_answer(runtime, call(runtime, "StopPodSandbox", NESTED(1, sandbox)), NOTHING);
	expect_answer(runtime, call(runtime, "RemovePodSandbox", NESTED(1, sandbox)), NOTHING);
	expect_calls(runtime, "gone a\ngone a\n");
}

static void test_pod_lives_and_ends_by_state_changes(void **state)
{
	struct runtime *runtime = connected(state);

	expect_answer(runtime, change(runtime, 1, pod(runtime, "a")), NOTHING);
	expect_calls(runtime, "exists a ml/web /ns 7\n");
	expect_answer(runtime, change(runtime, 11, pod(runtime, "a")), NOTHING);
	expect_calls(runtime, "");
	expect_answer(runtime, change(runtime, 2, pod(runtime, "a")), NOTHING);
	expect_answer(runtime, change(runtime, 3, pod(runtime, "a")), NOTHING);
	expect_calls(runtime, "gone a\ngone a\n");
}

/* CRI-O may run a pod with no first process, and removes its namespace before it says Stop. */
static void test_stop_succeeds_after_the_namespace_is_gone(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes sandbox =
		JOIN(minimal_pod(runtime, "a"), NESTED(8, PAIR(5, "network", "/ns")));

	expect_answer(runtime, change(runtime, 1, sandbox), NOTHING);
	expect_calls(runtime, "exists a ml/web /ns 0\n");
	runtime->core.exists_result = -ENOENT;
	expect_answer(runtime, change(runtime, 2, sandbox), NOTHING);
	expect_answer(runtime, change(runtime, 2, minimal_pod(runtime, "a")), NOTHING);
	expect_answer(runtime, change(runtime, 3, minimal_pod(runtime, "a")), NOTHING);
	expect_answer(runtime, call(runtime, "StopPodSandbox", NOTHING), NOTHING);
	expect_calls(runtime, "gone a\ngone a\ngone a\n");
}

static void test_only_pods_with_their_own_network_are_reported(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes with_pid = JOIN(minimal_pod(runtime, "a"), NUMBER(9, 7));

	runtime->core.exists_result = 0;
	expect_answer(runtime, run(runtime, minimal_pod(runtime, "a")), NOTHING);
	expect_answer(runtime, run(runtime, JOIN(with_pid, NESTED(8, PAIR(5, "ipc", "")))),
		      NOTHING);
	expect_calls(runtime, "");
	expect_answer(runtime, run(runtime, with_pid), NOTHING);
	expect_answer(runtime, run(runtime, JOIN(with_pid, NESTED(8, PAIR(5, "network", "")))),
		      NOTHING);
	expect_calls(runtime, "exists a ml/web - 7\nexists a ml/web - 7\n");
}

static void test_vm_runtimes_are_named_as_unsupported(void **state)
{
	static const char *const vms[] = { "kata", "kata-qemu-snp", "io.containerd.kata.v2",
					   "Kata3", "runsc" };
	static const char *const others[] = { "", "runc", "crun", "nvidia", "nvme-runc" };
	struct runtime *runtime = connected(state);

	runtime->core.exists_result = 0;
	for (size_t i = 0; i < ARRAY_SIZE(vms); i++) {
		expect_answer(runtime, run(runtime, JOIN(pod(runtime, "a"), TEXT(7, vms[i]))),
			      NOTHING);
		assert_contains(runtime->core.last_unsupported.message, vms[i]);
		expect_answer(runtime, run(runtime, JOIN(pod(runtime, "a"), TEXT(7, others[i]))),
			      NOTHING);
		assert_string_equal(runtime->core.last_unsupported.message, "");
	}
}

static void test_container_tells_the_namespace_of_a_pod_that_does_not(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes container = NESTED(2, NESTED(11, PAIR(1, "network", "/inner")));

	runtime->core.exists_result = 0;
	expect_answer(runtime,
		      call(runtime, "CreateContainer",
			   JOIN(NESTED(1, minimal_pod(runtime, "a")), container)),
		      NESTED(1, NOTHING));
	expect_calls(runtime, "exists a ml/web /inner 0\n");
}

static void test_sandbox_is_never_refused(void **state)
{
	struct runtime *runtime = connected(state);

	runtime->core.exists_result = -ENOSPC;
	expect_answer(runtime, run(runtime, pod(runtime, "a")), NOTHING);
	expect_answer(runtime, change(runtime, 1, pod(runtime, "a")), NOTHING);
	expect_answer(runtime, call(runtime, "RunPodSandbox", NOTHING), NOTHING);
}

static void test_requests_that_the_runtime_gave_up_on_are_not_served(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes stale =
		frame(runtime, 1, request(runtime, "RunPodSandbox", NESTED(1, pod(runtime, "a"))));

	assert_int_equal(write(runtime->fd, stale.data, stale.length), stale.length);
	fd_close(&runtime->fd);
	TURN_UNTIL(!runtime->core.connected);
	expect_calls(runtime, "");
}

static void test_refusal_carries_the_cause_as_valid_utf8(void **state)
{
	struct runtime *runtime = connected(state);

	runtime->core.exists_result = -ENOSPC;
	runtime->core.message = "cut \xc3";
	expect_refusal(runtime, create(runtime, "a", NOTHING), 2, "vfplug: cut \xef\xbf\xbd");
}

static void test_waits_end_in_any_order_while_other_pods_pass(void **state)
{
	struct runtime *runtime = connected(state);
	const uint32_t first = create(runtime, "a", NOTHING);
	const uint32_t second = create(runtime, "b", NOTHING);

	runtime->core.exists_result = 0;
	expect_answer(runtime, run(runtime, pod(runtime, "c")), NOTHING);
	buffer_clear(&runtime->core.calls);
	runtime->core.edits_result = -ENOSPC;
	fake_core_wake(&runtime->core, 1, -ENOSPC);
	expect_refusal(runtime, second, 2, "vfplug: no luck");
	runtime->core.edits_result = 0;
	expect_answer(runtime, after_wait(runtime, first, -ETIMEDOUT),
		      NESTED(1, ADJUST_MOUNT, ADJUST_ENV));
	expect_calls(runtime, "edit b\nedit a\n");
}

static void test_wait_is_half_of_the_shorter_timeout(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes hurried =
		JOIN(TEXT(1, "nri.pkg.api.v1alpha1.Plugin"), TEXT(2, "CreateContainer"),
		     NESTED(3, NESTED(1, pod(runtime, "b"))), NUMBER(4, 300000000));

	configure(runtime, JOIN(NUMBER(4, 5000), NUMBER(5, 8000)));
	create(runtime, "a", NOTHING);
	put(runtime, frame(runtime, 1, envelope(runtime, hurried)));
	expect_calls(runtime, "exists a ml/web /ns 7\nwait a 4000ms\n"
			      "exists b ml/web /ns 7\nwait b 150ms\n");
}

static void test_lost_connection_ends_waits_and_keeps_pods(void **state)
{
	struct runtime *runtime = connected(state);

	create(runtime, "a", NOTHING);
	create(runtime, "b", NOTHING);
	assert_int_equal(runtime->core.waiter_count, 2);
	buffer_clear(&runtime->core.calls);
	fd_close(&runtime->fd);
	TURN_UNTIL(runtime->core.waiter_count == 0);
	expect_calls(runtime, "");
}

static void test_answer_comes_at_once_when_it_cannot_wait(void **state)
{
	struct runtime *runtime = connected(state);

	runtime->core.wait_result = -ENOMEM;
	expect_answer(runtime, run(runtime, pod(runtime, "a")), NOTHING);
	expect_answer(runtime, create(runtime, "a", NOTHING), NESTED(1, ADJUST_MOUNT, ADJUST_ENV));
}

static void test_container_gets_variables_and_mount(void **state)
{
	struct runtime *runtime = connected(state);

	expect_answer(runtime, after_wait(runtime, create(runtime, "a", NOTHING), 0),
		      NESTED(1, ADJUST_MOUNT, ADJUST_ENV));
	expect_calls(runtime, "exists a ml/web /ns 7\nwait a 1000ms\nedit a\n");
}

static void test_pending_attach_holds_the_container_with_the_hook(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes hook =
		JOIN(TEXT(1, "/bin/hook"), TEXT(2, "/bin/hook"), TEXT(2, "--engine"),
		     TEXT(2, "nri"), TEXT(2, "--runtime-dir"), TEXT(2, "/state"),
		     TEXT(2, "createRuntime"), NESTED(4, NUMBER(1, 65)));

	runtime->core.pending = true;
	expect_answer(runtime, after_wait(runtime, create(runtime, "a", NOTHING), -ETIMEDOUT),
		      NESTED(1, ADJUST_MOUNT, ADJUST_ENV, NESTED(5, NESTED(2, hook))));
}

static void test_container_keeps_its_own_variable_and_mount(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes container =
		JOIN(TEXT(8, "PCIDEVICE_FAST=mine"), TEXT(8, "VFPLUG_NET1_PCI_X=1"),
		     NESTED(9, TEXT(1, "/run/vfplug/")));

	expect_answer(runtime, after_wait(runtime, create(runtime, "a", container), 0),
		      NESTED(1, PAIR(4, "VFPLUG_NET1_PCI", "0000:41:10.0")));
}

static void test_container_gets_nodes_memlock_and_receipt(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes nodes = NESTED(6, ADJUST_NODE("/dev/vfio/vfio", 10, 196),
					  ADJUST_NODE("/dev/vfio/7", 240, 1));
	const struct bytes limit =
		NESTED(7, TEXT(1, "RLIMIT_MEMLOCK"), NUMBER(2, UINT64_MAX), NUMBER(3, UINT64_MAX));

	runtime->core.has_nodes = true;
	expect_answer(runtime, after_wait(runtime, create(runtime, "a", NOTHING), 0),
		      NESTED(1, ADJUST_RECEIPT, ADJUST_MOUNT, ADJUST_ENV, nodes, limit));
}

static void test_nothing_clashes_with_what_another_plugin_added(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes container = JOIN(NESTED(11, NESTED(2, TEXT(1, "/dev/vfio/vfio"))),
					    NESTED(13, TEXT(1, "RLIMIT_MEMLOCK"), NUMBER(2, 4096)));
	const struct bytes nodes =
		NESTED(6, NESTED(1, TEXT(1, "-/dev/vfio/vfio")),
		       ADJUST_NODE("/dev/vfio/vfio", 10, 196), ADJUST_NODE("/dev/vfio/7", 240, 1));

	runtime->core.has_nodes = true;
	expect_answer(runtime, after_wait(runtime, create(runtime, "a", container), 0),
		      NESTED(1, ADJUST_RECEIPT, ADJUST_MOUNT, ADJUST_ENV, nodes));
}

static void test_vfio_is_refused_in_a_user_namespace(void **state)
{
	struct runtime *runtime = connected(state);
	const struct bytes container = NESTED(11, NESTED(1, TEXT(1, "user")));

	expect_answer(runtime, after_wait(runtime, create(runtime, "a", container), 0),
		      NESTED(1, ADJUST_MOUNT, ADJUST_ENV));
	runtime->core.has_nodes = true;
	expect_refusal(
		runtime, after_wait(runtime, create(runtime, "a", container), 0), 2,
		"vfplug: a container in a user namespace cannot open a vfio group, which belongs to the host's root");
}

static void test_container_of_another_pod_is_left_alone(void **state)
{
	struct runtime *runtime = connected(state);

	runtime->core.exists_result = 0;
	expect_answer(runtime, create(runtime, "a", NOTHING), NESTED(1, NOTHING));
}

static void test_container_is_refused_if_its_matched_pod_cannot_be_entered(void **state)
{
	struct runtime *runtime = connected(state);

	runtime->core.exists_result = -ENOENT;
	expect_refusal(runtime, create(runtime, "a", NOTHING), 2, "vfplug: no luck");
}

static void test_failed_attach_refuses_the_container_and_keeps_the_pod(void **state)
{
	struct runtime *runtime = connected(state);

	runtime->core.edits_result = -EIO;
	expect_refusal(runtime, after_wait(runtime, create(runtime, "a", NOTHING), -EIO), 2,
		       "vfplug: no luck");
	expect_calls(runtime, "exists a ml/web /ns 7\nwait a 1000ms\nedit a\n");
	runtime->core.exists_result = -EPERM;
	expect_refusal(runtime, create(runtime, "a", NOTHING), 2, "vfplug: no luck");
}

static void test_split_list_counts_only_once_it_is_whole(void **state)
{
	struct runtime *runtime = *state;
	const struct bytes first =
		JOIN(NESTED(1, pod(runtime, "a")), NESTED(1, minimal_pod(runtime, "host")),
		     NESTED(2, TEXT(1, "c1"), TEXT(2, "b")), NUMBER(3, 1));
	const struct bytes last = JOIN(NESTED(1, pod(runtime, "b")), NESTED(1, pod(runtime, "c")),
				       NESTED(2, TEXT(1, "c2"), TEXT(2, "a")));

	greet(runtime);
	runtime->core.exists_result = -ENOENT;
	expect_answer(runtime, call(runtime, "Synchronize", first), NUMBER(2, 1));
	expect_calls(runtime, "");
	assert_false(runtime->core.connected);
	expect_answer(runtime, call(runtime, "Synchronize", last), NOTHING);
	expect_calls(runtime, "retain a host b c\nexists a ml/web /ns 7 late\nunedited a \n"
			      "exists b ml/web /ns 7 late\nunedited b \nexists c ml/web /ns 7\n");
	assert_true(runtime->core.connected);
}

static void test_running_containers_without_a_receipt_lack_edits(void **state)
{
	struct runtime *runtime = *state;
	const struct bytes first =
		JOIN(NESTED(2, TEXT(2, "a"), TEXT(3, "runs"), NUMBER(4, 3), PAIR(6, "k", "v")),
		     NESTED(2, TEXT(2, "a"), TEXT(3, "ended"), NUMBER(4, 4)), NUMBER(3, 1));
	const struct bytes last = JOIN(NESTED(1, pod(runtime, "a")), NESTED(1, pod(runtime, "b")),
				       NESTED(2, TEXT(2, "b"), TEXT(3, "held"), NUMBER(4, 1),
					      PAIR(6, "vfplug.io/receipt", "r")),
				       NESTED(2, TEXT(2, "a"), TEXT(3, "paid"), NUMBER(4, 3),
					      PAIR(6, "vfplug.io/receipt", "r")),
				       NESTED(2, TEXT(2, "a"), TEXT(3, "created"), NUMBER(4, 1)));

	greet(runtime);
	expect_answer(runtime, call(runtime, "Synchronize", first), NUMBER(2, 1));
	expect_answer(runtime, call(runtime, "Synchronize", last), NOTHING);
	expect_calls(runtime,
		     "retain a b\nexists a ml/web /ns 7 late\nunedited a runs\nunedited a created\n"
		     "exists b ml/web /ns 7\n");
}

static void test_container_that_overtakes_the_list_keeps_its_edits_afterwards(void **state)
{
	struct runtime *runtime = *state;
	const struct bytes first =
		JOIN(NESTED(1, pod(runtime, "a")),
		     NESTED(2, TEXT(2, "a"), TEXT(3, "main"), NUMBER(4, 3)), NUMBER(3, 1));

	greet(runtime);
	runtime->core.edits_result = -EIO;
	expect_answer(runtime, call(runtime, "Synchronize", first), NUMBER(2, 1));
	expect_refusal(runtime, after_wait(runtime, create(runtime, "a", TEXT(3, "main")), 0), 2,
		       "vfplug: no luck");
	expect_answer(runtime, call(runtime, "Synchronize", NOTHING), NOTHING);
	expect_calls(
		runtime,
		"exists a ml/web /ns 7 late\nunedited a main\nwait a 1000ms\nedit a\nretain a a\n");
}

static void test_half_a_list_is_forgotten_with_its_connection(void **state)
{
	struct runtime *runtime = *state;

	greet(runtime);
	expect_answer(
		runtime,
		call(runtime, "Synchronize", JOIN(NESTED(1, pod(runtime, "a")), NUMBER(3, 1))),
		NUMBER(2, 1));
	fd_close(&runtime->fd);
	shake_hands(runtime);
}

static void test_pod_that_starts_between_parts_is_retained(void **state)
{
	struct runtime *runtime = *state;

	greet(runtime);
	expect_answer(runtime, call(runtime, "Synchronize", NUMBER(3, 1)), NUMBER(2, 1));
	expect_answer(runtime, run(runtime, pod(runtime, "new")), NOTHING);
	buffer_clear(&runtime->core.calls);
	expect_answer(runtime, call(runtime, "Synchronize", NOTHING), NOTHING);
	expect_calls(runtime, "retain new\n");
}

static void test_events_overtake_a_long_list(void **state)
{
	struct runtime *runtime = *state;
	struct bytes list = NESTED(2, TEXT(2, "p298"));
	const char *calls;

	for (int i = 0; i < 301; i++) {
		char id[16];

		TEXT_FORMAT(id, "p%d", i);
		list = JOIN(list, NESTED(1, pod(runtime, id)));
	}
	greet(runtime);
	runtime->core.exists_result = 0;
	expect_answer(runtime, call(runtime, "Synchronize", list), NOTHING);
	expect_answer(runtime, change(runtime, 2, minimal_pod(runtime, "p299")), NOTHING);
	expect_answer(runtime, create(runtime, "p298", NOTHING), NESTED(1, NOTHING));
	assert_in_range(runtime->core.info_count, 1, 100);
	assert_contains(buffer_text(&runtime->core.calls), "exists p298 ml/web /ns 7 late\n");

	TURN_UNTIL(strstr(buffer_text(&runtime->core.calls), "exists p300"));
	calls = buffer_text(&runtime->core.calls);
	assert_contains(calls, "gone p299\n");
	assert_null(strstr(calls, "exists p299"));
	assert_int_equal(runtime->core.info_count, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RUNTIME_TEST(test_pod_lives_and_ends_by_its_own_methods),
		RUNTIME_TEST(test_pod_lives_and_ends_by_state_changes),
		RUNTIME_TEST(test_stop_succeeds_after_the_namespace_is_gone),
		RUNTIME_TEST(test_only_pods_with_their_own_network_are_reported),
		RUNTIME_TEST(test_vm_runtimes_are_named_as_unsupported),
		RUNTIME_TEST(test_container_tells_the_namespace_of_a_pod_that_does_not),
		RUNTIME_TEST(test_sandbox_is_never_refused),
		RUNTIME_TEST(test_requests_that_the_runtime_gave_up_on_are_not_served),
		RUNTIME_TEST(test_refusal_carries_the_cause_as_valid_utf8),
		RUNTIME_TEST(test_waits_end_in_any_order_while_other_pods_pass),
		RUNTIME_TEST(test_wait_is_half_of_the_shorter_timeout),
		RUNTIME_TEST(test_lost_connection_ends_waits_and_keeps_pods),
		RUNTIME_TEST(test_answer_comes_at_once_when_it_cannot_wait),
		RUNTIME_TEST(test_container_gets_variables_and_mount),
		RUNTIME_TEST(test_pending_attach_holds_the_container_with_the_hook),
		RUNTIME_TEST(test_container_keeps_its_own_variable_and_mount),
		RUNTIME_TEST(test_container_gets_nodes_memlock_and_receipt),
		RUNTIME_TEST(test_nothing_clashes_with_what_another_plugin_added),
		RUNTIME_TEST(test_vfio_is_refused_in_a_user_namespace),
		RUNTIME_TEST(test_container_of_another_pod_is_left_alone),
		RUNTIME_TEST(test_container_is_refused_if_its_matched_pod_cannot_be_entered),
		RUNTIME_TEST(test_failed_attach_refuses_the_container_and_keeps_the_pod),
		RUNTIME_TEST(test_split_list_counts_only_once_it_is_whole),
		RUNTIME_TEST(test_running_containers_without_a_receipt_lack_edits),
		RUNTIME_TEST(test_container_that_overtakes_the_list_keeps_its_edits_afterwards),
		RUNTIME_TEST(test_half_a_list_is_forgotten_with_its_connection),
		RUNTIME_TEST(test_pod_that_starts_between_parts_is_retained),
		RUNTIME_TEST(test_events_overtake_a_long_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
