/* SPDX-License-Identifier: Apache-2.0 */
#include <time.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/dra/allocation.h"
#include "sources/dra/claims.h"
#include "sources/dra/text_index.h"

#define ADDRESSES_MAX 16
#define CHECK_USEC (10 * USEC_PER_SEC)
/* The client queues them, and a prepare's reads wait behind them. */
#define CALLS_MAX 64

static const struct lease *lease_of(const struct promise *promise,
				    const struct workload_view *workload)
{
	const struct lease *lease;

	for (size_t i = 0; promise->held && (lease = view_workload_lease(workload->handle, i)); i++)
		if (text_equal(lease->hardware.id, promise->device->candidate->hardware->id))
			return lease;
	return NULL;
}

static void add_network(const struct lease *lease, struct json *entry)
{
	const struct hwaddr mac = lease_mac(lease, lease->settings.mac);
	struct json *network = json_add_object(entry, "networkData");
	struct json *addresses = json_add_array(network, "ips");

	json_add_text(network, "interfaceName", settings_interface(&lease->settings));
	if (mac.length)
		json_add_text(network, "hardwareAddress", hwaddr_text(&mac).text);
	for (size_t i = 0; i < lease->assigned.address_count && i < ADDRESSES_MAX; i++)
		json_add_text(addresses, NULL,
			      prefix_text(&lease->assigned.addresses[i].prefix).text);
}

static void add_entry(const struct promise *promise, const struct workload_view *workload,
		      const char *time, struct json *entries)
{
	const bool failed = workload->state == WORKLOAD_STATE_FAILED;
	const bool ready = workload->state == WORKLOAD_STATE_READY;
	const struct lease *lease = failed ? NULL : lease_of(promise, workload);
	struct json *entry = json_add_object(entries, NULL);
	struct json *condition = json_add_object(json_add_array(entry, "conditions"), NULL);

	json_add_text(entry, "driver", DRA_DRIVER);
	json_add_text(entry, "pool", promise->grant->slice_pool);
	json_add_text(entry, "device", promise->grant->device);
	if (grant_is_shared(promise->grant))
		json_add_text(entry, "shareID", promise->grant->share_id);
	json_add_text(condition, "type", "Ready");
	json_add_text(condition, "status", lease && ready ? "True" : "False");
	json_add_text(condition, "reason",
		      failed   ? "AttachFailed"
		      : !lease ? "Unused"
		      : ready  ? "Attached"
			       : "Degraded");
	json_add_text(condition, "message", workload->reason.message);
	json_add_text(condition, "lastTransitionTime", time);
	if (!lease)
		return;
	json_add_text(json_add_object(entry, "data"), "device", lease->hardware.id);
	add_network(lease, entry);
}

static struct json *status_of(const struct claim *claim, const struct promise *promises,
			      const struct workload_view *workload, const char *time)
{
	struct json *object = json_new_object();
	struct json *metadata = json_add_object(object, "metadata");
	struct json *entries = json_add_array(json_add_object(object, "status"), "devices");

	json_add_text(object, "apiVersion", "resource.k8s.io/v1");
	json_add_text(object, "kind", "ResourceClaim");
	json_add_text(metadata, "name", claim->name);
	json_add_text(metadata, "uid", claim->uid);
	for (size_t i = 0; i < claim->grant_count; i++)
		add_entry(&promises[i], workload, time, entries);
	return object;
}

static void on_written(void *userdata, const struct api_reply *reply)
{
	struct prepared *prepared = userdata;

	if (reply->result == 0) {
		prepared->failures = 0;
	} else if (reply->result != -ENOENT) {
		prepared->status_hash = 0;
		prepared->hold_usec = clock_now_usec() + api_backoff_usec(++prepared->failures);
		if (log_allowed(&prepared->claims->logged_usec))
			log_about(LOG_WARNING, prepared->pod_title, NULL,
				  "cannot write the status of claim %s yet: %s",
				  prepared->claim.name, reply->message);
	}
	api_call_free(&prepared->call);
	prepared->claims->changed(prepared->claims->userdata);
}

static void send_request(struct prepared *prepared, struct api_request request)
{
	request.target.resource = &api_claims;
	request.target.namespace = prepared->claim.namespace;
	request.target.name = prepared->claim.name;
	request.userdata = prepared;
	api_send(prepared->claims->api, &request, &prepared->call);
}

