/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri.h"

#include <sys/un.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/connection.h"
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

struct nri {
	const struct source_context *context;
	char path[sizeof((struct sockaddr_un){ 0 }.sun_path)];
	struct watch *retry;
	int connect_error;
	uint64_t last_warning_usec;

	struct connection connection;
	struct nri_session *session;
	enum nri_phase phase;
};

static void hang_up(struct nri *nri)
{
	nri_session_free(&nri->session);
	connection_close(&nri->connection);
}

/* `problem` is NULL if the runtime just went away. */
static void start_over(struct nri *nri, const char *problem)
{
	if (problem && log_allowed(&nri->last_warning_usec))
		log_warning("Dropping the NRI connection to %s: %s", nri->path, problem);
	else if (nri->phase >= NRI_SERVING)
		log_info("The NRI connection has ended; reconnecting when the runtime is back");
	hang_up(nri);
	watch_arm(nri->retry, RETRY_USEC);
}

static void follow_phase(struct nri *nri)
{
	const enum nri_phase phase = nri_session_phase(nri->session);

	if (phase == nri->phase)
		return;
	nri->phase = phase;
	if (phase == NRI_SYNCHRONIZING)
		watch_arm(nri->connection.deadline, SYNCHRONIZE_TIMEOUT_USEC);
	else if (phase == NRI_SERVING)
		watch_stop(nri->connection.deadline);
}

static int feed(void *userdata, const uint8_t *bytes, size_t length, struct error *error)
{
	struct nri *nri = userdata;
	const int r = nri_session_feed(nri->session, bytes, length, error);

	follow_phase(nri);
	return r;
}

static int output(void *userdata, struct buffer **ret, struct error *error)
{
	const struct nri *nri = userdata;
	const int r = nri_session_output(nri->session, ret);

	if (r < 0)
		return error_errno(error, r, "cannot queue an answer");
	return (*ret)->length == 0 && nri->phase == NRI_SHUT_DOWN ? -ECONNRESET : 0;
}

static void on_ended(void *userdata, int code, const char *why)
{
	start_over(userdata, code == -ECONNRESET ? NULL : why);
}

static void on_output(void *userdata)
{
	connection_wake(userdata);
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
	/* What is unread after a hang-up is stale: the runtime has gone on without our answers, and
	 * its next list tells what came of that. */
	static const struct protocol protocol = { feed, output, on_ended, on_deadline,
						  .hangup_drops_input = true };
	int r = connect_unix(nri->path);

	if (r >= 0)
		r = connection_open(&nri->connection, nri->context->loop, r, &protocol, nri);
	return r < 0 ? r
		     : nri_session_new(nri->context, on_output, &nri->connection, &nri->session);
}

static void on_retry(void *userdata)
{
	struct nri *nri = userdata;
	const int r = dial(nri);
	const bool absent = r == -ENOENT || r == -ECONNREFUSED || r == -EAGAIN;

	if (r < 0 && r != nri->connect_error)
		log_about(absent ? LOG_DEBUG : LOG_WARNING, NULL, NULL,
			  "Cannot connect to NRI at %s: %s; retrying", nri->path, strerror(-r));
	nri->connect_error = r;
	nri->phase = NRI_REGISTERING;
	if (r < 0)
		start_over(nri, NULL);
	else
		watch_arm(nri->connection.deadline, REGISTER_TIMEOUT_USEC);
}

static void stop(void *source)
{
	struct nri *nri = source;

	hang_up(nri);
	watch_free(&nri->retry);
	free(nri);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	struct nri *nri = malloc(sizeof(*nri));
	int r;

	if (!nri)
		return error_no_memory(error);
	*nri = (struct nri){ .context = context };
	r = TEXT_COPY(nri->path, config->nri_socket) ? 0 : -ENAMETOOLONG;
	if (r == 0)
		r = watch_new_timer(context->loop, on_retry, nri, &nri->retry);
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
