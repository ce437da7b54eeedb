/* SPDX-License-Identifier: Apache-2.0 */
#include "api/client.h"

#include <ctype.h>
#include <sys/utsname.h>

#include "api/call.h"
#include "api/session.h"
#include "api/watch.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/config.h"

#define DEFAULT_NAMESPACE "vfplug"

/* Takes the labels. Most changes of a Node are to its status, and concern nobody here. */
static void set_node(struct api *api, struct api_node node)
{
	if (node.state != api->node.state || !text_equal(node.uid, api->node.uid) ||
	    !labels_equal(&node.labels, &api->node.labels))
		session_changed(api);
	if (node.state == API_NODE_ABSENT && api->node.state != API_NODE_ABSENT)
		log_warning("the cluster has no Node %s", api->node_name);
	labels_clear(&api->node.labels);
	api->node = node;
}

static void put_node(struct api *api, const struct json *metadata)
{
	struct api_node node = { .state = API_NODE_PRESENT };

	if (!text_equal(json_get_text(metadata, "name"), api->node_name))
		return;
	api->node_was_listed = true;
	if (JSON_GET_CHARS(metadata, "uid", node.uid) < 0 ||
	    json_to_labels(json_get(metadata, "labels"), &node.labels) < 0) {
		log_warning("cannot read the uid and labels of the Node %s", api->node_name);
		labels_clear(&node.labels);
		node = (struct api_node){ .state = API_NODE_UNKNOWN };
	}
	set_node(api, node);
}

static void on_node(void *userdata, enum api_change change, const struct json *object)
{
	struct api *api = userdata;

	if (change == API_LIST_BEGIN)
		api->node_was_listed = false;
	else if (change == API_PUT)
		put_node(api, json_get(object, "metadata"));
	else if (change == API_DELETED || (change == API_LIST_END && !api->node_was_listed))
		set_node(api, (struct api_node){ .state = API_NODE_ABSENT });
	if (change != API_LIST_END && change != API_CURRENT_CHANGED)
		return;
	if (api_is_connected(api))
		log_info("connected to the API server %s as the node %s", api->credentials.server,
			 api->node_name);
	session_changed(api);
}

static void name_node(struct api *api, const char *node_name)
{
	struct utsname system = { 0 };

	if (!node_name)
		uname(&system);
	for (char *at = system.nodename; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	TEXT_COPY(api->node_name, node_name ?: system.nodename);
}

int api_new(struct loop *loop, const char *node_name, struct api **ret)
{
	CLEANUP(api_free) struct api *api = calloc(1, sizeof(*api));
	char selector[sizeof(api->node_name) + 16];
	const struct api_target target = { .resource = &api_nodes,
					   .field_selector = selector,
					   .metadata_only = true };
	int r;

	if (!api)
		return -ENOMEM;
	api->loop = loop;
	TAILQ_INIT(&api->calls);
	name_node(api, node_name);
	TEXT_FORMAT(selector, "metadata.name=%s", api->node_name);
	r = api_watch_new(api, &target, on_node, api, &api->node_watch);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(api);
	return 0;
}

void api_free(struct api **pointer)
{
	struct api *api = TAKE_PTR(*pointer);

	if (!api)
		return;
	calls_abandon(api);
	api_watch_free(&api->node_watch);
	session_close(api);
	labels_clear(&api->refusals);
	labels_clear(&api->node.labels);
	free(api->path);
	free(api);
}

void api_configure(struct api *api, const struct config *config)
{
	const unsigned server_number = api->server_number;

	if (!text_equal(api->path ?: "", config->api_credentials ?: "")) {
		session_close(api);
		set_node(api, (struct api_node){ .state = API_NODE_UNKNOWN });
		if (text_replace(&api->path, config->api_credentials) < 0) {
			pointer_free(&api->path);
			log_error("sources.api stays off: out of memory");
		}
		api->in_pod = text_equal(api->path ?: "", API_SERVICE_ACCOUNT_DIR);
	}
	TEXT_COPY(api->namespace, config->api_namespace ?: "");
	labels_clear(&api->refusals);
	session_refresh(api, true);
	watches_wake(api, server_number != api->server_number);
	session_changed(api);
}

bool api_is_on(const struct api *api)
{
	return api->path;
}

bool api_is_connected(const struct api *api)
{
	return api_watch_is_current(api->node_watch);
}

const char *api_namespace(const struct api *api)
{
	if (!api->path || api->namespace[0])
		return api->namespace;
	return api->credentials.namespace[0] ? api->credentials.namespace : DEFAULT_NAMESPACE;
}

const char *api_node_name(const struct api *api)
{
	return api->node_name;
}

const struct api_node *api_node(const struct api *api)
{
	return &api->node;
}

static const char *separator(const struct buffer *text)
{
	return text->length > 0 ? "; " : "";
}

void api_describe_problems(const struct api *api, struct buffer *text)
{
	const char *outage = api->https ? api_watch_problem(api->node_watch) : "";

	buffer_add_text(text, api->problem.message);
	for (size_t i = 0; i < api->refusals.count; i++) {
		const struct label *refusal = &api->refusals.items[i];

		buffer_printf(text, "%scannot %s: %s", separator(text), refusal->key,
			      refusal->value);
	}
	if (!strstr(buffer_text(text), outage))
		buffer_printf(text, "%s%s", separator(text), outage);
	if (api->node.state == API_NODE_ABSENT)
		buffer_printf(text, "%sthe cluster has no Node %s", separator(text),
			      api->node_name);
}
