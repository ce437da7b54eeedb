/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"

static const struct iface_request *first_named(const struct plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->count; i++)
		if (text_equal(plan->ifaces[i].settings.name, name) ||
		    text_equal(plan->ifaces[i].settings.bond.name, name))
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

/* The bond gets the interface's name, and its legs that with a letter. */
static int name_legs(struct plan *plan, struct iface_request *first, const struct strv *taken,
		     struct error *error)
{
	char bond[LINK_NAME_SIZE], name[LINK_NAME_SIZE];

	TEXT_COPY(bond, first->settings.name);
	for (int i = 0; i < 2; i++) {
		TEXT_FORMAT(name, "%.*s%c", LINK_NAME_SIZE - 2, bond, 'a' + i);
		if (is_taken(taken, name) || first_named(plan, name) || text_equal(name, bond))
			return error_set(
				error, -EEXIST,
				"policy \"%s\" needs the name %s for a leg of the bond %s, and it is taken",
				first->policy->name, name, bond);
		TEXT_COPY(first[i].settings.name, name);
		TEXT_COPY(first[i].settings.bond.name, bond);
	}
	return 0;
}

static int name_bonds(struct plan *plan, const struct strv *taken, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i + 1 < plan->count; i++)
		if (plan->ifaces[i].settings.bond.leg == BOND_FIRST_LEG)
			r = name_legs(plan, &plan->ifaces[i], taken, error);
	return r;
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

		if (settings->name[0] || settings->bond.leg == BOND_SECOND_LEG)
			continue;
		do
			TEXT_FORMAT(name, "net%u", ++number);
		while (is_taken(taken, name) || first_named(plan, name));
		TEXT_COPY(settings->name, name);
	}
	return name_bonds(plan, taken, error);
}
