/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Plays a container runtime against the plugin, over a real socket. It encodes by hand, so that it
 * shares no mistake with the plugin's .proto files. The loop has a thread, but that and the test
 * take strict turns. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/loop.h"
#include "config/config.h"
#include "nri_fake_core.h"
#include "sources/nri/nri.h"
#include "unit.h"

#define PATIENCE_USEC (30 * USEC_PER_SEC)

/* Freed when the test ends. */
struct bytes {
	const uint8_t *data;
	size_t length;
};

struct runtime {
	struct core core;
	struct loop *loop;
	struct source_context context;
	void *nri;
	struct watch *baton;
	pthread_t thread;
	sem_t loop_may_run;
	sem_t test_may_run;

	char directory[32];
	struct sockaddr_un address;
	int listener;
	int fd;
	uint32_t next_stream_id;
	void **garbage;
	size_t garbage_count;
};

/* These read the test's `runtime`. */
#define NOTHING ((struct bytes){ (const uint8_t *)"", 0 })
#define RAW(literal) ((struct bytes){ (const uint8_t *)(literal), sizeof(literal) - 1 })
#define JOIN(...)                                      \
	join(runtime, (struct bytes[]){ __VA_ARGS__ }, \
	     ARRAY_SIZE(((struct bytes[]){ __VA_ARGS__ })))
#define NUMBER(field, value) JOIN(varint(runtime, (field) << 3), varint(runtime, value))
#define NESTED(field, ...) delimited(runtime, field, JOIN(__VA_ARGS__))
#define TEXT(field, text) delimited(runtime, field, bytes_of(text))
#define PAIR(field, key, value) NESTED(field, TEXT(1, key), TEXT(2, value))

static inline uint8_t *scratch(struct runtime *runtime, size_t size)
{
	void **slot = ARRAY_ADD(runtime->garbage, runtime->garbage_count);

	if (!slot || !(*slot = calloc(size + 1, 1)))
		abort();
	return *slot;
}

static inline struct bytes bytes_of(const char *text)
{
	return (struct bytes){ (const uint8_t *)text, strlen(text) };
}

static inline struct bytes slice(struct bytes bytes, size_t from, size_t to)
{
	return (struct bytes){ bytes.data + from, to - from };
}

static inline struct bytes join(struct runtime *runtime, const struct bytes *parts, size_t count)
{
	size_t length = 0;
	uint8_t *data;

	for (size_t i = 0; i < count; i++)
		length += parts[i].length;
	data = scratch(runtime, length);
	for (size_t i = 0, used = 0; i < count; used += parts[i++].length)
		memcpy(data + used, parts[i].data, parts[i].length);
	return (struct bytes){ data, length };
}

static inline struct bytes varint(struct runtime *runtime, uint64_t value)
{
	uint8_t *data = scratch(runtime, 10);
	size_t length = 0;

	for (; value > 127; value >>= 7)
		data[length++] = 128 | (value & 127);
	data[length++] = value;
	return (struct bytes){ data, length };
}

static inline struct bytes delimited(struct runtime *runtime, unsigned int field, struct bytes body)
{
	return JOIN(varint(runtime, field << 3 | 2), varint(runtime, body.length), body);
}

static inline struct bytes header(struct runtime *runtime, uint32_t first, uint32_t second)
{
	const uint32_t words[] = { htobe32(first), htobe32(second) };

	return JOIN({ (const uint8_t *)words, sizeof(words) });
}

static inline struct bytes frame(struct runtime *runtime, uint32_t channel, struct bytes body)
{
	return JOIN(header(runtime, channel, body.length), body);
}

static inline struct bytes envelope(struct runtime *runtime, struct bytes body)
{
	runtime->next_stream_id += 2;
	return JOIN(header(runtime, body.length, runtime->next_stream_id - 2), RAW("\1\0"), body);
}

static inline struct bytes request(struct runtime *runtime, const char *method,
				   struct bytes payload)
{
	return envelope(runtime, JOIN(TEXT(1, "nri.pkg.api.v1alpha1.Plugin"), TEXT(2, method),
				      NESTED(3, payload)));
}

static inline void pass_baton(void *userdata)
{
	struct runtime *runtime = userdata;

	sem_post(&runtime->test_may_run);
	sem_wait(&runtime->loop_may_run);
	watch_arm(runtime->baton, 0);
}

static inline void *run_loop(void *userdata)
{
	const struct runtime *runtime = userdata;

	loop_run(runtime->loop);
	return NULL;
}

