/* SPDX-License-Identifier: Apache-2.0 */
#include "api/session.h"

#include <sys/random.h>

#include "api/wire.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "config/scalar.h"

#define CREDENTIALS_MAX_AGE_USEC (60 * USEC_PER_SEC)
#define BACKOFF_MAX_USEC (30 * USEC_PER_SEC)

struct api_listener {
	struct watch *timer;
	LIST_ENTRY(api_listener) link;
};

int api_listen(struct api *api, void (*callback)(void *userdata), void *userdata,
	       struct api_listener **ret)
{
	CLEANUP(pointer_free) struct api_listener *listener = calloc(1, sizeof(*listener));

	if (!listener || watch_new_timer(api->loop, callback, userdata, &listener->timer) < 0)
		return -ENOMEM;
	LIST_INSERT_HEAD(&api->listeners, listener, link);
	*ret = TAKE_PTR(listener);
	return 0;
}

void api_listener_free(struct api_listener **listener)
{
	if (!*listener)
		return;
	LIST_REMOVE(*listener, link);
	watch_free(&(*listener)->timer);
	pointer_free(listener);
}

void session_changed(struct api *api)
{
	struct api_listener *listener;

	LIST_FOREACH(listener, &api->listeners, link)
		watch_arm(listener->timer, 0);
}

uint64_t session_random(uint64_t limit)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = clock_now_usec();
	return number % limit;
}

uint64_t api_backoff_usec(unsigned failures)
{
	const uint64_t most_usec =
		failures > 5 ? BACKOFF_MAX_USEC : USEC_PER_SEC << (failures ? failures - 1 : 0);

	return most_usec - session_random(most_usec / 2);
}

void session_close(struct api *api)
{
	https_free(&api->https);
	api_credentials_clear(&api->credentials);
	api->problem.message[0] = '\0';
	api->read_due_usec = 0;
	api->server_number++;
}

static int read_credentials(struct api *api, struct error *error)
{
	CLEANUP(api_credentials_clear) struct api_credentials fresh = { 0 };
	struct https *https = NULL;
	int r;

	if (!scalar_is_domain(api->node_name))
		return error_set(error, -EINVAL,
				 "'%s' cannot be the name of a Node; see --node-name",
				 api->node_name);
	r = (api->in_pod ? api_credentials_from_pod
			 : api_credentials_from_kubeconfig)(&fresh, api->path, error);
	if (r == 0 && !(api->https && api_credentials_share_connections(&api->credentials, &fresh)))
		r = https_new(api->loop, &fresh, &https, error);
	if (r < 0)
		return r;
	if (https) {
		https_free(&api->https);
		api->https = https;
		api->server_number += !text_equal(api->credentials.server, fresh.server);
	}
	if (!text_equal(api->credentials.namespace, fresh.namespace))
		session_changed(api);
	api_credentials_clear(&api->credentials);
	api->credentials = TAKE_STRUCT(fresh);
	return 0;
}

/* After a failure the old ones stay in use: a file may be in the middle of being written. */
void session_refresh(struct api *api, bool now)
{
	struct error error = { "" };
	int r;

	if (!api->path || (!now && clock_now_usec() < api->read_due_usec))
		return;
	r = read_credentials(api, &error);
	api->read_due_usec = r < 0 ? 0 : clock_now_usec() + CREDENTIALS_MAX_AGE_USEC;
	if (text_equal(error.message, api->problem.message))
		return;
	if (r < 0)
		log_error("sources.api: %s", error.message);
	api->problem = error;
	session_changed(api);
}

int session_start(struct api *api, struct https_request request, struct transfer **ret,
		  struct error *error)
{
	CLEANUP(buffer_clear) struct buffer url = { 0 };

	if (!api->https)
		return error_set(error, -ENOTCONN, "%s",
				 api->path ? api->problem.message : "sources.api is off");
	buffer_printf(&url, "%s%s", api->credentials.server, request.url);
	request.url = url.data;
	request.token = buffer_text(&api->credentials.parts[CREDENTIAL_TOKEN]);
	if (url.failed || transfer_new(api->https, &request, ret) < 0)
		return error_no_memory(error);
	return 0;
}

void session_forget_refusal(struct api *api, const char *action)
{
	if (!labels_get(&api->refusals, action))
		return;
	labels_remove(&api->refusals, action);
	session_changed(api);
}

static void note_refusal(struct api *api, const char *action, const char *message)
{
	if (!labels_get(&api->refusals, action))
		log_error("the API server does not let vfplugd %s: %s", action, message);
	labels_set(&api->refusals, action, message);
	session_changed(api);
}

int session_judge(struct api *api, const char *action, const struct https_answer *answer,
		  struct json **ret, struct error *error)
{
	const bool succeeded = answer->status >= 200 && answer->status <= 299;
	CLEANUP(json_free) struct json *body = NULL;
	int r;

	if (answer->result < 0)
		return error_set(error, answer->times_sent ? -EIO : -ENOTCONN, "%s", answer->cause);
	if (succeeded)
		session_forget_refusal(api, action);
	if (succeeded && !ret)
		return 0;
	json_parse(buffer_text(&answer->body), answer->body.length, &body, NULL);
	r = wire_result(answer->status, body, error);
	if (answer->status == 401)
		api->read_due_usec = 0;
	if (answer->status == 403 && !wire_namespace_is_ending(body))
		note_refusal(api, action, error->message);
	if (ret)
		*ret = TAKE_PTR(body);
	return r;
}
