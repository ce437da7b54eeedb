/* SPDX-License-Identifier: Apache-2.0 */
#include "nri_runtime.h"
#include "sources/nri/frames.h"

#define MESSAGE_MAX (4U * 1024 * 1024)

static void test_handshake_works_with_configure_last(void **state)
{
	struct runtime *runtime = *state;

	greet(runtime);
	assert_false(runtime->core.connected);
	expect_answer(runtime, call(runtime, "Synchronize", NOTHING), NOTHING);
	assert_true(runtime->core.connected);
}

static void test_handshake_works_with_configure_first(void **state)
{
	struct runtime *runtime = *state;

	accept_plugin(runtime);
	configure(runtime, NOTHING);
	confirm_registration(runtime);
	expect_answer(runtime, call(runtime, "Synchronize", NOTHING), NOTHING);
	assert_true(runtime->core.connected);
}

static void test_refused_registration_is_tried_again(void **state)
{
	struct runtime *runtime = *state;

	accept_plugin(runtime);
	put(runtime,
	    frame(runtime, 2, response(runtime, 1, NESTED(1, NUMBER(1, 2), TEXT(2, "no")))));
	expect_hang_up(runtime);
	shake_hands(runtime);
}

static void test_silent_runtime_is_given_up_on(void **state)
{
	struct runtime *runtime = *state;

	accept_plugin(runtime);
	expect_hang_up(runtime);
	shake_hands(runtime);
}

static void test_plugin_finds_a_late_or_restarted_runtime(void **state)
{
	struct runtime *runtime = *state;

	expect_calls(runtime, "");
	shake_hands(runtime);
	put(runtime, slice(frame(runtime, 1, request(runtime, "Configure", NOTHING)), 0, 20));
	fd_close(&runtime->fd);
	fd_close(&runtime->listener);
	assert_int_equal(unlink(runtime->address.sun_path), 0);
	TURN_UNTIL(!runtime->core.connected);
	shake_hands(runtime);
}

static void test_shutdown_is_answered_before_hanging_up(void **state)
{
	struct runtime *runtime = *state;

	shake_hands(runtime);
	expect_answer(runtime, call(runtime, "Shutdown", NOTHING), NOTHING);
	expect_hang_up(runtime);
	shake_hands(runtime);
}

static void test_unknown_methods_are_unimplemented(void **state)
{
	struct runtime *runtime = *state;

	shake_hands(runtime);
	expect_refusal(runtime, call(runtime, "Dance", RAW("\xff")), 12,
		       "vfplug: no method nri.pkg.api.v1alpha1.Plugin/Dance");
	put(runtime, frame(runtime, 1, envelope(runtime, JOIN(TEXT(1, "x"), TEXT(2, "Shutdown")))));
	expect_refusal(runtime, runtime->next_stream_id - 2, 12, "vfplug: no method x/Shutdown");
	assert_true(runtime->core.connected);
}

static void test_bytes_and_frames_may_split_anywhere(void **state)
{
	struct runtime *runtime = *state;
	struct bytes message, whole;

	shake_hands(runtime);
	message = request(runtime, "StopPodSandbox", NESTED(1, pod(runtime, "a")));
	whole = frame(runtime, 1, message);
	for (size_t cut = 0; cut <= whole.length; cut++) {
		put(runtime, slice(whole, 0, cut));
		put(runtime, slice(whole, cut, whole.length));
		expect_answer(runtime, 5, NOTHING);
		expect_calls(runtime, "gone a\n");
	}
	for (size_t cut = 0; cut <= message.length; cut++) {
		put(runtime, frame(runtime, 1, slice(message, 0, cut)));
		put(runtime, frame(runtime, 1, slice(message, cut, message.length)));
		expect_answer(runtime, 5, NOTHING);
		expect_calls(runtime, "gone a\n");
	}
}

static void test_channels_may_interleave_byte_by_byte(void **state)
{
	struct runtime *runtime = *state;
	struct bytes streams[2], wire = NOTHING;

	accept_plugin(runtime);
	streams[0] = request(runtime, "Configure", NOTHING);
	streams[1] = response(runtime, 1, NESTED(1, NOTHING));
	for (size_t i = 0; i < streams[0].length; i++)
		for (uint32_t j = 0; j < 2 && i < streams[j].length; j++)
			wire = JOIN(wire, frame(runtime, j + 1, slice(streams[j], i, i + 1)));
	for (size_t i = 0; i < wire.length; i++)
		put(runtime, slice(wire, i, i + 1));
	expect_answer(runtime, 1, NUMBER(2, 15));
}

static void test_one_frame_may_hold_several_messages(void **state)
{
	struct runtime *runtime = *state;
	struct bytes first, second;

	shake_hands(runtime);
	first = request(runtime, "StopPodSandbox", NESTED(1, pod(runtime, "a")));
	second = request(runtime, "RemovePodSandbox", NESTED(1, pod(runtime, "b")));
	put(runtime, frame(runtime, 1, JOIN(first, second)));
	expect_answer(runtime, 5, NOTHING);
	expect_answer(runtime, 7, NOTHING);
	expect_calls(runtime, "gone a\ngone b\n");
}