/* Lets the loop serve what is ready. */
static inline void turn(struct runtime *runtime)
{
	sem_post(&runtime->loop_may_run);
	sem_wait(&runtime->test_may_run);
}

#define TURN_UNTIL(condition)                                                          \
	for (const uint64_t deadline = clock_now_usec() + PATIENCE_USEC; !(condition); \
	     turn(runtime))                                                            \
	assert_true(clock_now_usec() < deadline)

static inline bool is_readable(int fd, int wait_msec)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_msec) > 0;
}

static inline void await(struct runtime *runtime, int fd)
{
	for (int i = 0; i < 8 && !is_readable(fd, 0); i++)
		turn(runtime);
	TURN_UNTIL(is_readable(fd, 5));
}

/* False if the plugin has hung up. */
static inline bool try_put(struct runtime *runtime, struct bytes bytes)
{
	while (bytes.length) {
		const ssize_t n = send(runtime->fd, bytes.data, bytes.length, MSG_NOSIGNAL);

		if (n < 0 && errno != EAGAIN)
			return false;
		bytes = slice(bytes, n < 0 ? 0 : n, bytes.length);
		turn(runtime);
		turn(runtime);
	}
	return true;
}

static inline void put(struct runtime *runtime, struct bytes bytes)
{
	assert_true(try_put(runtime, bytes));
}

static inline struct bytes get(struct runtime *runtime, size_t length)
{
	uint8_t *data = scratch(runtime, length);

	for (size_t used = 0; used < length;) {
		ssize_t n;

		await(runtime, runtime->fd);
		n = recv(runtime->fd, data + used, length - used, 0);
		assert_true(n > 0);
		used += n;
	}
	return (struct bytes){ data, length };
}

static inline void expect_bytes(struct runtime *runtime, struct bytes expected)
{
	/* A wrong length shows in the first bytes, with no wait for the rest. */
	assert_memory_equal(get(runtime, 8).data, expected.data, 8);
	assert_memory_equal(get(runtime, expected.length - 8).data, expected.data + 8,
			    expected.length - 8);
}

static inline struct bytes response(struct runtime *runtime, uint32_t stream_id, struct bytes body)
{
	return JOIN(header(runtime, body.length, stream_id), RAW("\2\0"), body);
}

static inline void expect_answer(struct runtime *runtime, uint32_t stream_id, struct bytes payload)
{
	const struct bytes body =
		JOIN(NESTED(1, NOTHING), payload.length ? NESTED(2, payload) : NOTHING);

	expect_bytes(runtime, frame(runtime, 1, response(runtime, stream_id, body)));
}

static inline void expect_refusal(struct runtime *runtime, uint32_t stream_id, int code,
				  const char *message)
{
	const struct bytes body = NESTED(1, NUMBER(1, code), TEXT(2, message));

	expect_bytes(runtime, frame(runtime, 1, response(runtime, stream_id, body)));
}

static inline void expect_hang_up(struct runtime *runtime)
{
	char byte;

	await(runtime, runtime->fd);
	assert_true(recv(runtime->fd, &byte, 1, 0) <= 0);
	fd_close(&runtime->fd);
	assert_false(runtime->core.connected);
}

/* Compares the core's calls since the last time. */
static inline void expect_calls(struct runtime *runtime, const char *calls)
{
	for (int i = 0; i < 8; i++)
		turn(runtime);
	assert_string_equal(buffer_text(&runtime->core.calls), calls);
	buffer_clear(&runtime->core.calls);
}

/* Returns the stream id. */
static inline uint32_t call(struct runtime *runtime, const char *method, struct bytes payload)
{
	put(runtime, frame(runtime, 1, request(runtime, method, payload)));
	return runtime->next_stream_id - 2;
}

static inline void start_listening(struct runtime *runtime)
{
	runtime->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(runtime->listener, (struct sockaddr *)&runtime->address,
			      sizeof(runtime->address)),
			 0);
	assert_int_equal(listen(runtime->listener, 4), 0);
}

