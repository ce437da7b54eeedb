/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/pods/events.h"

#include <inttypes.h>
#include <sys/param.h>

#include "api/api.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "model/owner.h"

#define EVENTS_MAX 256U
#define NOTE_MAX 1024U
#define WRITE_PERIOD_USEC (50 * USEC_PER_MSEC)
#define WRITE_BURST 50

static const struct {
	const char *reason;
	const char *action;
	const char *type;
} words[] = {
	[EVENT_ATTACHED] = { "Attached", "Attach", "Normal" },
	[EVENT_DETACHED] = { "Detached", "Release", "Normal" },
	[EVENT_RECOVERED] = { "Recovered", "Check", "Normal" },
	[EVENT_ATTACH_FAILED] = { "AttachFailed", "Attach", "Warning" },
	[EVENT_DEGRADED] = { "Degraded", "Check", "Warning" },
};

struct event {
	char *namespace;
	char *pod;
	char *uid;
	char *note;
	enum event_reason reason;
	uint64_t first_usec; /* both since the epoch */
	uint64_t last_usec;
	uint32_t count;
	uint32_t written_count; /* 0: the server does not have it */
};

struct events {
	struct api *api;
	struct watch *timer;
	struct event **items; /* by their last occurrence */
	size_t count;
	uint64_t latest_usec;

	struct api_call *call;
	struct event *writing;
	uint32_t writing_count;
	uint64_t due_usec;
	unsigned failures;
	uint64_t logged_usec;
};

static void event_free(struct event **event)
{
	if (!*event)
		return;
	free((*event)->namespace);
	free((*event)->pod);
	free((*event)->uid);
	free((*event)->note);
	pointer_free(event);
}

/* No two are the same, since they name the Events. */
static uint64_t take_time(struct events *events)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_REALTIME, &now);
	events->latest_usec = MAX(events->latest_usec + 1, (uint64_t)now.tv_sec * USEC_PER_SEC +
								   (uint64_t)now.tv_nsec / 1000);
	return events->latest_usec;
}

static void add_time(struct json *object, const char *key, uint64_t usec)
{
	const time_t seconds = (time_t)(usec / USEC_PER_SEC);
	char date[32] = "", text[48];
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", &parts);
	TEXT_FORMAT(text, "%s.%06" PRIu64 "Z", date, usec % USEC_PER_SEC);
	json_add_text(object, key, text);
}

static void describe(const struct events *events, const struct event *event, const char *name,
		     struct json *body)
{
	struct json *regarding = json_add_object(body, "regarding");

	json_add_text(body, "apiVersion", "events.k8s.io/v1");
	json_add_text(body, "kind", "Event");
	json_add_text(json_add_object(body, "metadata"), "name", name);
	add_time(body, "eventTime", event->first_usec);
	json_add_text(body, "reportingController", "vfplug.io/vfplugd");
	json_add_text(body, "reportingInstance", api_node_name(events->api));
	json_add_text(body, "reason", words[event->reason].reason);
	json_add_text(body, "action", words[event->reason].action);
	json_add_text(body, "type", words[event->reason].type);
	json_add_text(body, "note", event->note);
	json_add_text(regarding, "apiVersion", "v1");
	json_add_text(regarding, "kind", "Pod");
	json_add_text(regarding, "namespace", event->namespace);
	json_add_text(regarding, "name", event->pod);
	json_add_text(regarding, "uid", event->uid);
}

static void on_written(void *userdata, const struct api_reply *reply)
{
	struct events *events = userdata;
	struct event *event = TAKE_PTR(events->writing);
	const int r = reply->result;

	if (r == -ENOENT && event->written_count > 0) { /* It has expired. */
		event->written_count = 0;
	} else if (r == -EEXIST && event->written_count == 0) { /* An answer was lost. */
		event->written_count = 1;
	} else if (r == 0 || r == -ENOENT || r == -EINVAL || reply->status == 403) {
		event->written_count = events->writing_count;
		events->failures = 0;
		if (r == -EINVAL && log_allowed(&events->logged_usec))
			log_warning("an Event was refused: %s", reply->message);
	} else {
		events->due_usec = clock_now_usec() + api_backoff_usec(++events->failures);
	}
	api_call_free(&events->call);
	watch_arm(events->timer, 0);
}

