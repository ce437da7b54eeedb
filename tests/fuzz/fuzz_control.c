/* SPDX-License-Identifier: Apache-2.0 */
#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "sources/control_request.h"

/* The input is a request line. One that is refused has a reason, and one that is accepted has all
 * that its command will use. */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_filled(const char *text)
{
	return text && text[0];
}

static bool is_name(const char *text)
{
	return is_filled(text) && !strchr(text, '/');
}

static bool is_complete(const struct control_request *request)
{
	switch (request->command) {
	case CONTROL_ATTACH:
		return is_name(request->name) && request->netns && request->netns[0] == '/' &&
		       strlen(request->netns) < PATH_MAX;
	case CONTROL_DETACH:
		return request->all != is_filled(request->name);
	case CONTROL_CORDON:
	case CONTROL_UNCORDON:
		return is_filled(request->target);
	case CONTROL_HOOK:
		return is_filled(request->engine) && is_filled(request->container_id) &&
		       (request->poststop || request->pid > 0);
	default:
		return request->command < CONTROL_COMMAND_COUNT;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(control_request_clear) struct control_request request = { 0 };
	struct error error = { "" };

	if (control_request_parse((const char *)data, size, &request, &error) < 0) {
		if (!error.message[0])
			abort();
		return 0;
	}
	if (!is_name(request.namespace) || !is_complete(&request) ||
	    request.labels.count > LABELS_MAX || request.annotations.count > LABELS_MAX)
		abort();
	return 0;
}
