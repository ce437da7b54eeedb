/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/prepare.h"

#include "attach/faults.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/rpc_message.h"
#include "kubelet_dra.pb-c.h"
#include "sources/dra/allocation.h"
#include "sources/dra/cdi.h"

/* The kubelet waits 45 s, and tries again only after a minute or more. */
#define PATIENCE_USEC (30 * USEC_PER_SEC)
#define PUBLISH_USEC (3 * USEC_PER_SEC)
#define READ_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define PAUSE_USEC (500 * USEC_PER_MSEC)
#define BATCH_MAX 256

enum stage {
	STAGE_NEW,
	STAGE_CLAIM_READ, /* of a prepare */
	STAGE_POD_READ,
	STAGE_REMOVED, /* of an unprepare */
	STAGE_DONE,
	STAGE_FAILED,
};

struct task {
	struct batch *batch;
	const Dra__Claim *named;
	enum stage stage;
	struct claim claim;
	struct api_call *call;
	uint64_t due_usec; /* of its next request, or of the end of its wait for the slices */
	struct error error; /* why it has failed, or what it waits for */
};

struct batch {
	struct preparer *preparer;
	struct server_peer *peer;
	int32_t stream_id;
	bool unprepare;
	uint64_t deadline_usec;
	Dra__Request *request;
	struct task *tasks;
	size_t count;
};

static void batch_free(struct batch **batch)
{
	if (!*batch)
		return;
	for (size_t i = 0; i < (*batch)->count; i++) {
		api_call_free(&(*batch)->tasks[i].call);
		claim_clear(&(*batch)->tasks[i].claim);
	}
	free((*batch)->tasks);
	rpc_message_free(&(*batch)->request);
	pointer_free(batch);
}

static struct claims *claims_of(const struct task *task)
{
	return task->batch->preparer->claims;
}

static int fault(struct task *task, const char *step)
{
	(void)step;
	return fault_point(task->batch->preparer->context->runtime_dir,
			   task->batch->unprepare ? "unprepare" : "prepare", step, &task->error);
}

static void step(struct task *task, int result, enum stage next)
{
	task->stage = result < 0 ? STAGE_FAILED : next;
	claims_of(task)->changed(claims_of(task)->userdata);
}

/* An outage is waited out, and a refusal is not. */
static bool is_answered(struct task *task, const struct api_reply *reply)
{
	if (reply->result < 0) {
		TEXT_COPY(task->error.message, reply->message);
		task->due_usec = clock_now_usec() + PAUSE_USEC;
	}
	if (reply->result == -ENOENT || reply->result == -EACCES || reply->result == -EINVAL)
		step(task, reply->result, STAGE_FAILED);
	api_call_free(&task->call);
	return reply->result == 0;
}

static void on_claim(void *userdata, const struct api_reply *reply)
{
	struct task *task = userdata;
	const struct claims *claims = claims_of(task);
	const struct prepared *old = claims_find(claims, task->named->uid);
	const char *uid = json_get_text(json_get(reply->body, "metadata"), "uid");
	int r;

	if (!is_answered(task, reply))
		return;
	if (!uid || !text_equal(uid, task->named->uid))
		r = error_set(&task->error, -ESTALE, "another claim has taken its name");
	else
		r = allocation_read(reply->body, view_config(claims->core),
				    api_node_name(claims->api), old ? old->claim.pod_uid : NULL,
				    &task->claim, &task->error);
	step(task, r, STAGE_CLAIM_READ);
}

static int list_siblings(const struct task *task, struct strv *names)
{
	const struct claims *claims = claims_of(task);
	int r = 0;

	for (size_t i = 0; r == 0 && i < task->batch->count; i++)
		r = strv_add(names, task->batch->tasks[i].named->name);
	for (size_t i = 0; r == 0 && i < claims->count; i++)
		if (text_equal(claims->items[i]->claim.pod_uid, task->claim.pod_uid))
			r = strv_add(names, claims->items[i]->claim.name);
	return r;
}

static void on_pod(void *userdata, const struct api_reply *reply)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct task *task = userdata;

	if (!is_answered(task, reply))
		return;
	step(task,
	     list_siblings(task, &names) < 0
		     ? error_no_memory(&task->error)
		     : allocation_check_pod(reply->body, view_config(claims_of(task)->core),
					    &task->claim, &names, &task->error),
	     STAGE_POD_READ);
}

static void read_object(struct task *task, const struct api_resource *resource, const char *name,
			void (*callback)(void *userdata, const struct api_reply *reply))
{
	const struct api_request request = {
		.verb = API_GET,
		.target = { resource, task->named->kube_namespace, .name = name },
		.timeout_usec = READ_TIMEOUT_USEC,
		.callback = callback,
		.userdata = task,
	};
	const int r = api_send(claims_of(task)->api, &request, &task->call);

	if (r < 0)
		step(task, error_errno(&task->error, r, "cannot ask for it"), STAGE_FAILED);
}

