/* SPDX-License-Identifier: Apache-2.0 */
/* The choice of a shape on releases that the API's tests do not have. The client is played. */
#include "base/json.h"
#include "base/text.h"
#include "sources/dra/shape.h"
#include "unit.h"

#define KEPT "{\"spec\": {\"devices\": [{\"allowMultipleAllocations\": true}]}}"

struct api_call {
	struct api_request request;
};

static struct api_call only_call;

int api_send(struct api *api, const struct api_request *request, struct api_call **ret)
{
	(void)api;
	only_call.request = *request;
	*ret = &only_call;
	return 0;
}

void api_call_free(struct api_call **call)
{
	*call = NULL;
}

bool api_is_connected(const struct api *api)
{
	return !api;
}

const char *api_node_name(const struct api *api)
{
	(void)api;
	return "worker";
}

uint64_t api_backoff_usec(unsigned failures)
{
	(void)failures;
	return 0;
}

static void ignore(void *userdata)
{
	(void)userdata;
}

/* With NULL, the request fails. */
static void answer(struct shape *shape, const char *plural, const char *text)
{
	CLEANUP(json_free) struct json *body = NULL;

	assert_non_null(shape->call);
	assert_string_equal(only_call.request.target.resource->plural, plural);
	assert_true(only_call.request.verb == API_GET || only_call.request.dry_run);
	assert_true(!text || json_parse(text, strlen(text), &body, NULL) == 0);
	only_call.request.callback(shape, &(struct api_reply){ text ? 0 : -EIO, .body = body,
							       .message = "no answer" });
}

static void tell_releases(struct shape *shape, const char *kubelet)
{
	char node[128];

	shape->due_usec = 0;
	shape_advance(shape, DRA_SHAPE_AUTO);
	answer(shape, "version", "{\"gitVersion\": \"v1.35.1\"}");
	TEXT_FORMAT(node, "{\"status\": {\"nodeInfo\": {\"kubeletVersion\": \"%s\"}}}", kubelet);
	answer(shape, "nodes", node);
}

static void test_auto_shares_once_the_whole_upgrade_is_done(void **state)
{
	struct shape shape = { .changed = ignore };

	(void)state;
	tell_releases(&shape, "v1.34.9");
	assert_int_equal(shape.chosen, DRA_SHAPE_PER_VF);
	assert_contains(shape.reason.message, "the kubelet is v1.34.9");
	shape_advance(&shape, DRA_SHAPE_AUTO);
	assert_null(shape.call);

	tell_releases(&shape, "v1.35.1");
	answer(&shape, "resourceslices", "{\"spec\": {\"devices\": [{}]}}");
	assert_int_equal(shape.chosen, DRA_SHAPE_PER_VF);

	tell_releases(&shape, "v1.35.1");
	answer(&shape, "resourceslices", KEPT);
	assert_int_equal(shape.chosen, DRA_SHAPE_SHARED);
}

static void test_a_failure_changes_no_choice(void **state)
{
	struct shape shape = { .changed = ignore };

	(void)state;
	shape_advance(&shape, DRA_SHAPE_AUTO);
	answer(&shape, "version", NULL);
	assert_int_equal(shape.chosen, DRA_SHAPE_AUTO);
	tell_releases(&shape, "v1.36.0");
	answer(&shape, "resourceslices", KEPT);
	tell_releases(&shape, "v1.36.0");
	answer(&shape, "resourceslices", NULL);
	assert_int_equal(shape.chosen, DRA_SHAPE_SHARED);
	assert_string_equal(shape.problem.message, "no answer");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_auto_shares_once_the_whole_upgrade_is_done),
		cmocka_unit_test(test_a_failure_changes_no_choice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
