/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/control/control.h"

#include <limits.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/connection.h"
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
	TAILQ_ENTRY(client) link;
	struct connection connection;
	enum client_state state;
	struct buffer input;
	struct buffer output;
	struct control_call call;
};

struct control {
	const struct source_context *context;
	char path[PATH_MAX];
	int fd;
	struct watch *watch;
	struct watch *resume_timer;
	TAILQ_HEAD(, client) clients; /* oldest first */
	size_t client_count;
	size_t waiting_count;
	size_t buffered;
};

/* A client never goes back to reading. */
static void enter_state(struct client *client, enum client_state next)
{
	struct control *control = client->control;

	control->buffered -= client->input.length;
	buffer_clear(&client->input);
	control->waiting_count -= client->state == CLIENT_WAITING;
	control->waiting_count += next == CLIENT_WAITING;
	client->state = next;
	client->connection.paused = true;
}

static void client_free(struct client *client)
{
	TAILQ_REMOVE(&client->control->clients, client, link);
	client->control->client_count--;
	enter_state(client, CLIENT_WRITING);
	buffer_clear(&client->output);
	control_call_clear(&client->call);
	connection_close(&client->connection);
	free(client);
}

static struct json *new_line(void)
{
	struct json *line = json_new_object();

	json_add_u64(line, "version", VFPLUG_PROTOCOL_VERSION);
	return line;
}

static void add_line(struct client *client, const struct json *line)
{
	if (json_format(line, false, &client->output) < 0)
		client->output.failed = true;
	buffer_add_text(&client->output, "\n");
}

static void answer(struct client *client)
{
	CLEANUP(json_free) struct json *line = new_line();
	struct control_call *call = &client->call;

	json_add_bool(line, "ok", call->failure == 0);
	if (call->failure)
		json_add_text(line, "error", call->error.message);
	else
		json_add(line, "result", TAKE_PTR(call->result));
	control_call_clear(call);
	enter_state(client, CLIENT_WRITING);
	watch_arm(client->connection.deadline, IDLE_USEC);
	add_line(client, line);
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
	enter_state(client, CLIENT_WAITING);
	watch_stop(client->connection.deadline);
	if (call->timeout_usec == 0)
		return;
	line = new_line();
	json_add_bool(line, "pending", true);
	json_add_u64(line, "timeout_ms", call->timeout_usec / USEC_PER_MSEC);
	add_line(client, line);
}

static int feed(void *userdata, const uint8_t *bytes, size_t size, struct error *error)
{
	struct client *client = userdata;
	const size_t before = client->input.length;
	const uint8_t *newline = memchr(bytes, '\n', size);
	size_t length;

	(void)error;
	buffer_add(&client->input, bytes, newline ? (size_t)(newline - bytes) : size);
	length = client->input.length;
	client->control->buffered += length - before;
	if (client->input.failed)
		refuse(client, "out of memory");
	else if (length > VFPLUG_MESSAGE_MAX)
		refuse(client, "the request is past the limit of 4 MiB");
	else if (newline || (size == 0 && length > 0))
		serve(client, length);
	else if (client->control->buffered > BUFFERED_MAX)
		refuse(client, "the unfinished requests are past the limit of 64 MiB");
	return 0;
}

static int output(void *userdata, struct buffer **ret, struct error *error)
{
	struct client *client = userdata;

	if (client->output.failed)
		return error_no_memory(error);
	*ret = &client->output;
	return client->state == CLIENT_WRITING && client->output.length == 0 ? -ECANCELED : 0;
}

static void on_ended(void *userdata, int code, const char *why)
{
	(void)code, (void)why;
	client_free(userdata);
}

/* Sent at once, since a daemon that is stopping ends as soon as nobody waits. */
static void on_waited(void *userdata)
{
	struct client *client = userdata;

	answer(client);
	connection_run(&client->connection);
}

/* Tells a client why, unless it has its answer already and does not read it. */
static void dismiss(struct client *client, const char *why)
{
	if (client->state == CLIENT_READING) {
		refuse(client, why);
		connection_run(&client->connection);
	} else {
		client_free(client);
	}
}

static void on_deadline(void *userdata)
{
	dismiss(userdata, "no whole request came within the limit of 10 seconds");
}

/* Those that wait for us have a limit of their own, and do not keep others out. */
static void make_room(struct control *control)
{
	struct client *client = TAILQ_FIRST(&control->clients);

	if (control->client_count - control->waiting_count < VFPLUG_CONNECTIONS_MAX)
		return;
	while (client->state == CLIENT_WAITING)
		client = TAILQ_NEXT(client, link);
	dismiss(client, "closed to stay within the limit of 256 connections");
}

static void welcome(struct control *control, int fd)
{
	static const struct protocol protocol = { feed, output, on_ended, on_deadline, false };
	struct client *client = malloc(sizeof(*client));
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);

	if (!client) {
		close(fd);
		return;
	}
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	*client = (struct client){
		.control = control,
		.call = { .core = control->context->core,
			  .context = control->context,
			  .peer = peer.pid,
			  .done = on_waited,
			  .userdata = client },
	};
	if (connection_open(&client->connection, control->context->loop, fd, &protocol, client) <
	    0) {
		free(client);
		return;
	}
	TAILQ_INSERT_TAIL(&control->clients, client, link);
	control->client_count++;
	watch_arm(client->connection.deadline, IDLE_USEC);
	if (peer.uid != 0)
		refuse(client, "only root may use the control socket");
	connection_run(&client->connection);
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
	for (struct client *client = TAILQ_FIRST(&control->clients), *next; client; client = next) {
		next = TAILQ_NEXT(client, link);
		client_free(client);
	}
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
	*control = (struct control){ .context = context,
				     .clients = TAILQ_HEAD_INITIALIZER(control->clients) };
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
