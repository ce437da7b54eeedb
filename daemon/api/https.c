/* SPDX-License-Identifier: Apache-2.0 */
#include "api/https.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/queue.h>

#include "api/kubeconfig.h"
#include "api/libcurl.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/text.h"

#include "vfplug.h"

#define CONNECT_SECONDS 10L
#define KEEPALIVE_SECONDS 10L
#define UNACKNOWLEDGED_MSEC 30000U
#define IDLE_CONNECTIONS_MAX 16L
#define RETRY_AFTER_MAX_SECONDS 300

struct socket {
	struct https *https;
	int fd;
	struct watch *watch;
	LIST_ENTRY(socket) link;
};

struct transfer {
	struct https *https; /* NULL once it has ended */
	CURL *easy;
	struct curl_slist *headers;
	struct watch *timer;
	struct https_answer answer;
	char curl_cause[CURL_ERROR_SIZE];
	LIST_ENTRY(transfer) link;
};

struct https {
	struct libcurl curl;
	struct loop *loop;
	CURLM *multi;
	struct watch *timer;
	/* With GnuTLS, libcurl takes certificates only from files. -1: there is none. */
	int pem_fds[CREDENTIAL_TOKEN];
	LIST_HEAD(, socket) sockets;
	LIST_HEAD(, transfer) transfers;
};

static void detach(struct transfer *transfer)
{
	const struct https *https = TAKE_PTR(transfer->https);

	if (!https)
		return;
	LIST_REMOVE(transfer, link);
	if (transfer->easy) {
		https->curl.multi_remove_handle(https->multi, transfer->easy);
		https->curl.easy_cleanup(transfer->easy);
	}
	https->curl.slist_free_all(transfer->headers);
}

static void end(struct transfer *transfer, int result, const char *cause)
{
	transfer->answer.ended = true;
	transfer->answer.result = transfer->answer.result ?: result;
	TEXT_COPY(transfer->answer.cause,
		  transfer->answer.result == -EFBIG ? "the answer is too large" : cause);
	detach(transfer);
	watch_arm(transfer->timer, 0);
}

static void drive(struct https *https, int fd, int events)
{
	const struct libcurl *curl = &https->curl;
	const CURLMsg *message;
	int count;

	curl->multi_socket_action(https->multi, fd, events, &count);
	while ((message = curl->multi_info_read(https->multi, &count))) {
		const CURLcode code = message->data.result;
		struct transfer *transfer = NULL;

		curl->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
		end(transfer, code == CURLE_OK ? 0 : -EIO,
		    transfer->curl_cause[0] ? transfer->curl_cause : curl->easy_strerror(code));
	}
}

static void on_timer(void *https)
{
	drive(https, CURL_SOCKET_TIMEOUT, 0);
}

