/* SPDX-License-Identifier: Apache-2.0 */
#include "api/watch.h"

#include "api/session.h"
#include "api/wire.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"

#define PAGE_SIZE_MAX 500U
#define WATCH_MIN_SECONDS 300U
#define ANSWER_USEC (30 * USEC_PER_SEC)
/* The server sends a bookmark each minute. */
#define SILENCE_USEC (90 * USEC_PER_SEC)
/* What was missed, or a 410, comes right after the headers. */
#define SETTLE_USEC (200 * USEC_PER_MSEC)
/* A server that was away may have been restored from a backup. A watch from a version that it has
 * not reached yet would then say nothing. */
#define FAILURES_BEFORE_LIST 3

enum phase {
	PHASE_WAITING, /* for its timer, or for the client to be turned on */
	PHASE_LISTING,
	PHASE_OPENING,
	PHASE_SETTLING,
	PHASE_WATCHING,
};

struct api_watch {
	struct api *api;
	struct buffer path;
	bool metadata_only;
	struct wire_action list_action, watch_action;
	void (*callback)(void *userdata, enum api_change change, const struct json *object);
	void *userdata;
	bool *interrupted; /* set during the callback, if that frees or restarts the watch */

	enum phase phase;
	struct watch *timer;
	struct transfer *transfer;
	unsigned server_number;
	char *version; /* to resume from; NULL: it has to list */
	char *next_page;
	unsigned page_size;
	unsigned failures;
	bool current, told_current;
	struct error problem;
	LIST_ENTRY(api_watch) link;
};

/* Returns false if the watch must be left alone from here on. */
static bool tell(struct api_watch *watch, enum api_change change, const struct json *object)
{
	bool interrupted = false;

	watch->interrupted = &interrupted;
	watch->callback(watch->userdata, change, object);
	if (!interrupted)
		watch->interrupted = NULL;
	return !interrupted;
}

static void interrupt(struct api_watch *watch)
{
	if (watch->interrupted)
		*TAKE_PTR(watch->interrupted) = true;
	transfer_free(&watch->transfer);
}

static bool tell_current(struct api_watch *watch)
{
	if (watch->told_current == watch->current)
		return true;
	watch->told_current = watch->current;
	return tell(watch, API_CURRENT_CHANGED, NULL);
}

static void enter(struct api_watch *watch, enum phase phase, uint64_t timeout_usec)
{
	if (phase == PHASE_WAITING)
		transfer_free(&watch->transfer);
	watch->phase = phase;
	watch_arm(watch->timer, timeout_usec);
}

static const char *action_of(const struct api_watch *watch)
{
	return watch->phase == PHASE_LISTING ? watch->list_action.text : watch->watch_action.text;
}

static void fail(struct api_watch *watch, int result, const char *cause)
{
	const struct https_answer *answer =
		watch->transfer ? transfer_answer(watch->transfer) : NULL;
	const unsigned status = answer ? answer->status : 0;
	uint64_t delay_usec = api_backoff_usec(++watch->failures);

	if (answer && answer->retry_after_usec)
		delay_usec = answer->retry_after_usec + session_random(USEC_PER_SEC);
	else if (watch->failures == 1 && (result == -ESTALE || status == 401))
		delay_usec = 0;
	error_write(&watch->problem, 0, "cannot %s: %s", action_of(watch), cause);
	/* The session logs a 403, and what is wrong with the credentials. */
	if (watch->failures == 1 && result != -ESTALE && status != 403 && answer)
		log_warning("%s; trying again", watch->problem.message);
	if (result == -ESTALE || result == -EBADMSG ||
	    (watch->failures >= FAILURES_BEFORE_LIST && result != -EBUSY && result != -EACCES))
		pointer_free(&watch->version);
	if (result != -EBUSY)
		pointer_free(&watch->next_page);
	watch->current = false;
	if (watch == watch->api->node_watch)
		session_changed(watch->api);
	enter(watch, PHASE_WAITING, delay_usec);
	tell_current(watch);
}

