/* SPDX-License-Identifier: Apache-2.0 */
#include <string.h>

#include "base/error.h"
#include "plan/plan.h"

#include "fuzz.h"

/* The first byte says what the policy allows, and the rest is the pod's annotation. */

#define MIN_MBPS 1000
#define MAX_MBPS 5000

static bool is_within_policy(const struct settings *got, const struct interface *interface)
{
	const struct vf_settings *limits = &interface->settings.vf;
	const struct pod_request *rules = &interface->request;
	const uint32_t min = got->vf.value[VF_MIN_TX_RATE];
	const uint32_t max = got->vf.value[VF_MAX_TX_RATE];

	return (rules->allow_mac || got->mac.length == 0) &&
	       (rules->allow_addresses || got->ipam) &&
	       (got->ipam != NULL) == (got->addressing.address_count == 0) &&
	       (rules->allow_min_tx_rate || min == limits->value[VF_MIN_TX_RATE]) &&
	       (rules->allow_max_tx_rate || max == limits->value[VF_MAX_TX_RATE]) &&
	       (!limits->present[VF_MIN_TX_RATE] || min <= MIN_MBPS) &&
	       (!limits->present[VF_MAX_TX_RATE] || (max > 0 && max <= MAX_MBPS)) &&
	       (max == 0 || min <= max);
}

static void check(struct interface *interface, const struct labels *annotations)
{
	struct policy policy = { .name = "p",
				 .namespaces = { (char *[]){ "*" }, 1 },
				 .interfaces = interface,
				 .interface_count = 1 };
	const struct config config = { .policies = &policy, .policy_count = 1 };
	const struct subject subject = { .namespace = "ml", .annotations = annotations };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct error error;

	if (plan_match(&config, &subject, NULL, &plan, &error) < 0 &&
	    !strstr(error.message, "annotation ask"))
		abort();
	if (plan.count > interface->request.max_count)
		abort();
	for (size_t i = 0; i < plan.count; i++)
		if (!is_within_policy(&plan.ifaces[i].settings, interface))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct interface interface = { .pool = "fast", .count = 1, .settings.ipam = "{}" };
	CLEANUP(pointer_free) char *text = size ? strndup((const char *)data + 1, size - 1) : NULL;
	struct vf_settings *vf = &interface.settings.vf;

	if (!text)
		return 0;
	interface.request = (struct pod_request){ "ask",       data[0] & 1, data[0] & 2,
						  data[0] & 4, data[0] & 8, .max_count = 4 };
	vf->present[VF_MIN_TX_RATE] = data[0] & 16;
	vf->value[VF_MIN_TX_RATE] = data[0] & 16 ? MIN_MBPS : 0;
	vf->present[VF_MAX_TX_RATE] = data[0] & 32;
	vf->value[VF_MAX_TX_RATE] = data[0] & 32 ? MAX_MBPS : 0;
	check(&interface, &(struct labels){ &(struct label){ "ask", text }, 1 });
	return 0;
}