static void on_socket(void *userdata, uint32_t events)
{
	const struct socket *socket = userdata;

	/* An error shows in the read or write, after whatever has come before it. */
	drive(socket->https, socket->fd,
	      (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
		      (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
}

static int set_timer(CURLM *multi, long msec, void *userdata)
{
	const struct https *https = userdata;

	(void)multi;
	if (msec < 0)
		watch_stop(https->timer);
	else
		watch_arm(https->timer, (uint64_t)msec * USEC_PER_MSEC);
	return 0;
}

static void socket_free(struct socket *socket)
{
	LIST_REMOVE(socket, link);
	watch_free(&socket->watch);
	free(socket);
}

/* A failure would end libcurl's use for good. Unwatched, the one transfer runs out of time. */
static int set_socket(CURL *easy, curl_socket_t fd, int what, void *userdata, void *assigned)
{
	const uint32_t events =
		(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
	struct socket *socket = assigned;
	struct https *https = userdata;

	(void)easy;
	if (socket && what == CURL_POLL_REMOVE) {
		socket_free(socket);
	} else if (socket) {
		watch_set_events(socket->watch, events);
	} else if (what != CURL_POLL_REMOVE && (socket = malloc(sizeof(*socket)))) {
		*socket = (struct socket){ .https = https, .fd = fd };
		LIST_INSERT_HEAD(&https->sockets, socket, link);
		if (watch_new_fd(https->loop, fd, events, on_socket, socket, &socket->watch) < 0)
			socket_free(socket);
		else
			https->curl.multi_assign(https->multi, fd, socket);
	}
	return 0;
}

static int store_pem(const struct buffer *pem, int *fd)
{
	if (pem->length == 0)
		return 0;
	*fd = memfd_create("vfplug-api", MFD_CLOEXEC);
	if (*fd < 0)
		return -errno;
	return write(*fd, pem->data, pem->length) == (ssize_t)pem->length ? 0 : -ENOMEM;
}

int https_new(struct loop *loop, const struct api_credentials *credentials, struct https **ret,
	      struct error *error)
{
	CLEANUP(https_free) struct https *https = malloc(sizeof(*https));
	const struct libcurl *curl;
	int r;

	if (!https)
		return error_no_memory(error);
	*https = (struct https){ .loop = loop, .pem_fds = { -1, -1, -1 } };
	curl = &https->curl;
	r = libcurl_load(&https->curl, error);
	if (r < 0)
		return r;
	r = watch_new_timer(loop, on_timer, https, &https->timer);
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(https->pem_fds); i++)
		r = store_pem(&credentials->parts[i], &https->pem_fds[i]);
	if (r < 0)
		return error_errno(error, r, "cannot set up the connections");
	https->multi = curl->multi_init();
	if (!https->multi)
		return error_no_memory(error);
	curl->multi_setopt(https->multi, CURLMOPT_SOCKETFUNCTION, set_socket);
	curl->multi_setopt(https->multi, CURLMOPT_SOCKETDATA, https);
	curl->multi_setopt(https->multi, CURLMOPT_TIMERFUNCTION, set_timer);
	curl->multi_setopt(https->multi, CURLMOPT_TIMERDATA, https);
	curl->multi_setopt(https->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTIONS_MAX);
	*ret = TAKE_PTR(https);
	return 0;
}

void https_free(struct https **pointer)
{
	struct https *https = TAKE_PTR(*pointer);
	struct transfer *transfer, *next_transfer;
	struct socket *socket, *next_socket;

	if (!https)
		return;
	for (transfer = LIST_FIRST(&https->transfers); transfer; transfer = next_transfer) {
		next_transfer = LIST_NEXT(transfer, link);
		end(transfer, -EIO, "the server or the credentials have changed");
	}
	if (https->multi)
		https->curl.multi_cleanup(https->multi);
	for (socket = LIST_FIRST(&https->sockets); socket; socket = next_socket) {
		next_socket = LIST_NEXT(socket, link);
		socket_free(socket);
	}
	watch_free(&https->timer);
	for (size_t i = 0; i < ARRAY_SIZE(https->pem_fds); i++)
		fd_close(&https->pem_fds[i]);
	free(https);
}

static size_t take_header(const char *line, size_t size, size_t length, void *userdata)
{
	struct transfer *transfer = userdata;
	const struct libcurl *curl = &transfer->https->curl;
	curl_off_t seconds = 0;
	long status = 0;

	(void)size;
	if (length == 0 || (line[0] != '\r' && line[0] != '\n'))
		return length;
	curl->easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	curl->easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > RETRY_AFTER_MAX_SECONDS)
		seconds = RETRY_AFTER_MAX_SECONDS;
	if (status >= 200) {
		transfer->answer.status = (unsigned)status;
		transfer->answer.retry_after_usec =
			seconds > 0 ? (uint64_t)seconds * USEC_PER_SEC : 0;
		watch_arm(transfer->timer, 0);
	}
	return length;
}

static size_t take_body(const char *bytes, size_t size, size_t length, void *userdata)
{
	struct transfer *transfer = userdata;
	struct https_answer *answer = &transfer->answer;

	(void)size;
	if (answer->body.length + length > HTTPS_BODY_MAX) {
		answer->result = -EFBIG;
		return 0;
	}
	buffer_add(&answer->body, bytes, length);
	watch_arm_within(transfer->timer, 0);
	return answer->body.failed ? 0 : length;
}

static int count_sending(void *userdata, const char *peer, const char *own, int peer_port,
			 int own_port)
{
	struct transfer *transfer = userdata;

	(void)peer, (void)own, (void)peer_port, (void)own_port;
	transfer->answer.times_sent++;
	return CURL_PREREQFUNC_OK;
}

static curl_socket_t open_socket(void *userdata, curlsocktype purpose,
				 const struct curl_sockaddr *address)
{
	const int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);

	(void)userdata, (void)purpose;
	if (fd >= 0)
		setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){ UNACKNOWLEDGED_MSEC },
			   sizeof(unsigned));
	return fd;
}

