/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/http.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/text.h"
#include "metrics/credentials.h"
#include "metrics/http_body.h"
#include "metrics/http_request.h"
#include "vfplug.h"

/* Not a usual scrape interval, so that a kept connection does not close as it is reused. */
#define TIMEOUT_USEC (12 * USEC_PER_SEC)
#define CONNECTION_MEMORY ((size_t)16 * 1024)
#define SEND_BUFFER_SIZE (64 * 1024)
#define ACCEPTS_PER_TURN 16
#define ACCEPT_PAUSE_USEC (20 * USEC_PER_MSEC)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
/* A connection this young is not closed to make room for another. */
#define CONNECTION_GRACE_USEC (100 * USEC_PER_MSEC)
/* With this much in unread bodies, a render waits, and closes readers past their grace. */
#define BODY_BYTES_MAX ((size_t)16 * 1024 * 1024)
#define READER_GRACE_USEC USEC_PER_SEC
#define READER_POLL_USEC (10 * USEC_PER_MSEC)

enum client_state {
	CLIENT_UNUSED,
	CLIENT_ASKING, /* idle, or partway through a request */
	CLIENT_WAITING, /* suspended until the next render */
	CLIENT_READING,
	CLIENT_DROPPED, /* shut down, for the library to notice */
};

struct client {
	enum client_state state;
	struct MHD_Connection *connection;
	uint64_t accepted_usec;
	uint64_t since_usec; /* in this state; bytes that trickle do not renew it */
};

struct http_server {
	struct MHD_Daemon *daemon;
	int listen_fd;
	struct http_site site;
	bool tls;
	char *token;
	uint64_t timeout_usec;

	struct watch *listener, *accept_timer, *activity, *run_timer, *render_timer;
	struct client clients[VFPLUG_CONNECTIONS_MAX];
	size_t client_count;
	size_t body_bytes;
	uint64_t next_render_usec;
};

static void client_enter(struct client *client, enum client_state state)
{
	client->state = state;
	client->since_usec = clock_now_usec();
}

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

/* The library has no call that closes a connection, but it closes one that has hung up. */
static void client_drop(struct client *client)
{
	const int fd =
		MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			->connect_fd;
	const struct linger discard_unsent = { .l_onoff = 1 };

	if (client->state == CLIENT_READING)
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &discard_unsent, sizeof(discard_unsent));
	shutdown(fd, SHUT_RDWR);
	if (client->state == CLIENT_WAITING)
		MHD_resume_connection(client->connection);
	client_enter(client, CLIENT_DROPPED);
}

static void connection_changed(void *userdata, struct MHD_Connection *connection, void **context,
			       enum MHD_ConnectionNotificationCode code)
{
	struct http_server *server = userdata;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		for (size_t i = 0; i < VFPLUG_CONNECTIONS_MAX; i++) {
			struct client *client = &server->clients[i];

			if (client->state != CLIENT_UNUSED)
				continue;
			*client = (struct client){ .connection = connection,
						   .accepted_usec = clock_now_usec() };
			client_enter(client, CLIENT_ASKING);
			server->client_count++;
			*context = client;
			return;
		}
	} else if (*context) {
		client_enter(*context, CLIENT_UNUSED);
		server->client_count--;
	}
}

static void request_ended(void *userdata, struct MHD_Connection *connection, void **context,
			  enum MHD_RequestTerminationCode code)
{
	struct client *client = client_of(connection);

	(void)userdata, (void)context, (void)code;
	if (client && client->state == CLIENT_READING)
		client_enter(client, CLIENT_ASKING);
}

/* Called once after the headers, where an answer also ends the connection, and once more when the
 * request is whole. */
static enum MHD_Result
request_came(void *userdata, struct MHD_Connection *connection, const char *path,
	     const char *method, const char *version, const char *upload,
	     size_t *upload_size, /* NOLINT(readability-non-const-parameter) */
	     void **context)
{
	struct client *client = client_of(connection);
	struct http_server *server = userdata;
	const uint64_t now = clock_now_usec();
	enum MHD_Result result;

	(void)version, (void)upload;
	if (!client || client->state != CLIENT_ASKING || *upload_size > 0)
		return MHD_NO;
	if (http_refuse(connection, path, method, server->token, &result))
		return result;
	if (!*context) {
		*context = client;
		return MHD_YES;
	}
	if (!text_equal(path, HTTP_METRICS_PATH)) {
		client_enter(client, CLIENT_READING);
		return http_answer_probe(connection, path,
					 server->site.is_ready(server->site.userdata));
	}
	client_enter(client, CLIENT_WAITING);
	MHD_suspend_connection(connection);
	watch_arm_within(server->render_timer,
			 server->next_render_usec > now ? server->next_render_usec - now : 0);
	return MHD_YES;
}

