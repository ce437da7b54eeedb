/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/api/api_source.h"

#include "api/api.h"
#include "api/client.h"
#include "base/buffer.h"
#include "base/error.h"
#include "config/config.h"
#include "core/core.h"

struct reporter {
	const struct source_context *context;
	struct api_listener *listener;
};

static void report(void *userdata)
{
	const struct source_context *context = ((const struct reporter *)userdata)->context;
	CLEANUP(buffer_clear) struct buffer problems = { 0 };

	api_describe_problems(context->api, &problems);
	core_set_connected(context->core, &api_source, api_is_connected(context->api));
	core_set_source_problem(context->core, &api_source, buffer_text(&problems));
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	CLEANUP(pointer_free) struct reporter *reporter = calloc(1, sizeof(*reporter));

	(void)config;
	if (!reporter || api_listen(context->api, report, reporter, &reporter->listener) < 0)
		return error_no_memory(error);
	reporter->context = context;
	report(reporter);
	*ret = TAKE_PTR(reporter);
	return 0;
}

static void stop(void *source)
{
	struct reporter *reporter = source;

	api_listener_free(&reporter->listener);
	free(reporter);
}

static const char *credentials_of(const struct config *config)
{
	return config->api_credentials;
}

const struct source_type api_source = {
	.name = "api",
	.path = credentials_of,
	.start = start,
	.stop = stop,
};