static void write_event(struct events *events, struct event *event)
{
	CLEANUP(json_free) struct json *body = json_new_object();
	char name[64];
	const struct api_request request = {
		.verb = event->written_count > 0 ? API_PATCH : API_CREATE,
		.target = { .resource = &api_events,
			    .namespace = event->namespace,
			    .name = event->written_count > 0 ? name : NULL },
		.body = body,
		.callback = on_written,
		.userdata = events,
	};

	TEXT_FORMAT(name, "vfplug.%08" PRIx32 ".%" PRIx64, text_hash(TEXT_HASH_START, event->uid),
		    event->first_usec);
	if (event->written_count == 0)
		describe(events, event, name, body);
	if (event->count > 1) {
		struct json *series = json_add_object(body, "series");

		json_add_u64(series, "count", event->count);
		add_time(series, "lastObservedTime", event->last_usec);
	}
	clock_spend(&events->due_usec, WRITE_PERIOD_USEC, WRITE_BURST);
	if (api_send(events->api, &request, &events->call) < 0) {
		event->written_count = event->count;
		watch_arm(events->timer, 0);
		return;
	}
	events->writing = event;
	events->writing_count = event->count;
}

static void advance(void *userdata)
{
	struct events *events = userdata;
	const uint64_t now_usec = clock_now_usec();

	for (size_t i = 0; !events->call && i < events->count; i++) {
		if (events->items[i]->written_count == events->items[i]->count)
			continue;
		if (events->due_usec > now_usec)
			watch_arm(events->timer, events->due_usec - now_usec);
		else
			write_event(events, events->items[i]);
		return;
	}
}

/* Takes out the earlier occurrence. NULL if there is none. */
static struct event *take_same(struct events *events, const char *uid, enum event_reason reason,
			       const char *note)
{
	for (size_t i = 0; i < events->count; i++) {
		struct event *event = events->items[i];

		if (event->reason == reason && text_equal(event->uid, uid) &&
		    text_equal(event->note, note)) {
			ARRAY_REMOVE(events->items, events->count, i);
			return event;
		}
	}
	return NULL;
}

static void discard(struct events *events, struct event *event)
{
	if (event && event == events->writing) {
		api_call_free(&events->call);
		events->writing = NULL;
	}
	event_free(&event);
}

static struct event *event_new(const struct owner *pod, enum event_reason reason, const char *note)
{
	CLEANUP(event_free) struct event *event = calloc(1, sizeof(*event));

	if (!event || text_replace(&event->namespace, pod->namespace) < 0 ||
	    text_replace(&event->pod, pod->name) < 0 ||
	    text_replace(&event->uid, pod->pod_uid) < 0 || text_replace(&event->note, note) < 0)
		return NULL;
	event->reason = reason;
	return TAKE_PTR(event);
}

void events_add(struct events *events, const struct owner *pod, enum event_reason reason,
		const char *note)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct event *event;
	size_t length;

	text_add_printable(&text, note);
	if (text.failed || text.length == 0)
		return;
	length = MIN(text.length, NOTE_MAX);
	while (((unsigned char)text.data[length] & 0xc0) == 0x80)
		length--;
	text.data[length] = '\0';
	event = take_same(events, pod->pod_uid, reason, text.data)
			?: event_new(pod, reason, text.data);
	if (!event || ARRAY_APPEND(events->items, events->count, event) < 0) {
		discard(events, event);
		return;
	}
	event->last_usec = take_time(events);
	if (event->count++ == 0)
		event->first_usec = event->last_usec;
	if (events->count > EVENTS_MAX) {
		discard(events, events->items[0]);
		ARRAY_REMOVE(events->items, events->count, 0);
	}
	watch_arm_within(events->timer, 0);
}

int events_new(struct loop *loop, struct api *api, struct events **ret)
{
	CLEANUP(events_free) struct events *events = calloc(1, sizeof(*events));
	const int r = events ? watch_new_timer(loop, advance, events, &events->timer) : -ENOMEM;

	if (r < 0)
		return r;
	events->api = api;
	*ret = TAKE_PTR(events);
	return 0;
}

void events_free(struct events **events)
{
	struct events *old = TAKE_PTR(*events);

	if (!old)
		return;
	api_call_free(&old->call);
	watch_free(&old->timer);
	for (size_t i = 0; i < old->count; i++)
		event_free(&old->items[i]);
	free(old->items);
	free(old);
}