/* Drops the clients that are out of time, and arms the timer for the next. */
static void expire_clients(struct http_server *server)
{
	const uint64_t now = clock_now_usec();
	uint64_t next_usec = UINT64_MAX;

	for (size_t i = 0; i < VFPLUG_CONNECTIONS_MAX; i++) {
		struct client *client = &server->clients[i];
		const uint64_t deadline_usec = client->since_usec + server->timeout_usec;

		if (client->state != CLIENT_ASKING && client->state != CLIENT_READING)
			continue;
		if (deadline_usec <= now)
			client_drop(client);
		else if (deadline_usec < next_usec)
			next_usec = deadline_usec;
	}
	if (next_usec != UINT64_MAX)
		watch_arm_within(server->run_timer, next_usec - now);
}

static void run(void *userdata)
{
	struct http_server *server = userdata;
	MHD_UNSIGNED_LONG_LONG delay_msec;

	MHD_run(server->daemon);
	expire_clients(server);
	if (MHD_get_timeout(server->daemon, &delay_msec) == MHD_YES)
		watch_arm_within(server->run_timer, delay_msec * USEC_PER_MSEC);
}

static void activity_came(void *userdata, uint32_t events)
{
	(void)events;
	run(userdata);
}

static void answer_waiting(struct http_server *server)
{
	CLEANUP(http_body_clear) struct http_body body = { .held_bytes = &server->body_bytes };
	const uint64_t start_usec = clock_now_usec();
	uint64_t end_usec;

	server->site.render(server->site.userdata, &body.text);
	/* The plain answer takes the text, so those that want it compressed go first. */
	for (int gzip = 1; gzip >= 0; gzip--)
		for (size_t i = 0; i < VFPLUG_CONNECTIONS_MAX; i++) {
			struct client *client = &server->clients[i];

			if (client->state != CLIENT_WAITING ||
			    (gzip && !http_accepts_gzip(client->connection)))
				continue;
			/* If this fails, request_came() is called again and ends the connection. */
			http_body_answer(&body, client->connection, gzip);
			client_enter(client, CLIENT_READING);
			MHD_resume_connection(client->connection);
		}
	/* However many ask, rendering takes at most half of the loop's time. */
	end_usec = clock_now_usec();
	server->next_render_usec = end_usec + (end_usec - start_usec);
}

static void render_due(void *userdata)
{
	struct http_server *server = userdata;
	const uint64_t now = clock_now_usec();

	if (server->body_bytes < BODY_BYTES_MAX) {
		answer_waiting(server);
	} else {
		for (size_t i = 0; i < VFPLUG_CONNECTIONS_MAX; i++) {
			struct client *client = &server->clients[i];

			if (client->state == CLIENT_READING &&
			    now - client->since_usec >= READER_GRACE_USEC)
				client_drop(client);
		}
		watch_arm(server->render_timer, READER_POLL_USEC);
	}
	run(server);
}

/* Those with no request open go first, and among equals the older. */
static bool goes_before(const struct client *a, const struct client *b)
{
	if ((a->state == CLIENT_ASKING) != (b->state == CLIENT_ASKING))
		return a->state == CLIENT_ASKING;
	return a->accepted_usec < b->accepted_usec;
}

static void make_room(struct http_server *server)
{
	const uint64_t now = clock_now_usec();
	struct client *victim = NULL;

	for (size_t i = 0; i < VFPLUG_CONNECTIONS_MAX; i++) {
		struct client *client = &server->clients[i];

		if (client->state == CLIENT_DROPPED ||
		    now - client->accepted_usec < CONNECTION_GRACE_USEC)
			continue;
		if (!victim || goes_before(client, victim))
			victim = client;
	}
	if (victim)
		client_drop(victim);
	run(server);
}

/* The library never sees the listener: it would shut it down, and stop accepting when full. */
static int accept_one(struct http_server *server)
{
	const int send_buffer_size = SEND_BUFFER_SIZE;
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	const int fd = accept4(server->listen_fd, (struct sockaddr *)&address, &size,
			       SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd < 0)
		return -errno;
	/* Or else the kernel would hold megabytes for each client that does not read. */
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &send_buffer_size, sizeof(send_buffer_size));
	/* This closes the descriptor when it fails. */
	MHD_add_connection(server->daemon, fd, (struct sockaddr *)&address, size);
	return 0;
}

