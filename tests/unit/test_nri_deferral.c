/* SPDX-License-Identifier: Apache-2.0 */
#include "nri_runtime.h"

/* NRI's answers for a pod whose devices are not chosen yet. */

static struct runtime *deferring(void **state)
{
	struct runtime *runtime = *state;

	shake_hands(runtime);
	runtime->core.slots_awaited = true;
	runtime->core.edits_result = -EAGAIN;
	return runtime;
}

static uint32_t create_container(struct runtime *runtime)
{
	return call(runtime, "CreateContainer", NESTED(1, pod(runtime, "a")));
}

static void test_sandbox_does_not_wait_for_the_kubelet(void **state)
{
	struct runtime *runtime = deferring(state);

	expect_answer(runtime, call(runtime, "RunPodSandbox", NESTED(1, pod(runtime, "a"))),
		      NOTHING);
	expect_calls(runtime, "exists a ml/web /ns 7\n");
}

static void test_container_waits_half_a_second_at_most_and_is_refused(void **state)
{
	struct runtime *runtime = deferring(state);
	uint32_t stream_id;

	configure(runtime, JOIN(NUMBER(4, 5000), NUMBER(5, 8000)));
	stream_id = create_container(runtime);
	expect_calls(runtime, "exists a ml/web /ns 7\nwait a 500ms\n");
	fake_core_wake(&runtime->core, 0, -ETIMEDOUT);
	expect_refusal(runtime, stream_id, 2,
		       "vfplug: waiting for the kubelet's pod-resources API: no luck");
}

static void test_container_waits_again_if_the_choice_is_undone(void **state)
{
	struct runtime *runtime = deferring(state);
	uint32_t stream_id;

	runtime->core.slots_awaited = false;
	configure(runtime, JOIN(NUMBER(4, 5000), NUMBER(5, 600000)));
	stream_id = create_container(runtime);
	fake_core_wake(&runtime->core, 0, 0);
	assert_int_equal(runtime->core.waiter_count, 1);
	runtime->core.edits_result = -EIO;
	runtime->core.message = "the second choice failed";
	fake_core_wake(&runtime->core, 0, 0);
	expect_refusal(runtime, stream_id, 2, "vfplug: the second choice failed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RUNTIME_TEST(test_sandbox_does_not_wait_for_the_kubelet),
		RUNTIME_TEST(test_container_waits_half_a_second_at_most_and_is_refused),
		RUNTIME_TEST(test_container_waits_again_if_the_choice_is_undone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
