/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/pods/annotator.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/view.h"
#include "sources/pods/status_merge.h"

/* The watch shows a write sooner, unless a webhook has undone it. */
#define HOLD_USEC (60 * USEC_PER_SEC)
/* Against another writer that keeps removing our entries. */
#define WRITE_PERIOD_USEC (10 * USEC_PER_SEC)
#define WRITE_BURST 20

static void write_clear(struct status_write *write)
{
	api_call_free(&write->call);
	pointer_free(&write->uid);
}

static struct status_write *free_write(struct annotator *annotator)
{
	for (size_t i = 0; i < ARRAY_SIZE(annotator->writes); i++)
		if (!annotator->writes[i].call)
			return &annotator->writes[i];
	return NULL;
}

static void on_written(void *userdata, const struct api_reply *reply)
{
	struct status_write *write = userdata;
	struct annotator *annotator = write->annotator;
	struct object *pod = objects_find(annotator->pods, write->uid);

	/* After these the pod has changed or gone, which the watch is about to tell. */
	if (pod && (reply->result == 0 || reply->result == -EEXIST || reply->result == -ENOENT)) {
		pod->writes.failures = 0;
	} else if (pod) {
		pod->writes.hold_usec = clock_now_usec() + api_backoff_usec(++pod->writes.failures);
		if (log_allowed(&annotator->logged_usec))
			log_warning("cannot annotate pod %s/%s yet: %s", pod->namespace, pod->name,
				    reply->message);
	}
	/* After a write that went through, the watch brings the next pass. */
	if (reply->result < 0 || !free_write(annotator))
		watch_arm_within(annotator->timer, 0);
	write_clear(write);
}

/* The UID keeps it off a namesake, and the version from undoing another's write. */
static void start(struct annotator *annotator, struct status_write *write, struct object *pod,
		  const struct buffer *text)
{
	CLEANUP(json_free) struct json *patch = json_new_object();
	struct json *metadata = json_add_object(patch, "metadata");
	struct json *annotations = json_add_object(metadata, "annotations");
	const struct api_request request = {
		.verb = API_PATCH,
		.target = { .resource = &api_pods,
			    .namespace = pod->namespace,
			    .name = pod->name,
			    .subresource = "status",
			    .metadata_only = true },
		.body = patch,
		.callback = on_written,
		.userdata = write,
	};

	json_add_text(metadata, "uid", pod->key);
	json_add_text(metadata, "resourceVersion", pod->version);
	if (text->length > 0)
		json_add_text(annotations, NETWORK_STATUS_ANNOTATION, text->data);
	else
		json_add_null(annotations, NETWORK_STATUS_ANNOTATION);
	write->annotator = annotator;
	pod->writes.hold_usec = clock_now_usec() + HOLD_USEC;
	clock_spend(&pod->writes.allowed_usec, WRITE_PERIOD_USEC, WRITE_BURST);
	if (text_replace(&write->uid, pod->key) < 0 ||
	    api_send(annotator->api, &request, &write->call) < 0)
		write_clear(write);
}

/* `workload` is NULL for a pod that has no interfaces. */
static void advance_pod(struct annotator *annotator, struct object *pod,
			const struct workload *workload)
{
	CLEANUP(json_free) struct json *own = NULL;
	CLEANUP(buffer_clear) struct buffer entries = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	const uint64_t due_usec = MAX(pod->writes.hold_usec, pod->writes.allowed_usec);
	const uint64_t now_usec = clock_now_usec();
	struct status_write *write = free_write(annotator);
	uint32_t hash;
	int r;

	if (!write || pod->deleted)
		return;
	if (due_usec > now_usec) {
		watch_arm_within(annotator->timer, due_usec - now_usec);
		return;
	}
	if (workload) {
		own = json_new_array();
		network_status_to_json(workload, own);
		if (!json_is_complete(own) || json_format(own, false, &entries) < 0)
			return;
	}
	hash = text_hash(TEXT_HASH_START, buffer_text(&entries));
	if (pod->writes.settled && pod->writes.entries_hash == hash)
		return;
	r = status_merge(pod->network_status, own, &text);
	pod->writes.settled = r == 0;
	pod->writes.entries_hash = hash;
	if (r > 0)
		start(annotator, write, pod, &text);
}

void annotator_advance(struct annotator *annotator)
{
	const struct objects *pods = annotator->pods;
	CLEANUP(pointer_free)
	const struct workload **workloads = calloc(pods->count + 1, sizeof(*workloads));
	struct workload_view view;

	if (!workloads)
		return;
	/* A static pod has another UID in the API, and so is never found. */
	for (size_t i = 0; view_next_workload(annotator->core, &i, &view);) {
		const struct object *pod = objects_find(pods, view.owner->pod_uid ?: "");

		if (pod &&
		    (view.state == WORKLOAD_STATE_READY || view.state == WORKLOAD_STATE_DEGRADED))
			workloads[pod - pods->items] = view.handle;
	}
	/* If it has to stop, the end of a write brings the next pass, which goes on from there. */
	for (size_t done = 0; done < pods->count && free_write(annotator); done++) {
		const size_t i = annotator->next % pods->count;

		advance_pod(annotator, &pods->items[i], workloads[i]);
		annotator->next = i + 1;
	}
}

void annotator_cancel(struct annotator *annotator)
{
	for (size_t i = 0; i < ARRAY_SIZE(annotator->writes); i++)
		write_clear(&annotator->writes[i]);
}
