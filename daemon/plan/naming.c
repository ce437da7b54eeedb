/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"

static const struct iface_request *first_named(const struct plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->count; i++)
		if (text_equal(plan->ifaces[i].settings.name, name))
			return &plan->ifaces[i];
	return NULL;
}

static bool is_taken(const struct strv *taken, const char *name)
{
	return taken && strv_contains(taken, name);
}

static int check_written_name(const struct plan *plan, const struct iface_request *iface,
			      const struct strv *taken, struct error *error)
{
	const char *name = iface->settings.name;
	const struct iface_request *first = first_named(plan, name);

	if (is_taken(taken, name))
		return error_set(
			error, -EEXIST,
			"policy \"%s\" asks for the interface name %s, which the workload already has",
			iface->policy->name, name);
	if (first == iface)
		return 0;
	if (first->policy == iface->policy)
		return error_set(error, -EEXIST,
				 "policy \"%s\" asks for the interface name %s twice",
				 iface->policy->name, name);
	return error_set(error, -EEXIST,
			 "policies \"%s\" and \"%s\" both ask for the interface name %s",
			 first->policy->name, iface->policy->name, name);
}

int plan_name(struct plan *plan, const struct strv *taken, struct error *error)
{
	unsigned int number = 0;

	for (size_t i = 0; i < plan->count; i++) {
		const struct iface_request *iface = &plan->ifaces[i];
		const int r =
			iface->settings.name[0] ? check_written_name(plan, iface, taken, error) : 0;

		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < plan->count; i++) {
		struct settings *settings = &plan->ifaces[i].settings;
		char name[LINK_NAME_SIZE];

		if (settings->name[0])
			continue;
		do
			TEXT_FORMAT(name, "net%u", ++number);
		while (is_taken(taken, name) || first_named(plan, name));
		TEXT_COPY(settings->name, name);
	}
	return 0;
}