static void on_page(struct api_watch *watch, struct https_answer *answer)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(wire_page_clear) struct wire_page page = { 0 };
	struct json *item = NULL;
	struct error error;
	int r;

	if (answer->result == -EFBIG && watch->page_size > 1) {
		watch->page_size = (watch->page_size + 7) / 8;
		enter(watch, PHASE_WAITING, 0);
		return;
	}
	r = session_judge(watch->api, watch->list_action.text, answer, NULL, &error);
	text = TAKE_STRUCT(answer->body);
	if (r == 0)
		r = wire_page_open(&page, buffer_text(&text), text.length, &error);
	if (r == 0 && !watch->next_page && !tell(watch, API_LIST_BEGIN, NULL))
		return;
	while (r >= 0 && (r = wire_page_next(&page, &item, &error)) > 0) {
		const bool goes_on = tell(watch, API_PUT, item);

		json_free(&item);
		if (!goes_on)
			return;
	}
	if (r == 0 && (text_replace(&watch->next_page, page.next) < 0 ||
		       text_replace(&watch->version, page.next ? NULL : page.version) < 0))
		r = error_no_memory(&error);
	if (r < 0) {
		fail(watch, r, error.message);
		return;
	}
	enter(watch, PHASE_WAITING, 0);
	if (!page.next) {
		watch->current = watch->told_current = true;
		tell(watch, API_LIST_END, NULL);
	}
}

/* Takes the whole lines. Returns false if the watch must be left alone from here on. */
static bool take_events(struct api_watch *watch, struct buffer *text)
{
	size_t used = 0;
	const char *end;

	while ((end = memchr(buffer_text(text) + used, '\n', text->length - used))) {
		CLEANUP(wire_event_clear) struct wire_event event = { 0 };
		const size_t length = (size_t)(end - text->data) - used;
		struct error error;
		int r = wire_event_parse(&event, text->data + used, length, &error);

		if (r == 0 && text_replace(&watch->version, event.version) < 0)
			r = error_no_memory(&error);
		if (r < 0) {
			fail(watch, r, error.message);
			return false;
		}
		used += length + 1;
		if (event.type != WIRE_BOOKMARK &&
		    !tell(watch, event.type == WIRE_PUT ? API_PUT : API_DELETED, event.object))
			return false;
	}
	if (used == text->length)
		buffer_clear(text);
	else
		buffer_consume(text, used);
	return true;
}

static void on_stream(struct api_watch *watch, struct https_answer *answer)
{
	if (watch->phase == PHASE_OPENING) {
		session_forget_refusal(watch->api, watch->watch_action.text);
		enter(watch, PHASE_SETTLING, SETTLE_USEC);
	} else if (watch->phase == PHASE_WATCHING) {
		watch_arm(watch->timer, SILENCE_USEC);
	}
	if (!take_events(watch, &answer->body) || !answer->ended)
		return;
	if (answer->result < 0)
		fail(watch, answer->result == -EFBIG ? -EBADMSG : -EIO, answer->cause);
	else if (watch->phase == PHASE_SETTLING)
		fail(watch, -EIO, "the server ended it at once");
	else
		enter(watch, PHASE_WAITING, 0);
}

static void on_answer(void *userdata)
{
	struct api_watch *watch = userdata;
	struct https_answer *answer = transfer_answer(watch->transfer);
	struct error error = { "it is not a watch" };

	if (watch->phase != PHASE_LISTING && answer->status == 200)
		on_stream(watch, answer);
	else if (answer->ended && watch->phase == PHASE_LISTING)
		on_page(watch, answer);
	else if (answer->ended)
		fail(watch,
		     session_judge(watch->api, action_of(watch), answer, NULL, &error) ?: -EIO,
		     error.message);
}

static void add_number(struct buffer *path, const char *key, unsigned number)
{
	char text[16];

	TEXT_FORMAT(text, "%u", number);
	wire_add_parameter(path, key, text);
}