static bool nri_is_connected(const struct core *core)
{
	struct source_view source;

	for (size_t i = 0; view_next_source(core, &i, &source);)
		if (text_equal(source.name, "nri"))
			return source.connected;
	return false;
}

static bool is_stored(const struct claims *claims, const struct claim *claim)
{
	const struct prepared *old = claims_find(claims, claim->uid);

	return old && text_equal(old->claim.pod_uid, claim->pod_uid) &&
	       old->claim.grant_count == claim->grant_count &&
	       !memcmp(old->claim.grants, claim->grants,
		       claim->grant_count * sizeof(*claim->grants));
}

/* `claim` is NULL if it is stored already. */
static void commit(struct task *task, struct claim *claim)
{
	struct claims *claims = claims_of(task);
	int r = cdi_write(task->batch->preparer->context, view_config(claims->core), &task->error);

	if (r >= 0)
		r = fault(task, "store");
	if (r >= 0 && claim && !is_stored(claims, claim))
		r = claims_put(claims, claim, &task->error);
	step(task, r < 0 ? r : fault(task, "answer"), STAGE_DONE);
}

static void advance_prepare(struct task *task)
{
	const struct claims *claims = claims_of(task);
	const struct prepared *old = task->stage == STAGE_NEW && !task->call
					     ? claims_find(claims, task->named->uid)
					     : NULL;
	struct workload_view workload;

	if (old && claims_find_workload(claims, &old->claim, &workload))
		commit(task, NULL);
	else if (task->stage == STAGE_POD_READ && nri_is_connected(claims->core))
		commit(task, &task->claim);
	else if (task->stage == STAGE_POD_READ)
		TEXT_COPY(
			task->error.message,
			"the container runtime is not connected through NRI; see vfplugctl doctor");
	else if (task->call || clock_now_usec() < task->due_usec)
		return;
	else if (task->stage == STAGE_CLAIM_READ)
		read_object(task, &api_pods, task->claim.pod_name, on_pod);
	else if (fault(task, "read") < 0)
		step(task, -EIO, STAGE_FAILED);
	else
		read_object(task, &api_claims, task->named->name, on_claim);
}

static bool has_leases(const struct core *core, const struct claim *claim)
{
	struct device_view device;
	const char *reason;

	for (size_t i = 0; view_device(core, i, &device); i++) {
		const struct lease *lease = device.attachment.lease;

		if (lease && lease->owner.pod_uid &&
		    text_equal(lease->owner.pod_uid, claim->pod_uid) &&
		    view_device_state(core, i, &reason) != DEVICE_QUARANTINED)
			return true;
	}
	return false;
}

/* The answer lets the scheduler give the device away. One that has not come back, in time or at
 * all, is held without a claim from here on, and leaves its slice first. */
static void advance_unprepare(struct task *task, bool published, bool overdue)
{
	struct claims *claims = claims_of(task);
	const struct prepared *old = claims_find(claims, task->named->uid);
	int r;

	if (task->stage == STAGE_REMOVED) {
		if (published || clock_now_usec() >= task->due_usec)
			step(task, fault(task, "answer"), STAGE_DONE);
		return;
	}
	if (old && has_leases(claims->core, &old->claim) && !overdue)
		return;
	r = fault(task, "remove");
	task->due_usec = clock_now_usec() + PUBLISH_USEC;
	step(task, r < 0 ? r : claims_remove(claims, task->named->uid, &task->error),
	     STAGE_REMOVED);
}

static void pack_prepared(const struct task *task, char *failure, struct buffer *value)
{
	static char *cdi_ids[] = { CDI_DEVICE };
	const struct prepared *prepared = claims_find(claims_of(task), task->named->uid);
	Dra__Device devices[CLAIM_GRANTS_MAX], *list[CLAIM_GRANTS_MAX];
	Dra__Prepared message = DRA__PREPARED__INIT;

	message.error = failure ? failure : prepared ? "" : "it was unprepared meanwhile";
	message.devices = list;
	for (size_t i = 0; !failure && prepared && i < prepared->claim.grant_count; i++) {
		struct grant *grant = &prepared->claim.grants[i];

		dra__device__init(&devices[i]);
		devices[i].pool = grant->slice_pool;
		devices[i].device = grant->device;
		devices[i].share_id = grant->share_id;
		devices[i].cdi_ids = cdi_ids;
		devices[i].n_cdi_ids = i == 0;
		list[message.n_devices++] = &devices[i];
	}
	rpc_pack(&message.base, value);
}

