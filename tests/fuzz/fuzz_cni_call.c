/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "cni/cni_call.h"
#include "sources/cni/cni_answer.h"
#include "sources/cni/cni_request.h"
#include "store/lease.h"

#include "fuzz.h"
#include "vfplug.h"

/* A line each for CNI_COMMAND and CNI_ARGS, and then the plugin's stdin. It goes through the plugin
 * to the daemon's plan. The second line is also tried as a pod's networks annotation. */

static void check_plan(const struct subject *subject, bool allowed)
{
	struct interface interface = {
		.pool = "fast",
		.count = 1,
		.settings.ipam = "{\"ranges\":[[{\"subnet\":\"192.0.2.0/24\"}]]}",
		.request = { .allow_mac = allowed,
			     .allow_addresses = allowed,
			     .allow_guid = allowed,
			     .allow_default_route = allowed },
	};
	struct policy policy = { .name = "p",
				 .namespaces = { (char *[]){ "ml" }, 1 },
				 .networks = { (char *[]){ "a", "*/b" }, 2 },
				 .cni = true,
				 .interfaces = &interface,
				 .interface_count = 1 };
	const struct config config = { .policies = &policy, .policy_count = 1 };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct error error = { "" };

	if (plan_match(&config, subject, NULL, &plan, &error) < 0 && !error.message[0])
		abort();
	for (size_t i = 0; i < plan.count; i++) {
		const struct settings *got = &plan.ifaces[i].settings;

		if (!text_equal(subject->namespace, "ml") ||
		    (got->name[0] && !link_name_is_valid(got->name)) ||
		    (!allowed &&
		     (got->mac.length || got->guid || !got->ipam || got->addressing.route_count)))
			abort();
	}
}

static void check_plans(const struct subject *subject)
{
	check_plan(subject, false);
	check_plan(subject, true);
}

static void serve(const struct buffer *line)
{
	CLEANUP(json_free) struct json *message = NULL;
	CLEANUP(json_free) struct json *result = json_new_object();
	CLEANUP(cni_request_clear) struct cni_request request = { 0 };
	struct error error;

	if (memchr(line->data, '\n', line->length - 1))
		abort();
	if (json_parse(line->data, line->length, &message, &error) < 0 ||
	    cni_request_parse(message, &request, &error) < 0)
		return;
	if (request.verb == CNI_GC && cni_request_omits(&request, "id", "/net1"))
		abort();
	if (request.verb == CNI_GC)
		cni_request_omits(&request, "id", "net/net1");
	if (request.verb != CNI_ADD)
		return;
	check_plans(&(struct subject){ .namespace = request.namespace,
				       .annotations = &request.annotations,
				       .named = &request.named });
	cni_answer_begin(&request, result);
	cni_answer_add(&request, &(struct lease){ .settings.name = "net1" }, NULL, result);
	if (json_length(json_get(result, "interfaces")) !=
	    json_length(json_get(request.previous, "interfaces")) + 1)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *text = strndup(size ? (const char *)data : "", size);
	CLEANUP(buffer_clear) struct buffer line = { 0 };
	char *rest = text;
	const char *command = strsep(&rest, "\n");
	char *args = strsep(&rest, "\n");
	struct cni_call call = { .variables = { command, "id", "/run/netns/a", "net1", args } };
	struct error error;

	if (!rest)
		return 0;
	check_plans(&(struct subject){
		.namespace = "ml",
		.annotations = &(struct labels){
			&(struct label){ VFPLUG_NETWORKS_ANNOTATION, args }, 1 } });
	if (cni_call_parse(&call, rest, strlen(rest), &error) == 0 &&
	    cni_call_format(&call, &line, &error) == 0)
		serve(&line);
	return 0;
}