static void listener_ready(void *userdata, uint32_t events)
{
	struct http_server *server = userdata;
	size_t room;
	int r;

	(void)events;
	if (server->client_count == VFPLUG_CONNECTIONS_MAX)
		make_room(server);
	room = VFPLUG_CONNECTIONS_MAX - server->client_count;
	r = room > 0 ? 0 : -EBUSY;
	for (size_t i = 0; r == 0 && i < room && i < ACCEPTS_PER_TURN; i++) {
		r = accept_one(server);
		/* Each handshake takes the loop a signature's time, so they are spaced out. */
		if (r == 0 && server->tls)
			r = -EBUSY;
	}
	/* Out of room or descriptors, the listener stays readable and would spin the loop. */
	if (r < 0 && r != -EAGAIN && r != -ECONNABORTED) {
		watch_set_events(server->listener, 0);
		watch_arm(server->accept_timer, ACCEPT_PAUSE_USEC);
	}
	run(server);
}

static void accept_again(void *userdata)
{
	struct http_server *server = userdata;

	watch_set_events(server->listener, EPOLLIN);
}

static int add_watches(struct http_server *server, struct loop *loop)
{
	const int epoll_fd =
		MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	int r = watch_new_fd(loop, epoll_fd, EPOLLIN, activity_came, server, &server->activity);

	if (r == 0)
		r = watch_new_fd(loop, server->listen_fd, EPOLLIN, listener_ready, server,
				 &server->listener);
	if (r == 0)
		r = watch_new_timer(loop, accept_again, server, &server->accept_timer);
	if (r == 0)
		r = watch_new_timer(loop, run, server, &server->run_timer);
	if (r == 0)
		r = watch_new_timer(loop, render_due, server, &server->render_timer);
	return r;
}

static int prepare_listener(int fd)
{
	int listening = 0;
	socklen_t size = sizeof(listening);

	if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) < 0)
		return -errno;
	if (!listening)
		return -EINVAL;
	return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) < 0 ? -errno : 0;
}

static struct MHD_Daemon *start_library(struct http_server *server,
					const struct credentials *credentials)
{
	const struct MHD_OptionItem none[] = { { MHD_OPTION_END, 0, NULL } };
	const struct MHD_OptionItem tls[] = {
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, credentials ? credentials->certificate : NULL },
		{ MHD_OPTION_HTTPS_MEM_KEY, 0, credentials ? credentials->key : NULL },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)TLS_PRIORITIES },
		{ MHD_OPTION_END, 0, NULL },
	};

	return MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET |
					MHD_ALLOW_SUSPEND_RESUME | (credentials ? MHD_USE_TLS : 0),
				0, NULL, NULL, request_came, server, MHD_OPTION_CONNECTION_LIMIT,
				VFPLUG_CONNECTIONS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
				CONNECTION_MEMORY, MHD_OPTION_NOTIFY_CONNECTION, connection_changed,
				server, MHD_OPTION_NOTIFY_COMPLETED, request_ended, server,
				MHD_OPTION_ARRAY, credentials ? tls : none, MHD_OPTION_END);
}

bool http_can_use(const struct credentials *credentials)
{
	struct MHD_Daemon *trial = start_library(NULL, credentials);

	if (!trial)
		return false;
	MHD_stop_daemon(trial);
	return true;
}

int http_server_new(struct loop *loop, int listen_fd, const struct http_site *site,
		    const struct credentials *credentials, struct http_server **ret,
		    struct error *error)
{
	CLEANUP(http_server_free) struct http_server *server = calloc(1, sizeof(*server));
	int r;

	if (!server) {
		fd_close(&listen_fd);
		return error_no_memory(error);
	}
	server->listen_fd = listen_fd;
	server->site = *site;
	server->tls = credentials;
	if (credentials && text_replace(&server->token, credentials->token) < 0)
		return error_no_memory(error);
	server->timeout_usec = TIMEOUT_USEC;
	r = prepare_listener(listen_fd);
	if (r < 0)
		return error_errno(error, r, "the metrics socket is not a listening one");

	server->daemon = start_library(server, credentials);
	if (!server->daemon)
		return error_set(error, -EIO, "libmicrohttpd cannot start a server");
	r = add_watches(server, loop);
	if (r < 0)
		return error_errno(error, r, "cannot watch the metrics socket");
	*ret = TAKE_PTR(server);
	return 0;
}

void http_server_set_timeout(struct http_server *server, uint64_t timeout_usec)
{
	server->timeout_usec = timeout_usec;
	watch_arm(server->run_timer, 0);
}

static void stop(struct http_server *server)
{
	watch_free(&server->listener);
	watch_free(&server->accept_timer);
	watch_free(&server->activity);
	watch_free(&server->run_timer);
	watch_free(&server->render_timer);
	/* The library aborts if it is stopped with a connection suspended. */
	for (size_t i = 0; i < VFPLUG_CONNECTIONS_MAX; i++) {
		struct client *client = &server->clients[i];

		if (client->state == CLIENT_WAITING)
			client_drop(client);
	}
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	fd_close(&server->listen_fd);
	free(server->token);
}

void http_server_free(struct http_server **server)
{
	if (*server)
		stop(*server);
	pointer_free(server);
}
