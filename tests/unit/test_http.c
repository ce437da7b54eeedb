/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "metrics/http.h"
#include "vfplug.h"

#define SCRAPE "GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n"
#define MIB ((size_t)1024 * 1024)
#define CLIENTS_MAX 400
#define PATIENCE_USEC (10 * USEC_PER_SEC)
#define HTTP_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* The server runs on a loop of its own thread, and the test is its client. */
struct bench {
	struct loop *loop;
	struct http_server *server;
	struct watch *control_watch;
	pthread_t thread;
	int control[2];
	int listener; /* a second descriptor, as the service manager has */
	struct sockaddr_storage address;
	socklen_t address_size;
	int clients[CLIENTS_MAX];
	size_t client_count;

	atomic_size_t padding;
	atomic_int renders;
	atomic_bool fail;
	atomic_bool hold; /* keeps a render from returning */
};

static void render(void *userdata, struct buffer *body)
{
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_USEC;
	struct bench *bench = userdata;

	buffer_printf(body, "renders %d\n%*s", ++bench->renders, (int)bench->padding, "");
	body->failed = bench->fail;
	while (bench->hold && clock_pause_before(deadline_usec))
		continue;
}

static void stop_asked(void *userdata, uint32_t events)
{
	const struct bench *bench = userdata;

	(void)events;
	loop_exit(bench->loop);
}

static void *serve(void *userdata)
{
	const struct bench *bench = userdata;

	loop_run(bench->loop);
	return NULL;
}