static inline void accept_plugin(struct runtime *runtime)
{
	const struct bytes body = JOIN(TEXT(1, "nri.pkg.api.v1alpha1.Runtime"),
				       TEXT(2, "RegisterPlugin"), PAIR(3, "vfplug", "90"));

	if (runtime->listener < 0)
		start_listening(runtime);
	await(runtime, runtime->listener);
	runtime->fd = accept4(runtime->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	runtime->next_stream_id = 1;
	expect_bytes(runtime,
		     frame(runtime, 2, JOIN(header(runtime, body.length, 1), RAW("\1\0"), body)));
}

static inline void confirm_registration(struct runtime *runtime)
{
	put(runtime, frame(runtime, 2, response(runtime, 1, NESTED(1, NOTHING))));
}

static inline void configure(struct runtime *runtime, struct bytes more_fields)
{
	const struct bytes fields = JOIN(TEXT(2, "containerd"), TEXT(3, "v2.3.0"), more_fields);

	expect_answer(runtime, call(runtime, "Configure", fields), NUMBER(2, 15));
}

/* Everything before Synchronize. */
static inline void greet(struct runtime *runtime)
{
	accept_plugin(runtime);
	confirm_registration(runtime);
	configure(runtime, NOTHING);
}

static inline void shake_hands(struct runtime *runtime)
{
	greet(runtime);
	expect_answer(runtime, call(runtime, "Synchronize", NOTHING), NOTHING);
	expect_calls(runtime, "retain\n");
	assert_true(runtime->core.connected);
}

static inline int set_up_plugin(void **state, bool listening)
{
	struct runtime *runtime = malloc(sizeof(*runtime));
	struct config config = { 0 };

	*runtime = (struct runtime){ .core = { .exists_result = 1, .message = "no luck" },
				     .directory = "/tmp/vfplug-nri-XXXXXX",
				     .address.sun_family = AF_UNIX,
				     .listener = -1,
				     .fd = -1 };
	assert_non_null(mkdtemp(runtime->directory));
	TEXT_FORMAT(runtime->address.sun_path, "%s/nri.sock", runtime->directory);
	if (listening)
		start_listening(runtime);
	config.nri_socket = runtime->address.sun_path;
	assert_int_equal(loop_new(&runtime->loop), 0);
	runtime->context = (struct source_context){ .loop = runtime->loop,
						    .core = &runtime->core,
						    .hook_path = "/bin/hook",
						    .runtime_dir = "/state" };
	assert_int_equal(nri_source.start(&runtime->context, &config, &runtime->nri, NULL), 0);
	assert_int_equal(watch_new_timer(runtime->loop, pass_baton, runtime, &runtime->baton), 0);
	watch_arm(runtime->baton, 0);
	sem_init(&runtime->loop_may_run, 0, 0);
	sem_init(&runtime->test_may_run, 0, 0);
	assert_int_equal(pthread_create(&runtime->thread, NULL, run_loop, runtime), 0);
	sem_wait(&runtime->test_may_run);
	*state = runtime;
	return 0;
}

/* The plugin finds the socket at once, so that no test waits for its next attempt. */
static inline int runtime_set_up(void **state)
{
	return set_up_plugin(state, true);
}

static inline int runtime_set_up_absent(void **state)
{
	return set_up_plugin(state, false);
}

static inline int runtime_tear_down(void **state)
{
	CLEANUP(pointer_free) struct runtime *runtime = *state;

	loop_exit(runtime->loop);
	sem_post(&runtime->loop_may_run);
	pthread_join(runtime->thread, NULL);
	nri_source.stop(runtime->nri);
	watch_free(&runtime->baton);
	loop_free(&runtime->loop);
	fd_close(&runtime->fd);
	fd_close(&runtime->listener);
	unlink(runtime->address.sun_path);
	rmdir(runtime->directory);
	for (size_t i = 0; i < runtime->garbage_count; i++)
		free(runtime->garbage[i]);
	free(runtime->garbage);
	fake_core_clear(&runtime->core);
	return runtime->core.waiter_count == 0 && !runtime->core.connected ? 0 : -1;
}

#define RUNTIME_TEST(test) cmocka_unit_test_setup_teardown(test, runtime_set_up, runtime_tear_down)

/* The fields of a PodSandbox that say who it is. */
static inline struct bytes minimal_pod(struct runtime *runtime, const char *id)
{
	return JOIN(TEXT(1, id), TEXT(2, "web"), TEXT(3, "uid"), TEXT(4, "ml"));
}

/* The core notes it as "ID ml/web /ns 7". */
static inline struct bytes pod(struct runtime *runtime, const char *id)
{
	return JOIN(
		minimal_pod(runtime, id),
		NESTED(8, TEXT(3, "kubepods"), PAIR(5, "ipc", "/ipc"), PAIR(5, "network", "/ns")),
		NUMBER(9, 7), TEXT(10, "192.0.2.1"));
}