static struct bytes filler(struct runtime *runtime, size_t length)
{
	return (struct bytes){ memset(scratch(runtime, length), 'x', length), length };
}

static struct bytes run_with_annotation(struct runtime *runtime, size_t size)
{
	const struct bytes annotation = NESTED(6, TEXT(1, "k"), NESTED(2, filler(runtime, size)));

	return request(runtime, "RunPodSandbox", NESTED(1, pod(runtime, "a"), annotation));
}

static void test_largest_frame_is_served(void **state)
{
	struct runtime *runtime = *state;
	size_t size = MESSAGE_MAX - 1000;

	shake_hands(runtime);
	runtime->core.exists_result = 0;
	size += MESSAGE_MAX + 10 - run_with_annotation(runtime, size).length;
	put(runtime, frame(runtime, 1, run_with_annotation(runtime, size)));
	expect_answer(runtime, runtime->next_stream_id - 2, NOTHING);
	assert_int_equal(runtime->core.last_annotations_size, size);
}

static void test_long_answer_goes_in_frames_that_the_runtime_can_read(void **state)
{
	struct runtime *runtime = *state;
	const struct bytes directory = filler(runtime, 5000);
	struct bytes rest;

	runtime->context.runtime_dir = (const char *)directory.data;
	shake_hands(runtime);
	runtime->core.pending = true;
	call(runtime, "CreateContainer", NESTED(1, pod(runtime, "a")));
	fake_core_wake(&runtime->core, 0, 0);
	expect_bytes(runtime, header(runtime, 1, 4096));
	rest = get(runtime, 4096);
	expect_bytes(runtime, header(runtime, 1, 10 + rest.data[2] * 256 + rest.data[3] - 4096));
}

static void test_malformed_input_costs_only_the_connection(void **state)
{
	struct runtime *runtime = *state;
	const struct bytes cases[] = {
		header(runtime, 1, MESSAGE_MAX + 11),
		header(runtime, 3, 1),
		frame(runtime, 1, JOIN(header(runtime, FRAME_MESSAGE_MAX + 1, 5), RAW("\1\0"))),
		frame(runtime, 1, response(runtime, 5, NOTHING)),
		frame(runtime, 1, envelope(runtime, RAW("\x0a\x7f"))),
		frame(runtime, 1, request(runtime, "RunPodSandbox", RAW("\x0a\x7f"))),
		frame(runtime, 1, request(runtime, "CreateContainer", NOTHING)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		shake_hands(runtime);
		put(runtime, cases[i]);
		expect_hang_up(runtime);
	}
	shake_hands(runtime);
}

static void test_runtime_that_stops_reading_is_dropped(void **state)
{
	struct runtime *runtime = *state;
	struct bytes batch;
	int batches = 0;

	shake_hands(runtime);
	batch = request(runtime, (const char *)filler(runtime, 128).data, NOTHING);
	for (int i = 0; i < 10; i++)
		batch = JOIN(batch, batch);
	batch = frame(runtime, 1, batch);
	while (try_put(runtime, batch))
		assert_true(++batches < 100);
	assert_false(runtime->core.connected);
}

static void test_overlong_socket_path_is_refused(void **state)
{
	struct runtime *runtime = *state;
	const struct config config = { .nri_socket = (char *)filler(runtime, 108).data };
	void *nri = NULL;

	assert_int_equal(nri_source.start(&runtime->context, &config, &nri, NULL), -ENAMETOOLONG);
	assert_null(nri);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RUNTIME_TEST(test_handshake_works_with_configure_last),
		RUNTIME_TEST(test_handshake_works_with_configure_first),
		RUNTIME_TEST(test_refused_registration_is_tried_again),
		RUNTIME_TEST(test_silent_runtime_is_given_up_on),
		cmocka_unit_test_setup_teardown(test_plugin_finds_a_late_or_restarted_runtime,
						runtime_set_up_absent, runtime_tear_down),
		RUNTIME_TEST(test_shutdown_is_answered_before_hanging_up),
		RUNTIME_TEST(test_unknown_methods_are_unimplemented),
		RUNTIME_TEST(test_bytes_and_frames_may_split_anywhere),
		RUNTIME_TEST(test_channels_may_interleave_byte_by_byte),
		RUNTIME_TEST(test_one_frame_may_hold_several_messages),
		RUNTIME_TEST(test_largest_frame_is_served),
		RUNTIME_TEST(test_long_answer_goes_in_frames_that_the_runtime_can_read),
		RUNTIME_TEST(test_malformed_input_costs_only_the_connection),
		RUNTIME_TEST(test_runtime_that_stops_reading_is_dropped),
		RUNTIME_TEST(test_overlong_socket_path_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
