/* SPDX-License-Identifier: Apache-2.0 */
#include "api/wire.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#define OBJECT_MAX (4U << 20)

const struct api_resource api_nodes = { "", "v1", "nodes" };
const struct api_resource api_namespaces = { "", "v1", "namespaces" };
const struct api_resource api_pods = { "", "v1", "pods" };
const struct api_resource api_leases = { "coordination.k8s.io", "v1", "leases" };
const struct api_resource api_events = { "events.k8s.io", "v1", "events" };
const struct api_resource api_version = { "", NULL, "version" };

static void add_escaped(struct buffer *path, const char *text)
{
	for (; *text; text++)
		if (isalnum((unsigned char)*text) || strchr("-._~", *text))
			buffer_add(path, text, 1);
		else
			buffer_printf(path, "%%%02X", (unsigned char)*text);
}

/* The server splits a path after it has decoded it, so an escaped slash would not stay in a name.
 */
static bool add_segment(struct buffer *path, const char *name)
{
	if (!name)
		return true;
	buffer_add_text(path, "/");
	add_escaped(path, name);
	return name[0] && !text_equal(name, ".") && !text_equal(name, "..") && !strchr(name, '/');
}

void wire_add_parameter(struct buffer *path, const char *key, const char *value)
{
	if (!value)
		return;
	buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', key);
	add_escaped(path, value);
}

int wire_add_path(struct buffer *path, const struct api_target *target)
{
	const struct api_resource *resource = target->resource;

	if (resource->version)
		buffer_printf(path, "/api%s%s/%s%s", resource->group[0] ? "s/" : "",
			      resource->group, resource->version,
			      target->namespace ? "/namespaces" : "");
	if (!add_segment(path, target->namespace) || !add_segment(path, resource->plural) ||
	    !add_segment(path, target->name) || !add_segment(path, target->subresource))
		return -EINVAL;
	wire_add_parameter(path, "labelSelector", target->label_selector);
	wire_add_parameter(path, "fieldSelector", target->field_selector);
	return path->failed ? -ENOMEM : 0;
}

const char *wire_accept(bool metadata_only, bool is_list)
{
	if (!metadata_only)
		return "application/json";
	return is_list ? "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
		       : "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
}

struct wire_action wire_action(const char *verb, const struct api_target *target)
{
	const char *group = target->resource->group;
	struct wire_action action;

	TEXT_FORMAT(action.text, "%s %s%s%s%s%s", verb, target->resource->plural,
		    group[0] ? "." : "", group, target->subresource ? "/" : "",
		    target->subresource ?: "");
	return action;
}

static bool has_cause(const struct json *body, const char *reason)
{
	const struct json *causes = json_get(json_get(body, "details"), "causes");

	for (size_t i = 0; i < json_length(causes); i++)
		if (text_equal(json_get_text(json_at(causes, i), "reason") ?: "", reason))
			return true;
	return false;
}

bool wire_namespace_is_ending(const struct json *body)
{
	return has_cause(body, "NamespaceTerminating");
}

/* A proxy in between, or a wrong path, can say 404 too. That must not pass for a deletion. */
static int result_of(unsigned status, const struct json *body)
{
	const bool is_own = text_equal(json_get_text(body, "kind") ?: "", "Status");

	switch (status) {
	case 400:
	case 422:
		return -EINVAL;
	case 401:
	case 403:
		return -EACCES;
	case 404:
		return is_own && json_get_text(json_get(body, "details"), "name") ? -ENOENT : -EIO;
	case 409:
		return is_own ? -EEXIST : -EIO;
	case 410:
		return -ESTALE;
	case 429:
		return -EBUSY;
	default:
		return -EIO;
	}
}

int wire_result(unsigned status, const struct json *body, struct error *error)
{
	const char *message = json_get_text(body, "message");

	if (status < 200 || status > 299)
		return error_set(error, result_of(status, body), "HTTP %u%s%.512s", status,
				 message ? ": " : "", message ?: "");
	return json_is_object(body) ? 0 : error_set(error, -EBADMSG, "the answer is not JSON");
}

static const char *skip_space(const char *at, const char *end)
{
	while (at < end && isspace((unsigned char)*at))
		at++;
	return at;
}

/* The first ',', ':' or closing bracket that is in no string and no bracket, or `end`. */
static const char *skip_value(const char *at, const char *end)
{
	bool in_string = false;
	size_t depth = 0;

	for (; at < end; at++) {
		const bool closes = *at == '}' || *at == ']';

		if (*at == '"')
			in_string = !in_string;
		else if (in_string)
			at += *at == '\\' && at + 1 < end;
		else if (*at == '{' || *at == '[')
			depth++;
		else if (depth == 0 && (closes || *at == ',' || *at == ':'))
			break;
		else
			depth -= closes;
	}
	return at;
}