static bool add_header(struct transfer *transfer, const char *start, const char *value)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	struct curl_slist *headers;

	buffer_printf(&line, "%s%s", start, value);
	headers = line.failed ? NULL
			      : transfer->https->curl.slist_append(transfer->headers, line.data);
	transfer->headers = headers ?: transfer->headers;
	return headers;
}

#define SET(option, value) \
	(transfer->https->curl.easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)

static bool set_certificates(struct transfer *transfer)
{
	const int *fds = transfer->https->pem_fds;
	char paths[CREDENTIAL_TOKEN][32];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		TEXT_FORMAT(paths[i], "/proc/self/fd/%d", fds[i]);
	/* The system's authorities would count as well. */
	if (fds[CREDENTIAL_AUTHORITY] >= 0 &&
	    !(SET(CAINFO, paths[CREDENTIAL_AUTHORITY]) && SET(CAPATH, NULL)))
		return false;
	return fds[CREDENTIAL_KEY] < 0 ||
	       (SET(SSLCERT, paths[CREDENTIAL_CERTIFICATE]) && SET(SSLKEY, paths[CREDENTIAL_KEY]));
}

/* HTTP/1.1, so that a connection that is stuck holds up one transfer and ends with it. Without
 * QUICK_EXIT, ending a transfer waits for its name to be resolved. */
static bool set_connection(struct transfer *transfer)
{
	return SET(PROTOCOLS_STR, "https") && SET(PROXY, "") &&
	       SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(NOSIGNAL, 1L) &&
	       SET(QUICK_EXIT, 1L) && SET(CONNECTTIMEOUT, CONNECT_SECONDS) &&
	       SET(TCP_KEEPALIVE, 1L) && SET(TCP_KEEPIDLE, KEEPALIVE_SECONDS) &&
	       SET(TCP_KEEPINTVL, KEEPALIVE_SECONDS) && SET(OPENSOCKETFUNCTION, open_socket) &&
	       set_certificates(transfer);
}

static bool set_request(struct transfer *transfer, const struct https_request *request)
{
	if (request->body &&
	    !(add_header(transfer, "Content-Type: ", request->content_type) &&
	      add_header(transfer, "Expect:", "") && SET(COPYPOSTFIELDS, request->body)))
		return false;
	if (request->token[0] && !add_header(transfer, "Authorization: Bearer ", request->token))
		return false;
	return add_header(transfer, "Accept: ", request->accept) &&
	       SET(HTTPHEADER, transfer->headers) && SET(URL, request->url) &&
	       SET(CUSTOMREQUEST, request->method) && SET(USERAGENT, "vfplug/" VFPLUG_VERSION) &&
	       SET(PRIVATE, transfer) && SET(ERRORBUFFER, transfer->curl_cause) &&
	       SET(HEADERFUNCTION, take_header) && SET(HEADERDATA, transfer) &&
	       SET(WRITEFUNCTION, take_body) && SET(WRITEDATA, transfer) &&
	       SET(PREREQFUNCTION, count_sending) && SET(PREREQDATA, transfer);
}

int transfer_new(struct https *https, const struct https_request *request, struct transfer **ret)
{
	CLEANUP(transfer_free) struct transfer *transfer = calloc(1, sizeof(*transfer));

	if (!transfer)
		return -ENOMEM;
	transfer->https = https;
	LIST_INSERT_HEAD(&https->transfers, transfer, link);
	transfer->easy = https->curl.easy_init();
	if (!transfer->easy || !set_connection(transfer) || !set_request(transfer, request) ||
	    watch_new_timer(https->loop, request->callback, request->userdata, &transfer->timer) <
		    0 ||
	    https->curl.multi_add_handle(https->multi, transfer->easy) != CURLM_OK)
		return -ENOMEM;
	*ret = TAKE_PTR(transfer);
	return 0;
}

struct https_answer *transfer_answer(struct transfer *transfer)
{
	return &transfer->answer;
}

void transfer_free(struct transfer **pointer)
{
	struct transfer *transfer = TAKE_PTR(*pointer);

	if (!transfer)
		return;
	detach(transfer);
	watch_free(&transfer->timer);
	buffer_clear(&transfer->answer.body);
	free(transfer);
}
