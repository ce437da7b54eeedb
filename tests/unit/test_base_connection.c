/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/connection.h"
#include "base/error.h"
#include "base/loop.h"
#include "unit.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)
#define LARGE ((size_t)4 * 1024 * 1024)

struct pair {
	struct loop *loop;
	struct protocol protocol;
	struct connection connection;
	int peer;
	struct buffer received;
	struct buffer output;
	bool answers_the_end;
	int code; /* that it ended with */
};

static int feed(void *userdata, const uint8_t *bytes, size_t length, struct error *error)
{
	struct pair *pair = userdata;

	(void)error;
	buffer_add(&pair->received, bytes, length);
	if (length == 0 && pair->answers_the_end) {
		pair->connection.paused = true;
		memset(buffer_extend(&pair->output, LARGE), 'x', LARGE);
	}
	return 0;
}

static int output(void *userdata, struct buffer **ret, struct error *error)
{
	struct pair *pair = userdata;

	(void)error;
	*ret = &pair->output;
	return pair->answers_the_end && pair->connection.paused && !pair->output.length ? -ECANCELED
											: 0;
}

static void ended(void *userdata, int code, const char *why)
{
	struct pair *pair = userdata;

	(void)why;
	pair->code = code;
	connection_close(&pair->connection);
	loop_exit(pair->loop);
}

static void timed_out(void *userdata)
{
	ended(userdata, -ETIMEDOUT, "");
}

static int set_up(void **state)
{
	struct pair *pair = *state = test_calloc(1, sizeof(*pair));
	int fds[2];

	pair->protocol = (struct protocol){ feed, output, ended, timed_out, false };
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds),
			 0);
	assert_int_equal(loop_new(&pair->loop), 0);
	assert_int_equal(
		connection_open(&pair->connection, pair->loop, fds[0], &pair->protocol, pair), 0);
	watch_arm(pair->connection.deadline, PATIENCE_USEC);
	pair->peer = fds[1];
	assert_int_equal(write(pair->peer, "hello", 5), 5);
	return 0;
}

static int tear_down(void **state)
{
	struct pair *pair = *state;

	connection_close(&pair->connection);
	loop_free(&pair->loop);
	fd_close(&pair->peer);
	buffer_clear(&pair->received);
	buffer_clear(&pair->output);
	test_free(pair);
	return 0;
}

static void hang_up_and_expect(struct pair *pair, const char *received)
{
	fd_close(&pair->peer);
	assert_int_equal(loop_run(pair->loop), 0);
	assert_int_equal(pair->code, -ECONNRESET);
	assert_string_equal(buffer_text(&pair->received), received);
}

static void test_what_came_before_a_hangup_is_read(void **state)
{
	hang_up_and_expect(*state, "hello");
}

static void test_a_protocol_may_drop_what_came_before_a_hangup(void **state)
{
	struct pair *pair = *state;

	pair->protocol.hangup_drops_input = true;
	hang_up_and_expect(pair, "");
}

static void test_a_paused_connection_reads_nothing_and_still_sees_a_hangup(void **state)
{
	struct pair *pair = *state;

	pair->connection.paused = true;
	connection_run(&pair->connection);
	hang_up_and_expect(pair, "");
}

static void test_a_peer_that_has_stopped_sending_gets_all_of_a_large_answer(void **state)
{
	CLEANUP(buffer_clear) struct buffer answer = { 0 };
	struct pair *pair = *state;
	int r = -EAGAIN;

	pair->answers_the_end = true;
	shutdown(pair->peer, SHUT_WR);
	for (size_t turn = 0; r == -EAGAIN && turn < LARGE / 1024; turn++) {
		connection_run(&pair->connection);
		r = buffer_read_all(&answer, pair->peer, LARGE);
	}
	assert_int_equal(r, 0);
	assert_int_equal(pair->code, -ECANCELED);
	assert_int_equal(strspn(answer.data, "x"), LARGE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_what_came_before_a_hangup_is_read),
		TEST(test_a_protocol_may_drop_what_came_before_a_hangup),
		TEST(test_a_paused_connection_reads_nothing_and_still_sees_a_hangup),
		TEST(test_a_peer_that_has_stopped_sending_gets_all_of_a_large_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