/* Sets the page's span to the value of "items". The parser checks the grammar afterwards. */
static bool find_items(struct wire_page *page, const char *at, const char *end)
{
	static const char key[] = "\"items\"";

	for (at = skip_space(at, end); at < end && *at != '}';) {
		const char *name = skip_space(at + 1, end), *colon = skip_value(name, end);

		if (colon == end)
			break;
		at = skip_value(colon + 1, end);
		if ((size_t)(colon - name) >= strlen(key) && memcmp(name, key, strlen(key)) == 0) {
			page->at = skip_space(colon + 1, at);
			page->end = at;
			return page->at < at;
		}
	}
	return false;
}

static const char *text_in_metadata(const struct json *object, const char *key)
{
	return json_get_nonempty(json_get(object, "metadata"), key);
}

int wire_page_open(struct wire_page *page, const char *text, size_t length, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer rest = { 0 };
	int r;

	if (!find_items(page, text, text + length))
		return error_set(error, -EBADMSG, "the answer is not a list");
	buffer_add(&rest, text, (size_t)(page->at - text));
	buffer_add_text(&rest, "[]");
	buffer_add(&rest, page->end, (size_t)(text + length - page->end));
	r = rest.failed ? error_no_memory(error)
			: json_parse(rest.data, rest.length, &page->envelope, error);
	if (r < 0)
		return r;
	page->version = text_in_metadata(page->envelope, "resourceVersion");
	page->next = text_in_metadata(page->envelope, "continue");
	while (isspace((unsigned char)page->end[-1]))
		page->end--;
	if (page->end - page->at == 4 && memcmp(page->at, "null", 4) == 0)
		page->at = page->end;
	else if (page->at[0] == '[' && page->end[-1] == ']')
		page->at++, page->end--;
	else
		return error_set(error, -EBADMSG, "the list's items are not an array");
	return page->version ? 0 : error_set(error, -EBADMSG, "the list has no resourceVersion");
}

static int parse_object(const char *text, size_t length, struct json **ret, struct error *error)
{
	if (length > OBJECT_MAX)
		return error_set(error, -EBADMSG, "an object is larger than 4 MiB");
	return json_parse(text, length, ret, error);
}

int wire_page_next(struct wire_page *page, struct json **ret, struct error *error)
{
	CLEANUP(json_free) struct json *item = NULL;
	const char *start = skip_space(page->at, page->end), *stop = skip_value(start, page->end);
	int r;

	if (start == page->end)
		return 0;
	if (stop < page->end && *stop != ',')
		return error_set(error, -EBADMSG, "the list's items are not an array");
	r = parse_object(start, (size_t)(stop - start), &item, error);
	if (r < 0)
		return r;
	if (!text_in_metadata(item, "name"))
		return error_set(error, -EBADMSG, "an item has no name");
	page->at = stop + (stop < page->end);
	*ret = TAKE_PTR(item);
	return 1;
}

void wire_page_clear(struct wire_page *page)
{
	json_free(&page->envelope);
}

static int parse_failure(const struct json *status, struct error *error)
{
	uint32_t code = 0;
	int r;

	json_get_u32(status, "code", &code);
	r = wire_result(code >= 400 ? code : 500, status, error);
	return has_cause(status, "ResourceVersionTooLarge") ? -ESTALE : r;
}

int wire_event_parse(struct wire_event *event, const char *line, size_t length, struct error *error)
{
	const int r = parse_object(line, length, &event->whole, error);
	const char *type = json_get_text(event->whole, "type") ?: "";

	if (r < 0)
		return r;
	event->object = json_get(event->whole, "object");
	event->version = text_in_metadata(event->object, "resourceVersion");
	if (text_equal(type, "ERROR"))
		return parse_failure(event->object, error);
	if (text_equal(type, "ADDED") || text_equal(type, "MODIFIED"))
		event->type = WIRE_PUT;
	else if (text_equal(type, "DELETED"))
		event->type = WIRE_DELETED;
	else if (text_equal(type, "BOOKMARK"))
		event->type = WIRE_BOOKMARK;
	else
		return error_set(error, -EBADMSG, "an event is of no known type");
	if (!event->version ||
	    (event->type != WIRE_BOOKMARK && !text_in_metadata(event->object, "name")))
		return error_set(error, -EBADMSG, "an event has no name or no resourceVersion");
	return 0;
}

void wire_event_clear(struct wire_event *event)
{
	json_free(&event->whole);
}
