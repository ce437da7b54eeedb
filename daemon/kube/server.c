/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/server.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/listen.h"
#include "base/log.h"
#include "base/loop.h"

static void peer_close(struct server_peer *peer)
{
	const struct server *server = peer->server;

	if (server && server->closed)
		server->closed(server->userdata, peer, 0);
	channel_close(&peer->channel);
	*peer = (struct server_peer){ 0 };
}

static void expect_watch(const struct server_peer *peer)
{
	if (peer->server->watch_timeout_usec)
		watch_arm(peer->channel.connection.deadline, peer->server->watch_timeout_usec);
}

static void on_request(void *userdata, int32_t stream_id, const char *method,
		       struct grpc_bytes message)
{
	struct server_peer *peer = userdata;

	peer->server->request(peer->server->userdata, peer, stream_id, method, message);
}

static void on_stream_closed(void *userdata, int32_t stream_id)
{
	struct server_peer *peer = userdata;

	if (peer->server->closed)
		peer->server->closed(peer->server->userdata, peer, stream_id);
	if (stream_id != peer->watch_id)
		return;
	peer->watch_id = 0;
	expect_watch(peer);
}

static void on_peer_ended(void *userdata, const char *why)
{
	struct server_peer *peer = userdata;

	log_debug("A connection to %s has ended: %s", peer->server->path, why);
	peer_close(peer);
}

/* A place that is unused, or else that of the oldest connection, one that is not watching first. */
static struct server_peer *make_room(struct server *server)
{
	struct server_peer *best = &server->peers[0];

	for (struct server_peer *peer = best + 1; peer < server->peers + SERVER_PEERS_MAX; peer++)
		if (!peer->watch_id == !best->watch_id ? peer->accepted_usec < best->accepted_usec
						       : !peer->watch_id)
			best = peer;
	peer_close(best);
	return best;
}

static void on_connection(void *userdata, uint32_t events)
{
	static const struct grpc_handlers handlers = { .request = on_request,
						       .closed = on_stream_closed };
	struct server *server = userdata;
	const int fd = accept4(server->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct server_peer *peer;

	(void)events;
	if (fd < 0) {
		/* Without a descriptor to spare it would spin. server_listen() listens again. */
		if (errno != EAGAIN && errno != EINTR)
			watch_set_events(server->listener, 0);
		return;
	}
	peer = make_room(server);
	if (channel_open(&peer->channel, server->loop, fd, &handlers, on_peer_ended, peer) < 0)
		return;
	peer->server = server;
	peer->accepted_usec = clock_now_usec();
	expect_watch(peer);
}

/* The open descriptor keeps the inode's number from being used again. */
bool server_is_there(const struct server *server)
{
	struct stat now;

	return server->listener && lstat(server->path, &now) == 0 &&
	       now.st_dev == server->file.st_dev && now.st_ino == server->file.st_ino;
}

void server_close(struct server *server)
{
	if (!server->listener)
		return;
	if (server_is_there(server))
		unlink(server->path);
	for (size_t i = 0; i < SERVER_PEERS_MAX; i++)
		peer_close(&server->peers[i]);
	watch_free(&server->listener);
	fd_close(&server->fd);
}

int server_listen(struct server *server)
{
	int r;

	if (server_is_there(server)) {
		watch_set_events(server->listener, EPOLLIN);
		return 0;
	}
	server_close(server);
	r = listen_unix(server->path, 0600, (gid_t)-1);
	if (r < 0)
		return r;
	server->fd = r;
	if (lstat(server->path, &server->file) < 0)
		r = -errno;
	else
		r = watch_new_fd(server->loop, server->fd, EPOLLIN, on_connection, server,
				 &server->listener);
	if (r < 0)
		fd_close(&server->fd);
	return r;
}

bool server_accept_watch(struct server_peer *peer, int32_t stream_id)
{
	if (peer->watch_id) {
		grpc_refuse(peer->channel.grpc, stream_id, GRPC_RESOURCE_EXHAUSTED,
			    "this connection is watching already");
		return false;
	}
	peer->watch_id = stream_id;
	watch_stop(peer->channel.connection.deadline);
	return true;
}

bool server_is_watched(const struct server *server)
{
	for (size_t i = 0; i < SERVER_PEERS_MAX; i++)
		if (server->peers[i].watch_id)
			return true;
	return false;
}
