/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/control/control.h"

#include <limits.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/listen.h"
#include "base/loop.h"
#include "base/text.h"
#include "sources/control/control_call.h"

#include "vfplug.h"

#define IDLE_USEC (10 * USEC_PER_SEC)
#define ACCEPT_PAUSE_USEC (100 * USEC_PER_MSEC)
/* Of all unfinished requests together. */
#define BUFFERED_MAX (16 * (size_t)VFPLUG_MESSAGE_MAX)

enum client_state {
	CLIENT_READING,
	CLIENT_WAITING,
	CLIENT_WRITING,
};

struct client {
	struct control *control;
	int fd;
	enum client_state state;
	struct watch *watch;
	struct watch *timer;
	struct buffer input;
	struct buffer output;
	struct control_call call;
};

struct control {
	struct loop *loop;
	const struct source_context *context;
	char path[PATH_MAX];
	int fd;
	struct watch *watch;
	struct watch *resume_timer;
	struct client **clients; /* oldest first */
	size_t client_count;
	size_t waiting_count;
	size_t buffered;
};

static void drop_input(struct client *client)
{
	client->control->buffered -= client->input.length;
	buffer_clear(&client->input);
}

static void set_state(struct client *client, enum client_state state)
{
	client->control->waiting_count -= client->state == CLIENT_WAITING;
	client->control->waiting_count += state == CLIENT_WAITING;
	client->state = state;
}

static void client_free(void *userdata)
{
	struct client *client = userdata;
	struct control *control = client->control;

	for (size_t i = 0; i < control->client_count; i++)
		if (control->clients[i] == client)
			ARRAY_REMOVE(control->clients, control->client_count, i);
	set_state(client, CLIENT_WRITING);
	drop_input(client);
	buffer_clear(&client->output);
	control_call_clear(&client->call);
	watch_free(&client->watch);
	watch_free(&client->timer);
	fd_close(&client->fd);
	free(client);
}

/* May free the client. */
static void flush(struct client *client)
{
	const ssize_t n = send(client->fd, client->output.data, client->output.length,
			       MSG_NOSIGNAL | MSG_DONTWAIT);

	if (client->output.failed || (n < 0 && errno != EAGAIN)) {
		client_free(client);
		return;
	}
	buffer_consume(&client->output, n < 0 ? 0 : (size_t)n);
	if (client->output.length == 0 && client->state == CLIENT_WRITING)
		client_free(client);
	else
		watch_set_events(client->watch, client->output.length ? EPOLLOUT : 0);
}

static struct json *new_line(void)
{
	struct json *line = json_new_object();

	json_add_u64(line, "version", VFPLUG_PROTOCOL_VERSION);
	return line;
}

static void send_line(struct client *client, const struct json *line)
{
	if (json_format(line, false, &client->output) < 0)
		client->output.failed = true;
	buffer_add_text(&client->output, "\n");
	flush(client);
}

/* May free the client. */
static void answer(void *userdata)
{
	CLEANUP(json_free) struct json *line = new_line();
	struct client *client = userdata;
	struct control_call *call = &client->call;

	json_add_bool(line, "ok", call->failure == 0);
	if (call->failure)
		json_add_text(line, "error", call->error.message);
	else
		json_add(line, "result", TAKE_PTR(call->result));
	control_call_clear(call);
	drop_input(client);
	set_state(client, CLIENT_WRITING);
	watch_arm(client->timer, IDLE_USEC);
	send_line(client, line);
}

static void refuse(struct client *client, const char *message)
{
	client->call.failure = error_set(&client->call.error, -EINVAL, "%s", message);
	answer(client);
}

static void serve(struct client *client, size_t length)
{
	CLEANUP(json_free) struct json *line = NULL;
	struct control_call *call = &client->call;

	call->may_wait = client->control->waiting_count < VFPLUG_CONNECTIONS_MAX;
	call->result = json_new_object();
	call->failure =
		control_request_parse(client->input.data, length, &call->request, &call->error);
	if (call->failure == 0)
		call->failure = control_run_command(call);
	if (call->failure || call->pending == 0) {
		answer(client);
		return;
	}
	drop_input(client);
	set_state(client, CLIENT_WAITING);
	watch_stop(client->timer);
	line = new_line();
	json_add_bool(line, "pending", true);
	json_add_u64(line, "timeout_ms", call->timeout_usec / USEC_PER_MSEC);
	send_line(client, line);
}