static void pack_result(const struct task *task, struct buffer *value)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	Dra__Unprepared message = DRA__UNPREPARED__INIT;

	if (task->stage == STAGE_FAILED) {
		/* The kubelet rejects a whole answer that is not UTF-8. */
		buffer_add_text(&text, "vfplug: ");
		text_add_printable(&text, task->error.message);
		log_warning("Cannot %s claim %.63s/%.253s: %s",
			    task->batch->unprepare ? "unprepare" : "prepare",
			    task->named->kube_namespace, task->named->name, task->error.message);
		message.error = text.data;
	}
	if (task->batch->unprepare)
		rpc_pack(&message.base, value);
	else
		pack_prepared(task, text.data, value);
	value->failed |= text.failed;
}

static void answer(const struct batch *batch)
{
	Dra__Result results[BATCH_MAX], *list[BATCH_MAX];
	struct buffer values[BATCH_MAX] = { 0 };
	Dra__Response response = DRA__RESPONSE__INIT;
	struct channel *channel = &batch->peer->channel;

	response.claims = list;
	for (size_t i = 0; i < batch->count; i++) {
		pack_result(&batch->tasks[i], &values[i]);
		channel->finished |= values[i].failed;
		dra__result__init(&results[i]);
		results[i].uid = batch->tasks[i].named->uid;
		results[i].value =
			(ProtobufCBinaryData){ values[i].length, (void *)values[i].data };
		list[response.n_claims++] = &results[i];
	}
	if (!channel->finished)
		grpc_answer(channel->grpc, batch->stream_id, &response.base);
	connection_wake(&channel->connection);
	for (size_t i = 0; i < batch->count; i++)
		buffer_clear(&values[i]);
}

/* Returns whether it has been answered. */
static bool advance_batch(struct batch *batch, bool published)
{
	const bool overdue = clock_now_usec() >= batch->deadline_usec;
	bool done = true;

	for (struct task *task = batch->tasks; task < batch->tasks + batch->count; task++) {
		if (task->stage >= STAGE_DONE)
			continue;
		if (batch->unprepare)
			advance_unprepare(task, published, overdue);
		else if (overdue)
			task->stage = STAGE_FAILED;
		else
			advance_prepare(task);
		done &= task->stage >= STAGE_DONE;
	}
	if (done)
		answer(batch);
	return done;
}

static void advance_batches(struct preparer *preparer, bool unprepares_too, bool published)
{
	for (size_t i = 0; i < preparer->count;)
		if ((unprepares_too || !preparer->batches[i]->unprepare) &&
		    advance_batch(preparer->batches[i], published)) {
			batch_free(&preparer->batches[i]);
			ARRAY_REMOVE(preparer->batches, preparer->count, i);
		} else {
			i++;
		}
}

void preparer_advance(struct preparer *preparer, bool published)
{
	advance_batches(preparer, true, published);
}

void preparer_advance_prepares(struct preparer *preparer)
{
	advance_batches(preparer, false, false);
}

void preparer_take(struct preparer *preparer, struct server_peer *peer, int32_t stream_id,
		   bool unprepare, struct grpc_bytes request)
{
	CLEANUP(rpc_message_free)
	Dra__Request *named = rpc_unpack(&dra__request__descriptor, request.data, request.length);
	CLEANUP(batch_free) struct batch *batch = NULL;

	if (!named || named->n_claims > BATCH_MAX) {
		grpc_refuse(peer->channel.grpc, stream_id, GRPC_INVALID_ARGUMENT,
			    "that is no list of up to 256 claims");
		return;
	}
	batch = calloc(1, sizeof(*batch));
	if (batch)
		*batch =
			(struct batch){ preparer,
					peer,
					stream_id,
					unprepare,
					clock_now_usec() + PATIENCE_USEC,
					.tasks = calloc(named->n_claims + 1, sizeof(struct task)) };
	if (!batch || !batch->tasks ||
	    ARRAY_APPEND(preparer->batches, preparer->count, batch) < 0) {
		grpc_refuse(peer->channel.grpc, stream_id, GRPC_RESOURCE_EXHAUSTED,
			    "out of memory");
		return;
	}
	for (; batch->count < named->n_claims; batch->count++)
		batch->tasks[batch->count] =
			(struct task){ batch, named->claims[batch->count],
				       .error = { "the API server did not answer in time" } };
	batch->request = TAKE_PTR(named);
	batch = NULL;
	preparer->claims->changed(preparer->claims->userdata);
}

void preparer_cancel(struct preparer *preparer, const struct server_peer *peer, int32_t stream_id)
{
	for (size_t i = preparer->count; i-- > 0;) {
		const struct batch *batch = preparer->batches[i];

		if (batch->peer != peer || (stream_id && batch->stream_id != stream_id))
			continue;
		batch_free(&preparer->batches[i]);
		ARRAY_REMOVE(preparer->batches, preparer->count, i);
	}
}

void preparer_close(struct preparer *preparer)
{
	pointer_free(&preparer->batches);
}