/* A timeout of 0 leaves the server's own. */
static void start(struct bench *bench, int family, uint64_t timeout_usec)
{
	const struct sockaddr_in any_port = { .sin_family = family,
					      .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const struct http_site site = { .render = render, .userdata = bench };
	/* Given only its family, a Unix socket gets an unused abstract name. */
	const socklen_t size = family == AF_UNIX ? sizeof(sa_family_t) : sizeof(any_port);
	struct error error;

	bench->listener = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bench->address_size = sizeof(bench->address);
	assert_int_equal(bind(bench->listener, (const void *)&any_port, size), 0);
	assert_int_equal(listen(bench->listener, CLIENTS_MAX), 0);
	getsockname(bench->listener, (void *)&bench->address, &bench->address_size);
	assert_int_equal(http_server_new(bench->loop, fcntl(bench->listener, F_DUPFD_CLOEXEC, 0),
					 &site, NULL, &bench->server, &error),
			 0);
	if (timeout_usec)
		http_server_set_timeout(bench->server, timeout_usec);
	assert_int_equal(pthread_create(&bench->thread, NULL, serve, bench), 0);
}

static void stop(struct bench *bench)
{
	if (!bench->server)
		return;
	fd_close(&bench->control[1]);
	bench->hold = false;
	pthread_join(bench->thread, NULL);
	http_server_free(&bench->server);
}

static int set_up(void **state)
{
	struct bench *bench = calloc(1, sizeof(*bench));

	*state = bench;
	bench->listener = -1;
	if (loop_new(&bench->loop) < 0 || pipe2(bench->control, O_CLOEXEC) < 0)
		return -1;
	return watch_new_fd(bench->loop, bench->control[0], EPOLLIN, stop_asked, bench,
			    &bench->control_watch);
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	stop(bench);
	for (size_t i = 0; i < bench->client_count; i++)
		close(bench->clients[i]);
	watch_free(&bench->control_watch);
	loop_free(&bench->loop);
	fd_close(&bench->control[0]);
	fd_close(&bench->control[1]);
	fd_close(&bench->listener);
	free(bench);
	return 0;
}

static void say(int fd, const char *text)
{
	assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static int dial(struct bench *bench, const char *request)
{
	const struct timeval patience = { .tv_sec = PATIENCE_USEC / USEC_PER_SEC };
	const int fd = socket(bench->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_true(fd >= 0 && bench->client_count < CLIENTS_MAX);
	bench->clients[bench->client_count++] = fd;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	assert_int_equal(connect(fd, (const void *)&bench->address, bench->address_size), 0);
	if (request)
		say(fd, request);
	return fd;
}

struct answer {
	char head[1024];
	char body[64]; /* its beginning */
	size_t length;
};

static struct answer read_head(int fd)
{
	struct answer answer = { 0 };
	const char *length;

	for (size_t i = 0; !strstr(answer.head, "\r\n\r\n"); i++) {
		assert_true(i + 1 < sizeof(answer.head));
		assert_int_equal(recv(fd, answer.head + i, 1, 0), 1);
	}
	length = strstr(answer.head, "Content-Length: ");
	answer.length = length ? strtoul(length + strlen("Content-Length: "), NULL, 10) : 0;
	return answer;
}

static struct answer read_answer(int fd)
{
	struct answer answer = read_head(fd);
	CLEANUP(pointer_free) char *body = calloc(1, answer.length + sizeof(answer.body));

	assert_int_equal(recv(fd, body, answer.length, MSG_WAITALL), answer.length);
	memcpy(answer.body, body, sizeof(answer.body) - 1);
	return answer;
}

static void assert_answer(int fd, const char *in_head, const char *in_body)
{
	const struct answer answer = read_answer(fd);

	assert_contains(answer.head, in_head);
	assert_contains(answer.body, in_body);
}

static bool hangs_up(int fd, int patience_msec)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, patience_msec) == 1;
}

static void assert_hangs_up(int fd)
{
	assert_true(hangs_up(fd, PATIENCE_USEC / USEC_PER_MSEC));
}

static void await_renders(const struct bench *bench, int count)
{
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_USEC;

	while (bench->renders < count)
		assert_true(clock_pause_before(deadline_usec));
}

static void test_each_scrape_on_a_kept_tcp_connection_is_fresh(void **state)
{
	int fd;

	start(*state, AF_INET, 0);
	fd = dial(*state, SCRAPE);
	assert_answer(fd, "Content-Type: text/plain; version=0.0.4; charset=utf-8", "renders 1\n");
	say(fd, "GET /metrics?x=1 HTTP/1.1\r\nHost: test\r\nContent-Length: 0\r\n\r\n" SCRAPE);
	assert_answer(fd, " 200 ", "renders 2\n");
	assert_answer(fd, " 200 ", "renders 3\n");
}

static void test_head_tells_the_length_and_sends_no_body(void **state)
{
	int fd;

	start(*state, AF_UNIX, 0);
	fd = dial(*state, "HEAD /metrics HTTP/1.1\r\nHost: test\r\n\r\n");
	assert_int_equal(read_head(fd).length, strlen("renders 1\n"));
	say(fd, SCRAPE);
	assert_memory_equal(read_head(fd).head, "HTTP/1.1 200", 12);
}

static void test_a_client_that_closes_its_sending_side_is_answered(void **state)
{
	struct bench *bench = *state;
	int fd;

	start(bench, AF_UNIX, 0);
	fd = dial(bench, "GET /metrics HTTP/1.0\r\n\r\n");
	shutdown(fd, SHUT_WR);
	assert_answer(fd, " 200 ", "renders 1\n");
}

static void test_other_requests_are_refused_without_a_render(void **state)
{
	const char *const cases[][2] = {
		{ "GET / HTTP/1.1\r\nHost: test\r\n\r\n", " 404 " },
		{ "GET /metrics/x HTTP/1.1\r\nHost: test\r\n\r\n", " 404 " },
		{ "DELETE /metrics HTTP/1.1\r\nHost: test\r\n\r\n", "Allow: GET, HEAD" },
		{ "POST /metrics HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n", " 405 " },
		{ "GET /metrics HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n", " 413 " },
		{ "GET /metrics HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n",
		  " 413 " },
	};
	CLEANUP(buffer_clear) struct buffer oversized = { 0 };
	struct bench *bench = *state;

	start(bench, AF_UNIX, 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const int fd = dial(bench, cases[i][0]);

		assert_answer(fd, cases[i][1], "");
		assert_hangs_up(fd);
	}
	buffer_printf(&oversized, "GET /metrics HTTP/1.1\r\nHost: test\r\nX: %032768d\r\n\r\n", 0);
	assert_answer(dial(bench, buffer_text(&oversized)), " 431 ", "");
	assert_int_equal(bench->renders, 0);
}

static void test_a_failed_render_gives_500_and_none_of_its_text(void **state)
{
	struct bench *bench = *state;

	bench->fail = true;
	start(bench, AF_UNIX, 0);
	assert_answer(dial(bench, SCRAPE), " 500 ", "Out of memory");
	bench->fail = false;
	assert_answer(dial(bench, SCRAPE), " 200 ", "renders 2\n");
}

static void test_requests_during_a_render_share_later_ones(void **state)
{
	struct bench *bench = *state;

	bench->hold = true;
	start(bench, AF_UNIX, 0);
	dial(bench, SCRAPE);
	await_renders(bench, 1);
	for (int i = 0; i < 200; i++)
		dial(bench, SCRAPE);
	bench->hold = false;
	assert_answer(bench->clients[0], " 200 ", "renders 1\n");
	for (size_t i = 1; i < bench->client_count; i++) {
		const struct answer answer = read_answer(bench->clients[i]);

		assert_contains(answer.head, " 200 ");
		assert_string_not_equal(answer.body, "renders 1\n");
	}
	assert_in_range(bench->renders, 2, 20);
}

static void test_idle_trickling_and_stalled_clients_time_out(void **state)
{
	struct bench *bench = *state;
	int trickler, bytes = 0;

	bench->padding = 4 * MIB;
	start(bench, AF_UNIX, 200 * USEC_PER_MSEC);
	trickler = dial(bench, "GET /metrics HTTP/1.1\r\nX: ");
	while (!hangs_up(trickler, 10) && send(trickler, "x", 1, MSG_NOSIGNAL) == 1)
		assert_true(++bytes < 1000);
	assert_hangs_up(dial(bench, NULL));
	assert_hangs_up(dial(bench, SCRAPE));
}

static void assert_crowd_gives_way(struct bench *bench, int family, const char *request)
{
	const size_t crowd = VFPLUG_CONNECTIONS_MAX + 50;
	const uint64_t deadline_usec = clock_now_usec() + PATIENCE_USEC;
	size_t open;

	start(bench, family, 100 * PATIENCE_USEC);
	for (size_t i = 0; i < crowd; i++)
		dial(bench, request);
	assert_answer(dial(bench, SCRAPE), " 200 ", "renders");
	do {
		open = 0;
		for (size_t i = 0; i <= crowd; i++)
			open += !hangs_up(bench->clients[i], 0);
	} while (open > VFPLUG_CONNECTIONS_MAX && clock_pause_before(deadline_usec));
	assert_in_range(open, 1, VFPLUG_CONNECTIONS_MAX);
}

static void test_idle_connections_give_way_to_a_scraper(void **state)
{
	assert_crowd_gives_way(*state, AF_INET, NULL);
}

static void test_stalled_readers_give_way_to_a_scraper(void **state)
{
	struct bench *bench = *state;

	bench->padding = MIB / 2;
	assert_crowd_gives_way(bench, AF_UNIX, SCRAPE);
}

static void test_unread_bodies_are_given_up_before_more_are_made(void **state)
{
	struct bench *bench = *state;

	bench->padding = 9 * MIB;
	start(bench, AF_INET, 100 * PATIENCE_USEC);
	read_head(dial(bench, SCRAPE));
	read_head(dial(bench, SCRAPE));
	assert_answer(dial(bench, SCRAPE), " 200 ", "renders 3\n");
	assert_hangs_up(bench->clients[0]);
}

static void test_stopping_under_load_leaves_the_socket_listening(void **state)
{
	struct bench *bench = *state;
	CLEANUP(fd_close) int accepted = -1;

	bench->padding = 17 * MIB;
	start(bench, AF_UNIX, 0);
	read_head(dial(bench, SCRAPE));
	/* This one waits for memory, and the refusal shows that it has been seen. */
	dial(bench, SCRAPE);
	assert_answer(dial(bench, "GET / HTTP/1.0\r\n\r\n"), " 404 ", "");
	stop(bench);
	assert_hangs_up(bench->clients[1]);

	dial(bench, SCRAPE);
	accepted = accept4(bench->listener, NULL, NULL, SOCK_CLOEXEC);
	assert_true(accepted >= 0);
}

static void test_a_socket_that_does_not_listen_is_refused_and_closed(void **state)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct bench *bench = *state;
	struct error error;
	const struct http_site site = { .render = render };

	assert_int_equal(http_server_new(bench->loop, fd, &site, NULL, &bench->server, &error),
			 -EINVAL);
	assert_int_equal(fcntl(fd, F_GETFD), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HTTP_TEST(test_each_scrape_on_a_kept_tcp_connection_is_fresh),
		HTTP_TEST(test_head_tells_the_length_and_sends_no_body),
		HTTP_TEST(test_a_client_that_closes_its_sending_side_is_answered),
		HTTP_TEST(test_other_requests_are_refused_without_a_render),
		HTTP_TEST(test_a_failed_render_gives_500_and_none_of_its_text),
		HTTP_TEST(test_requests_during_a_render_share_later_ones),
		HTTP_TEST(test_idle_trickling_and_stalled_clients_time_out),
		HTTP_TEST(test_idle_connections_give_way_to_a_scraper),
		HTTP_TEST(test_stalled_readers_give_way_to_a_scraper),
		HTTP_TEST(test_unread_bodies_are_given_up_before_more_are_made),
		HTTP_TEST(test_stopping_under_load_leaves_the_socket_listening),
		HTTP_TEST(test_a_socket_that_does_not_listen_is_refused_and_closed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