static void receive(struct client *client)
{
	char chunk[65536];
	const ssize_t n = recv(client->fd, chunk, sizeof(chunk), MSG_DONTWAIT);
	const size_t before = client->input.length;
	const char *newline = n > 0 ? memchr(chunk, '\n', (size_t)n) : NULL;
	size_t length;

	if (n < 0 && errno == EAGAIN)
		return;
	if (n < 0 || (n == 0 && before == 0)) {
		client_free(client);
		return;
	}
	buffer_add(&client->input, chunk, newline ? (size_t)(newline - chunk) : (size_t)n);
	length = client->input.length;
	client->control->buffered += length - before;
	if (client->input.failed)
		refuse(client, "out of memory");
	else if (length > VFPLUG_MESSAGE_MAX)
		refuse(client, "the request is past the limit of 4 MiB");
	else if (newline || n == 0)
		serve(client, length);
	else if (client->control->buffered > BUFFERED_MAX)
		refuse(client, "the unfinished requests are past the limit of 64 MiB");
}

static void client_ready(void *userdata, uint32_t events)
{
	struct client *client = userdata;

	if (client->state == CLIENT_READING)
		receive(client);
	else if (events & (EPOLLHUP | EPOLLERR))
		client_free(client);
	else
		flush(client);
}

static void client_timed_out(void *userdata)
{
	struct client *client = userdata;

	if (client->state == CLIENT_READING)
		refuse(client, "no whole request came within the limit of 10 seconds");
	else
		client_free(client);
}

/* Those that wait for us have a limit of their own, and do not keep others out. */
static void make_room(struct control *control)
{
	if (control->client_count - control->waiting_count < VFPLUG_CONNECTIONS_MAX)
		return;
	for (size_t i = 0; i < control->client_count; i++) {
		struct client *client = control->clients[i];

		if (client->state == CLIENT_READING)
			refuse(client, "closed to stay within the limit of 256 connections");
		else if (client->state == CLIENT_WRITING)
			client_free(client);
		else
			continue;
		return;
	}
}

static void welcome(struct control *control, int fd)
{
	struct client *client = malloc(sizeof(*client));
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	if (!client || !ARRAY_ADD(control->clients, control->client_count)) {
		free(client);
		close(fd);
		return;
	}
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	*client = (struct client){
		.control = control,
		.fd = fd,
		.call = { .core = control->context->core,
			  .context = control->context,
			  .peer = peer.pid,
			  .done = answer,
			  .userdata = client },
	};
	control->clients[control->client_count - 1] = client;
	if (watch_new_fd(control->loop, fd, EPOLLIN, client_ready, client, &client->watch) < 0 ||
	    watch_new_timer(control->loop, client_timed_out, client, &client->timer) < 0) {
		client_free(client);
		return;
	}
	watch_arm(client->timer, IDLE_USEC);
	if (peer.uid != 0)
		refuse(client, "only root may use the control socket");
	else
		receive(client);
}

/* One to a turn of the loop, so that a flood cannot hold it. */
static void accept_one(void *userdata, uint32_t events)
{
	struct control *control = userdata;
	const int fd = accept4(control->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void)events;
	if (fd >= 0) {
		make_room(control);
		welcome(control, fd);
	} else if (errno != EAGAIN && errno != ECONNABORTED) {
		watch_set_events(control->watch, 0);
		watch_arm(control->resume_timer, ACCEPT_PAUSE_USEC);
	}
}

static void resume_accepting(void *userdata)
{
	const struct control *control = userdata;

	watch_set_events(control->watch, EPOLLIN);
}

static bool drain(void *source)
{
	struct control *control = source;

	watch_free(&control->watch);
	watch_free(&control->resume_timer);
	if (control->fd >= 0)
		unlink(control->path);
	fd_close(&control->fd);
	return control->waiting_count == 0;
}

static void stop(void *source)
{
	struct control *control = source;

	drain(control);
	for (size_t i = control->client_count; i-- > 0;)
		client_free(control->clients[i]);
	free(control->clients);
	free(control);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	struct control *control = malloc(sizeof(*control));
	struct loop *loop = context->loop;
	int r;

	(void)config;
	if (!control)
		return error_no_memory(error);
	*control = (struct control){ .loop = loop, .context = context };
	TEXT_FORMAT(control->path, "%s/" VFPLUG_CONTROL_SOCKET, context->runtime_dir);
	r = control->fd = listen_unix(control->path, 0600, (gid_t)-1);
	if (r >= 0)
		r = watch_new_fd(loop, control->fd, EPOLLIN, accept_one, control, &control->watch);
	if (r >= 0)
		r = watch_new_timer(loop, resume_accepting, control, &control->resume_timer);
	if (r < 0) {
		error_errno(error, r, "cannot listen on %s", control->path);
		stop(control);
		return r;
	}
	*ret = control;
	return 0;
}

const struct source_type control_source = {
	.name = "control",
	.flags = SOURCE_STRICT,
	.start = start,
	.drain = drain,
	.stop = stop,
};