static void send_request(struct api_watch *watch)
{
	CLEANUP(buffer_clear) struct buffer path = { 0 };
	struct https_request request = {
		.method = "GET",
		.accept = wire_accept(watch->metadata_only, !watch->version),
		.callback = on_answer,
		.userdata = watch,
	};
	struct error error;
	int r;

	buffer_add_text(&path, watch->path.data);
	if (watch->version) {
		wire_add_parameter(&path, "watch", "true");
		wire_add_parameter(&path, "resourceVersion", watch->version);
		wire_add_parameter(&path, "allowWatchBookmarks", "true");
		add_number(&path, "timeoutSeconds",
			   WATCH_MIN_SECONDS + (unsigned)session_random(WATCH_MIN_SECONDS));
	} else {
		add_number(&path, "limit", watch->page_size);
		wire_add_parameter(&path, "continue", watch->next_page);
	}
	enter(watch, watch->version ? PHASE_OPENING : PHASE_LISTING, ANSWER_USEC);
	request.url = path.data;
	r = path.failed ? error_no_memory(&error)
			: session_start(watch->api, request, &watch->transfer, &error);
	if (r < 0)
		fail(watch, r, error.message);
}

static void forget_position(struct api_watch *watch)
{
	pointer_free(&watch->version);
	pointer_free(&watch->next_page);
	watch->server_number = watch->api->server_number;
	watch->current = false;
	error_write(&watch->problem, 0, "waiting to %s", watch->list_action.text);
}

static void on_timer(void *userdata)
{
	struct api_watch *watch = userdata;

	switch (watch->phase) {
	case PHASE_WAITING:
		session_refresh(watch->api, false);
		if (watch->server_number != watch->api->server_number)
			forget_position(watch);
		if (tell_current(watch) && watch->api->path)
			send_request(watch);
		break;
	case PHASE_LISTING:
	case PHASE_OPENING:
		fail(watch, -ETIMEDOUT, "the API server did not answer in time");
		break;
	case PHASE_SETTLING:
		watch->failures = 0;
		watch->current = true;
		enter(watch, PHASE_WATCHING, SILENCE_USEC);
		tell_current(watch);
		break;
	case PHASE_WATCHING:
		enter(watch, PHASE_WAITING, 0);
		break;
	}
}

void api_watch_restart(struct api_watch *watch)
{
	interrupt(watch);
	forget_position(watch);
	watch->failures = 0;
	enter(watch, PHASE_WAITING, 0);
}

void watches_wake(struct api *api, bool start_over)
{
	struct api_watch *watch;

	LIST_FOREACH(watch, &api->watches, link)
		if (start_over)
			api_watch_restart(watch);
		else if (watch->phase == PHASE_WAITING)
			watch_arm(watch->timer, 0);
}

int api_watch_new(struct api *api, const struct api_target *target,
		  void (*callback)(void *userdata, enum api_change change,
				   const struct json *object),
		  void *userdata, struct api_watch **ret)
{
	CLEANUP(api_watch_free) struct api_watch *watch = malloc(sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	*watch = (struct api_watch){
		.api = api,
		.metadata_only = target->metadata_only,
		.list_action = wire_action("list", target),
		.watch_action = wire_action("watch", target),
		.callback = callback,
		.userdata = userdata,
		.page_size = PAGE_SIZE_MAX,
	};
	LIST_INSERT_HEAD(&api->watches, watch, link);
	r = wire_add_path(&watch->path, target);
	if (r == 0)
		r = watch_new_timer(api->loop, on_timer, watch, &watch->timer);
	if (r < 0)
		return r;
	api_watch_restart(watch);
	*ret = TAKE_PTR(watch);
	return 0;
}

void api_watch_free(struct api_watch **watch)
{
	struct api_watch *old = TAKE_PTR(*watch);

	if (!old)
		return;
	interrupt(old);
	LIST_REMOVE(old, link);
	session_forget_refusal(old->api, old->list_action.text);
	session_forget_refusal(old->api, old->watch_action.text);
	watch_free(&old->timer);
	buffer_clear(&old->path);
	free(old->version);
	free(old->next_page);
	free(old);
}

bool api_watch_is_current(const struct api_watch *watch)
{
	return watch->current;
}

const char *api_watch_problem(const struct api_watch *watch)
{
	if (watch->current)
		return "";
	return watch->api->path ? watch->problem.message : "sources.api is off";
}