static void write_status(struct prepared *prepared, const struct promise *promises,
			 const struct workload_view *workload)
{
	CLEANUP(json_free)
	struct json *status = status_of(&prepared->claim, promises, workload, NULL);
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	const time_t now = time(NULL);
	char stamp[32];
	struct tm parts;
	uint32_t hash;

	if (json_format(status, false, &text) < 0)
		return;
	hash = text_hash(TEXT_HASH_START, buffer_text(&text));
	if (hash == prepared->status_hash || !gmtime_r(&now, &parts) ||
	    !strftime(stamp, sizeof(stamp), "%FT%TZ", &parts))
		return;
	json_free(&status);
	status = status_of(&prepared->claim, promises, workload, stamp);
	send_request(prepared,
		     (struct api_request){ API_APPLY,
					   { .subresource = "status", .metadata_only = true },
					   status,
					   .callback = on_written });
	prepared->status_hash = prepared->call ? hash : 0;
}

/* The kubelet prepares a claim only once for pods that follow each other closely. And it never
 * unprepares one that it has lost its own record of. */
static void on_checked(void *userdata, const struct api_reply *reply)
{
	CLEANUP(claim_clear) struct claim now = { 0 };
	struct prepared *prepared = userdata;
	struct claims *claims = prepared->claims;
	const struct claim *claim = &prepared->claim;
	const char *uid = json_get_text(json_get(reply->body, "metadata"), "uid");
	const bool same = reply->result == 0 && uid && text_equal(uid, claim->uid);
	const int r = same ? allocation_read(reply->body, view_config(claims->core),
					     api_node_name(claims->api), claim->pod_uid, &now, NULL)
			   : reply->result;

	api_call_free(&prepared->call);
	claims->changed(claims->userdata);
	if (same && r == 0 && !text_equal(now.pod_uid, claim->pod_uid)) {
		claims_put(claims, &now, NULL);
	} else if (same ? r == -ENODATA : r == 0 || r == -ENOENT) {
		log_about(LOG_INFO, prepared->pod_title, NULL,
			  "claim %s has ended without a word from the kubelet", claim->name);
		claims_remove(claims, claim->uid, NULL);
	}
}

/* `workload` is NULL if its pod is not here. */
static void advance_claim(struct prepared *prepared, const struct promise *promises,
			  const struct workload_view *workload, bool may_call)
{
	const struct claims *claims = prepared->claims;
	const uint64_t now_usec = clock_now_usec();
	const bool failed = workload && workload->state == WORKLOAD_STATE_FAILED;

	if ((workload && !failed) || !prepared->check_usec)
		prepared->check_usec = now_usec + CHECK_USEC;
	if (!may_call || prepared->call || now_usec < prepared->hold_usec ||
	    !api_is_connected(claims->api))
		return;
	if (core_is_due(claims->core, prepared->check_usec)) {
		prepared->check_usec = now_usec + CHECK_USEC;
		send_request(prepared, (struct api_request){ API_GET, .callback = on_checked });
	} else if (failed || (workload && (workload->state == WORKLOAD_STATE_READY ||
					   workload->state == WORKLOAD_STATE_DEGRADED))) {
		write_status(prepared, promises, workload);
	}
}

/* The positions are cursors of view_next_workload(). */
static int index_workloads(const struct core *core, struct text_index *by_pod)
{
	struct workload_view view;

	for (size_t i = 0; view_next_workload(core, &i, &view);)
		if (view.owner->pod_uid && text_index_add(by_pod, view.owner->pod_uid, i - 1) < 0)
			return -ENOMEM;
	text_index_sort(by_pod);
	return 0;
}

void claims_advance(struct claims *claims, const struct ledger *ledger)
{
	CLEANUP(text_index_clear) struct text_index by_pod = { 0 };
	size_t calls = 0, first_promise = 0;

	if (index_workloads(claims->core, &by_pod) < 0)
		return;
	for (size_t i = 0; i < claims->count; i++)
		calls += claims->items[i]->call != NULL;
	for (size_t i = 0; i < claims->count; i++) {
		struct prepared *prepared = claims->items[i];
		const bool had_call = prepared->call;
		struct workload_view workload;
		bool here = false;

		/* The last one, as in claims_find_workload(). */
		FOR_EACH_INDEXED(entry, &by_pod, prepared->claim.pod_uid)
			here = view_next_workload(claims->core, &(size_t){ entry->position },
						  &workload);
		advance_claim(prepared, &ledger->promises[first_promise], here ? &workload : NULL,
			      calls < CALLS_MAX);
		calls += !had_call && prepared->call;
		first_promise += prepared->claim.grant_count;
	}
}
