/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/config.h"
#include "sources/nri/nri_session.h"

#define RETRY_USEC (500 * USEC_PER_MSEC)
#define REGISTER_TIMEOUT_USEC (5 * USEC_PER_SEC)
/* The runtime first lets the pods that are starting finish, and inspects every container. */
#define SYNCHRONIZE_TIMEOUT_USEC (60 * USEC_PER_SEC)
#define READ_SIZE (64 * 1024)

struct nri {
	const struct source_context *context;
	struct sockaddr_un address;
	struct watch *retry;
	struct watch *deadline;
	int connect_error;
	uint64_t last_warning_usec;

	int fd;
	struct watch *io;
	struct nri_session *session;
	enum nri_phase phase;
};

static void hang_up(struct nri *nri)
{
	nri_session_free(&nri->session);
	watch_free(&nri->io);
	fd_close(&nri->fd);
}

/* `problem` is NULL if the runtime just went away. */
static void start_over(struct nri *nri, const char *problem)
{
	if (problem && log_allowed(&nri->last_warning_usec))
		log_warning("Dropping the NRI connection to %s: %s", nri->address.sun_path,
			    problem);
	else if (nri->phase >= NRI_SERVING)
		log_info("The NRI connection has ended; reconnecting when the runtime is back");
	hang_up(nri);
	watch_stop(nri->deadline);
	watch_arm(nri->retry, RETRY_USEC);
}

/* -ECONNRESET from this and from transmit(): the runtime has gone. */
static int receive(struct nri *nri, struct error *error)
{
	uint8_t bytes[READ_SIZE];
	const ssize_t length = recv(nri->fd, bytes, sizeof(bytes), 0);

	if (length == 0)
		return -ECONNRESET;
	if (length > 0)
		return nri_session_feed(nri->session, bytes, (size_t)length, error);
	return errno == EAGAIN || errno == EINTR ? 0 : error_errno(error, -errno, "cannot receive");
}

static int transmit(struct nri *nri, struct error *error)
{
	struct buffer *output;
	ssize_t length = 0;
	const int r = nri_session_output(nri->session, &output);

	if (r < 0)
		return error_errno(error, r, "cannot queue an answer");
	if (output->length)
		length = send(nri->fd, output->data, output->length, MSG_NOSIGNAL);
	if (length < 0 && errno != EAGAIN && errno != EINTR)
		return errno == EPIPE ? -ECONNRESET : error_errno(error, -errno, "cannot send");
	if (length > 0)
		buffer_consume(output, (size_t)length);
	if (output->length == 0 && nri->phase == NRI_SHUT_DOWN)
		return -ECONNRESET;
	watch_set_events(nri->io, output->length ? EPOLLIN | EPOLLOUT : EPOLLIN);
	return 0;
}

static void follow_phase(struct nri *nri)
{
	const enum nri_phase phase = nri_session_phase(nri->session);

	if (phase == nri->phase)
		return;
	nri->phase = phase;
	if (phase == NRI_SYNCHRONIZING)
		watch_arm(nri->deadline, SYNCHRONIZE_TIMEOUT_USEC);
	else if (phase == NRI_SERVING)
		watch_stop(nri->deadline);
}

static void on_socket(void *userdata, uint32_t events)
{
	struct nri *nri = userdata;
	struct error error;
	int r = 0;

	/* What is unread after a hang-up is stale: the runtime has gone on without our answers, and
	 * its next list tells what came of that. */
	if (events & EPOLLHUP)
		r = -ECONNRESET;
	else if (events != EPOLLOUT)
		r = receive(nri, &error);
	follow_phase(nri);
	if (r == 0)
		r = transmit(nri, &error);
	if (r < 0)
		start_over(nri, r == -ECONNRESET ? NULL : error.message);
}

static void on_output(void *userdata)
{
	const struct nri *nri = userdata;

	watch_set_events(nri->io, EPOLLIN | EPOLLOUT);
}

static void on_deadline(void *userdata)
{
	struct nri *nri = userdata;

	start_over(nri, nri->phase == NRI_REGISTERING
				? "the runtime did not register the plugin in time"
				: "the runtime did not list its pods in time");
}

static int dial(struct nri *nri)
{
	int r;

	nri->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* A Unix socket connects at once, or fails with EAGAIN while the peer's queue is full. */
	if (nri->fd < 0 ||
	    connect(nri->fd, (const struct sockaddr *)&nri->address, sizeof(nri->address)) < 0)
		return -errno;
	r = watch_new_fd(nri->context->loop, nri->fd, EPOLLIN, on_socket, nri, &nri->io);
	if (r < 0)
		return r;
	return nri_session_new(nri->context, on_output, nri, &nri->session);
}

static void on_retry(void *userdata)
{
	struct nri *nri = userdata;
	const int r = dial(nri);
	const bool absent = r == -ENOENT || r == -ECONNREFUSED || r == -EAGAIN;

	if (r < 0 && r != nri->connect_error)
		log_about(absent ? LOG_DEBUG : LOG_WARNING, NULL, NULL,
			  "Cannot connect to NRI at %s: %s; retrying", nri->address.sun_path,
			  strerror(-r));
	nri->connect_error = r;
	nri->phase = NRI_REGISTERING;
	if (r < 0)
		start_over(nri, NULL);
	else
		watch_arm(nri->deadline, REGISTER_TIMEOUT_USEC);
}

static void stop(void *source)
{
	struct nri *nri = source;

	hang_up(nri);
	watch_free(&nri->retry);
	watch_free(&nri->deadline);
	free(nri);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	struct nri *nri = malloc(sizeof(*nri));
	int r;

	if (!nri)
		return error_no_memory(error);
	*nri = (struct nri){ .context = context, .address.sun_family = AF_UNIX, .fd = -1 };
	r = TEXT_COPY(nri->address.sun_path, config->nri_socket) ? 0 : -ENAMETOOLONG;
	if (r == 0)
		r = watch_new_timer(context->loop, on_retry, nri, &nri->retry);
	if (r == 0)
		r = watch_new_timer(context->loop, on_deadline, nri, &nri->deadline);
	if (r < 0) {
		stop(nri);
		return error_errno(error, r, "sources.nri: cannot use %s", config->nri_socket);
	}
	watch_arm(nri->retry, 0);
	*ret = nri;
	return 0;
}

static const char *path(const struct config *config)
{
	return config->nri_socket;
}

const struct source_type nri_source = {
	.name = "nri",
	.flags = SOURCE_PODS | SOURCE_RETRIES,
	.path = path,
	.start = start,
	.stop = stop,
};
