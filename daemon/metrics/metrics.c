/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/metrics.h"

#include <grp.h>
#include <limits.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/listen.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/strv.h"
#include "base/text.h"
#include "config/comparison.h"
#include "config/config.h"
#include "config/reloader.h"
#include "metrics/scrape.h"
#include "metrics/credentials.h"
#include "metrics/http.h"

#include "vfplug.h"

#define METRICS_GROUP "vfplug"
#define RENEWAL_USEC (60 * USEC_PER_SEC)

struct listener {
	char address[160];
	struct http_server *server;
};

struct metrics {
	struct loop *loop;
	const struct core *core;
	struct reloader *reloader;
	struct bpf_counters *bpf;
	struct hw_counters *hw;
	struct http_site site;
	bool ready;
	struct credentials credentials; /* of the listeners that are not on loopback */
	struct watch *renewal_timer;
	struct http_server *local;
	char own_path[PATH_MAX]; /* empty if the socket is the service manager's */
	struct listener *listeners;
	size_t listener_count;
};

static void render(void *userdata, struct buffer *body)
{
	const struct metrics *metrics = userdata;
	struct scrape scrape = { metrics->core, metrics->bpf, metrics->hw, .out = body };

	sampler_note_scrape(hw_counters_sampler(metrics->hw));
	/* For the next scrape. */
	if (config_needs_comparing(view_config(metrics->core)))
		reloader_request(metrics->reloader, RELOADER_COMPARE);
	scrape_begin(&scrape);
	collect_traffic(&scrape);
	collect_hardware(&scrape);
	collect_rdma_faults(&scrape);
	collect_links(&scrape);
	collect_bonds(&scrape);
	collect_addresses(&scrape);
	collect_daemon(&scrape);
	collect_exporter(&scrape);
	scrape_rows_clear(&scrape.attachments);
}

static bool is_ready(void *userdata)
{
	return ((const struct metrics *)userdata)->ready;
}

void metrics_set_ready(struct metrics *metrics, bool ready)
{
	metrics->ready = ready;
}

/* Certificates and tokens are replaced without a word to the daemon. */
static void renew(void *userdata)
{
	struct metrics *metrics = userdata;
	struct error error;

	watch_arm(metrics->renewal_timer, RENEWAL_USEC);
	if (metrics_listen(metrics, view_config(metrics->core), &error) < 0)
		log_warning("keeping the old certificate and token: %s", error.message);
}

int metrics_new(struct loop *loop, const struct core *core, struct reloader *reloader,
		struct bpf_counters *bpf, struct hw_counters *hw, struct metrics **ret,
		struct error *error)
{
	CLEANUP(metrics_free) struct metrics *metrics = malloc(sizeof(*metrics));
	int fd, r;

	if (!metrics)
		return error_no_memory(error);
	*metrics = (struct metrics){ .loop = loop,
				     .core = core,
				     .reloader = reloader,
				     .bpf = bpf,
				     .hw = hw,
				     .site = { render, is_ready, metrics } };
	r = watch_new_timer(loop, renew, metrics, &metrics->renewal_timer);
	if (r < 0)
		return error_errno(error, r, "cannot set up the metrics");
	fd = service_take_socket();
	if (fd < 0) {
		const struct group *group = getgrnam(METRICS_GROUP);

		TEXT_FORMAT(metrics->own_path, "%s/" VFPLUG_METRICS_SOCKET,
			    view_paths(core)->runtime_dir);
		fd = listen_unix(metrics->own_path, 0660, group ? group->gr_gid : (gid_t)-1);
	}
	if (fd < 0)
		return error_errno(error, fd, "cannot listen on %s", metrics->own_path);
	r = http_server_new(loop, fd, &metrics->site, NULL, &metrics->local, error);
	if (r == 0)
		*ret = TAKE_PTR(metrics);
	return r;
}

static bool is_loopback(const char *address)
{
	return text_after(address, "127.") || text_after(address, "[::1]:");
}

static int open_one(struct metrics *metrics, const char *address, struct error *error)
{
	const bool tls = metrics->credentials.certificate && !is_loopback(address);
	struct listener *listener;
	int r;

	for (size_t i = 0; i < metrics->listener_count; i++)
		if (text_equal(metrics->listeners[i].address, address))
			return 0;
	listener = ARRAY_ADD(metrics->listeners, metrics->listener_count);
	if (!listener)
		return error_no_memory(error);
	TEXT_COPY(listener->address, address);
	r = listen_tcp(address);
	if (r < 0)
		error_errno(error, r, "metrics.listen: cannot listen on %s", address);
	else
		r = http_server_new(metrics->loop, r, &metrics->site,
				    tls ? &metrics->credentials : NULL, &listener->server, error);
	if (r < 0)
		metrics->listener_count--;
	return r;
}

/* Closes first: the new address may be a wider one on the same port. */
static int converge(struct metrics *metrics, const struct strv *addresses, bool new_credentials,
		    struct error *error)
{
	int r = 0;

	for (size_t i = metrics->listener_count; i-- > 0;)
		if (!strv_contains(addresses, metrics->listeners[i].address) ||
		    (new_credentials && !is_loopback(metrics->listeners[i].address))) {
			http_server_free(&metrics->listeners[i].server);
			ARRAY_REMOVE(metrics->listeners, metrics->listener_count, i);
		}
	for (size_t i = 0; r == 0 && i < addresses->count; i++)
		r = open_one(metrics, addresses->items[i], error);
	return r;
}

static void swap(struct credentials *a, struct credentials *b)
{
	const struct credentials first = *a;

	*a = *b;
	*b = first;
}

int metrics_listen(struct metrics *metrics, const struct config *config, struct error *error)
{
	CLEANUP(credentials_clear) struct credentials other = { 0 };
	CLEANUP(strv_clear) struct strv before = { 0 };
	const struct metrics_tls *files = &config->metrics_tls;
	int r = credentials_load(files, &other, error);
	const bool changed = !credentials_equal(&other, &metrics->credentials);
	struct error restore_error;

	if (r < 0)
		return r;
	if (changed && other.certificate && !http_can_use(&other))
		return error_set(
			error, -EINVAL,
			"metrics.tls: %s and %s are not a certificate and its unencrypted key, in PEM",
			files->cert_file, files->key_file);
	for (size_t i = 0; i < metrics->listener_count; i++)
		if (strv_add(&before, metrics->listeners[i].address) < 0)
			return error_no_memory(error);
	swap(&metrics->credentials, &other);
	r = converge(metrics, &config->metrics_listen, changed, error);
	if (r < 0) {
		swap(&metrics->credentials, &other);
		if (converge(metrics, &before, changed, &restore_error) < 0)
			log_error("%s", restore_error.message);
	} else if (files->cert_file) {
		watch_arm(metrics->renewal_timer, RENEWAL_USEC);
	} else {
		watch_stop(metrics->renewal_timer);
	}
	return r;
}

void metrics_free(struct metrics **pointer)
{
	struct metrics *metrics = TAKE_PTR(*pointer);

	if (!metrics)
		return;
	for (size_t i = 0; i < metrics->listener_count; i++)
		http_server_free(&metrics->listeners[i].server);
	http_server_free(&metrics->local);
	if (metrics->own_path[0])
		unlink(metrics->own_path);
	watch_free(&metrics->renewal_timer);
	credentials_clear(&metrics->credentials);
	free(metrics->listeners);
	free(metrics);
}
