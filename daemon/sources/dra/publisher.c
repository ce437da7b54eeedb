/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/publisher.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

/* For the watch to show a write. */
#define ECHO_USEC (5 * USEC_PER_SEC)
#define WRITE_TIMEOUT_USEC (10 * USEC_PER_SEC)
/* Against another writer that keeps changing a slice. */
#define WRITE_PERIOD_USEC USEC_PER_SEC
#define WRITE_BURST 20

/* One spec of one object. */
struct revision {
	char uid[KUBE_UID_SIZE]; /* empty: there is none */
	uint64_t generation;
};

struct published {
	struct slice_name name;
	/* Only the watch says what is there. A reply can be older than a deletion that it has
	 * shown.
	 */
	struct revision seen;
	char version[64];
	uint64_t pool_generation;
	bool listed;

	/* The server rewrites quantities, so a slice is right if it is what our last write made. */
	struct revision written;
	uint32_t written_hash;
	bool wanted;
	bool writing;
	unsigned failures;
	uint64_t hold_usec; /* until the watch tells of it */
	uint64_t allowed_usec;
};

static size_t position_of(const struct publisher *publisher, const char *name)
{
	return ARRAY_LOWER_BOUND(publisher->count, i,
				 strcmp(publisher->items[i].name.text, name) < 0);
}

static struct published *find(const struct publisher *publisher, const char *name)
{
	const size_t i = position_of(publisher, name);

	return i < publisher->count && text_equal(publisher->items[i].name.text, name)
		       ? &publisher->items[i]
		       : NULL;
}

static struct published *ensure(struct publisher *publisher, const char *name)
{
	struct published *item = find(publisher, name);
	const size_t position = item ? 0 : position_of(publisher, name);

	if (!item && (item = ARRAY_INSERT(publisher->items, publisher->count, position)))
		TEXT_COPY(item->name.text, name);
	return item;
}

static struct revision revision_of(const struct json *object)
{
	const struct json *metadata = json_get(object, "metadata");
	struct revision revision = { 0 };

	JSON_GET_CHARS(metadata, "uid", revision.uid);
	json_get_u64(metadata, "generation", &revision.generation);
	return revision;
}

static void note(struct publisher *publisher, const struct json *object, bool deleted)
{
	const struct json *metadata = json_get(object, "metadata");
	struct published *item = ensure(publisher, json_get_text(metadata, "name"));

	if (!item) {
		api_watch_restart(publisher->watch);
		return;
	}
	item->seen = deleted ? (struct revision){ 0 } : revision_of(object);
	item->listed = true;
	item->hold_usec = 0;
	JSON_GET_CHARS(metadata, "resourceVersion", item->version);
	json_get_u64(json_get(json_get(object, "spec"), "pool"), "generation",
		     &item->pool_generation);
}

static void on_change(void *userdata, enum api_change change, const struct json *object)
{
	struct publisher *publisher = userdata;

	if (object)
		note(publisher, object, change == API_DELETED);
	for (size_t i = 0; !object && i < publisher->count; i++)
		if (change == API_LIST_BEGIN)
			publisher->items[i].listed = false;
		else if (change == API_LIST_END && !publisher->items[i].listed)
			publisher->items[i].seen = (struct revision){ 0 };
	publisher->changed(publisher->userdata);
}

static void write_clear(struct slice_write *write)
{
	api_call_free(&write->call);
	pointer_free(&write->name);
}

static void on_written(void *userdata, const struct api_reply *reply)
{
	struct slice_write *write = userdata;
	struct publisher *publisher = write->publisher;
	struct published *item = find(publisher, write->name);

	if (item)
		item->writing = false;
	if (item && reply->result == 0) {
		item->written = revision_of(reply->body);
		item->written_hash = write->hash;
		item->failures = 0;
	} else if (item) {
		item->hold_usec = clock_now_usec() + api_backoff_usec(++item->failures);
	}
	/* One of these only means that the watch is behind. */
	if (item && reply->result < 0 &&
	    (item->failures > 1 || (reply->result != -EEXIST && reply->result != -ENOENT)))
		TEXT_COPY(publisher->problem.message, reply->message);
	write_clear(write);
	publisher->changed(publisher->userdata);
}

static struct slice_write *free_write(struct publisher *publisher)
{
	for (size_t i = 0; i < ARRAY_SIZE(publisher->writes); i++)
		if (!publisher->writes[i].call)
			return &publisher->writes[i];
	return NULL;
}

static bool may_write(struct publisher *publisher, const struct published *item)
{
	const uint64_t now_usec = clock_now_usec();

	return !item->writing && now_usec >= item->hold_usec && now_usec >= item->allowed_usec &&
	       free_write(publisher);
}

