/* SPDX-License-Identifier: Apache-2.0 */
/* The API client by itself, for test_client.py: probe CONFIG NODE. It reads a JSON order from each
 * line, and prints a line for each reply and change. */
#include <signal.h>

#include "api/api.h"
#include "api/client.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/config.h"

static struct loop *loop;
static struct api *api;
static struct api_watch *watch;
static struct buffer input;
static char last_name[64]; /* at which the watch is freed from within its callback */

static void print(struct json *line)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	if (json_format(line, false, &text) < 0 || puts(text.data) < 0 || fflush(stdout) != 0)
		abort();
	json_free(&line);
}

static void on_reply(void *userdata, const struct api_reply *reply)
{
	struct json *line = json_new_object();

	(void)userdata;
	json_add_text(line, "result", reply->result ? strerrorname_np(-reply->result) : "OK");
	json_add_text(line, "message", reply->message);
	json_add_shared(line, "body", reply->body);
	print(line);
}

static void on_change(void *userdata, enum api_change change, const struct json *object)
{
	static const char *const names[] = { "begin", "put", "end", "deleted" };
	const char *name = json_get_text(json_get(object, "metadata"), "name");
	const char *state = api_watch_is_current(watch) ? "current" : "stale";
	struct json *line = json_new_object();

	(void)userdata;
	json_add_text(line, "change", change == API_CURRENT_CHANGED ? state : names[change]);
	json_add_text(line, "name", name);
	json_add_text(line, "problem", api_watch_problem(watch));
	print(line);
	if (name && text_equal(name, last_name))
		api_watch_free(&watch);
}

static void obey(const struct json *order)
{
	static const char *const verbs[] = { "get",   "list",  "create", "update",
					     "patch", "apply", "delete" };
	static const struct api_resource *const resources[] = { &api_nodes, &api_pods,
								&api_leases };
	struct api_request request = {
		.target = { .namespace = json_get_text(order, "namespace"),
			    .name = json_get_text(order, "name"),
			    .subresource = json_get_text(order, "subresource"),
			    .label_selector = json_get_text(order, "labels"),
			    .metadata_only = json_is_true(json_get(order, "metadata_only")) },
		.body = json_get(order, "body"),
		.callback = on_reply,
	};
	const char *verb = json_get_text(order, "verb");
	uint32_t timeout_msec = 0;
	int r;

	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		if (text_equal(resources[i]->plural, json_get_text(order, "resource")))
			request.target.resource = resources[i];
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (text_equal(verbs[i], verb))
			request.verb = (enum api_verb)i;
	json_get_u32(order, "timeout_msec", &timeout_msec);
	request.timeout_usec = timeout_msec * USEC_PER_MSEC;
	JSON_GET_CHARS(order, "last", last_name);
	r = text_equal(verb, "watch") ? api_watch_new(api, &request.target, on_change, NULL, &watch)
				      : api_send(api, &request, NULL);
	if (r < 0)
		on_reply(NULL, &(struct api_reply){ .result = r, .message = "not sent" });
}

static void on_input(void *userdata, uint32_t events)
{
	const char *end;

	(void)userdata, (void)events;
	if (buffer_read(&input, STDIN_FILENO, SIZE_MAX / 2) <= 0)
		loop_exit(loop);
	while ((end = strchr(buffer_text(&input), '\n'))) {
		CLEANUP(json_free) struct json *order = NULL;
		const size_t length = (size_t)(end - input.data);

		if (json_parse(input.data, length, &order, NULL) < 0)
			abort();
		obey(order);
		buffer_consume(&input, length + 1);
	}
}

int main(int argc, char **argv)
{
	CLEANUP(config_free) struct config *config = NULL;
	struct watch *reader = NULL;
	int r;

	signal(SIGPIPE, SIG_IGN);
	if (argc != 3 || config_load(argv[1], argv[2], &config, NULL) < 0 || loop_new(&loop) < 0 ||
	    api_new(loop, argv[2], &api) < 0 ||
	    watch_new_fd(loop, STDIN_FILENO, EPOLLIN, on_input, NULL, &reader) < 0)
		return EXIT_FAILURE;
	api_configure(api, config);
	r = loop_run(loop);
	api_watch_free(&watch);
	api_free(&api);
	watch_free(&reader);
	loop_free(&loop);
	buffer_clear(&input);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