static void write_slice(struct publisher *publisher, struct published *item, enum api_verb verb,
			const struct json *body, uint32_t hash)
{
	struct slice_write *write = free_write(publisher);
	const struct api_request request = {
		.verb = verb,
		.target = { &api_slices, .name = verb == API_CREATE ? NULL : item->name.text },
		.body = body,
		.timeout_usec = WRITE_TIMEOUT_USEC,
		.callback = on_written,
		.userdata = write,
	};

	*write = (struct slice_write){ publisher, .hash = hash };
	item->hold_usec = clock_now_usec() + ECHO_USEC;
	clock_spend(&item->allowed_usec, WRITE_PERIOD_USEC, WRITE_BURST);
	item->writing = text_replace(&write->name, item->name.text) == 0 &&
			api_send(publisher->api, &request, &write->call) == 0;
	if (!item->writing)
		write_clear(write);
}

static void put(struct publisher *publisher, struct published *item, const char *pool,
		const struct json *devices, uint32_t hash)
{
	const char *node = api_node_name(publisher->api);
	struct json *metadata, *owner;
	CLEANUP(json_free)
	struct json *slice = slice_new(node, pool, item->pool_generation + 1, devices, &metadata);

	owner = json_add_object(json_add_array(metadata, "ownerReferences"), NULL);
	json_add_text(owner, "apiVersion", "v1");
	json_add_text(owner, "kind", "Node");
	json_add_text(owner, "name", node);
	json_add_text(owner, "uid", api_node(publisher->api)->uid);
	json_add_bool(owner, "controller", true);
	if (item->seen.uid[0]) {
		json_add_text(metadata, "uid", item->seen.uid);
		json_add_text(metadata, "resourceVersion", item->version);
	}
	write_slice(publisher, item, item->seen.uid[0] ? API_UPDATE : API_CREATE, slice, hash);
}

static struct json *deletion_of(const struct published *item)
{
	struct json *options = json_new_object();

	json_add_text(json_add_object(options, "preconditions"), "uid", item->seen.uid);
	return options;
}

struct pass {
	struct publisher *publisher;
	bool may_create;
};

static int consider(void *userdata, const char *pool, const struct json *devices)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	const struct pass *pass = userdata;
	struct publisher *publisher = pass->publisher;
	struct published *item = ensure(publisher, slice_name(pool).text);
	uint32_t hash = text_hash(TEXT_HASH_START, api_node(publisher->api)->uid);

	if (!item || json_format(devices, false, &text) < 0)
		return -ENOMEM;
	hash = text_hash(hash, buffer_text(&text));
	item->wanted = true;
	publisher->wanted++;
	if (!item->writing && item->seen.uid[0] && text_equal(item->seen.uid, item->written.uid) &&
	    item->seen.generation == item->written.generation && item->written_hash == hash)
		return 0;
	publisher->settled = false;
	if (may_write(publisher, item) && (item->seen.uid[0] || pass->may_create))
		put(publisher, item, pool, devices, hash);
	return 0;
}

static void remove_unwanted(struct publisher *publisher)
{
	for (size_t i = publisher->count; i-- > 0;) {
		struct published *item = &publisher->items[i];

		if (item->wanted)
			continue;
		if (item->seen.uid[0] && may_write(publisher, item)) {
			CLEANUP(json_free) struct json *options = deletion_of(item);

			write_slice(publisher, item, API_DELETE, options, 0);
		}
		if (item->seen.uid[0] || item->writing || clock_now_usec() < item->hold_usec)
			publisher->settled = false;
		else
			ARRAY_REMOVE(publisher->items, publisher->count, i);
	}
}

void publisher_advance(struct publisher *publisher, const struct slices *slices, bool may_create)
{
	struct pass pass = { publisher, may_create };

	publisher->settled = api_watch_is_current(publisher->watch) &&
			     api_node(publisher->api)->state == API_NODE_PRESENT;
	if (!publisher->settled)
		return;
	publisher->wanted = 0;
	for (size_t i = 0; i < publisher->count; i++)
		publisher->items[i].wanted = false;
	if (slices_each(slices, consider, &pass) < 0)
		publisher->settled = false;
	else
		remove_unwanted(publisher);
	if (publisher->settled)
		publisher->problem.message[0] = '\0';
}

void publisher_withdraw(struct publisher *publisher)
{
	for (size_t i = 0; i < publisher->count; i++) {
		const struct published *item = &publisher->items[i];
		CLEANUP(json_free) struct json *options = deletion_of(item);
		const struct api_request request = {
			.verb = API_DELETE,
			.target = { &api_slices, .name = item->name.text },
			.body = options,
		};

		if (item->seen.uid[0])
			api_send(publisher->api, &request, NULL);
	}
}

int publisher_open(struct publisher *publisher)
{
	char selector[2 * KUBE_NAME_SIZE];
	const struct api_target target = { &api_slices, .field_selector = selector };

	TEXT_FORMAT(selector, "spec.nodeName=%s,spec.driver=" DRA_DRIVER,
		    api_node_name(publisher->api));
	return api_watch_new(publisher->api, &target, on_change, publisher, &publisher->watch);
}

void publisher_close(struct publisher *publisher)
{
	for (size_t i = 0; i < ARRAY_SIZE(publisher->writes); i++)
		write_clear(&publisher->writes[i]);
	api_watch_free(&publisher->watch);
	pointer_free(&publisher->items);
	publisher->count = 0;
}
