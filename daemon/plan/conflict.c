/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/conflict.h"

#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"

struct conflict {
	const char *kind;
	struct net_text value;
};

static bool find_address_conflict(const struct settings *a, const struct settings *b,
				  bool with_link_local, struct conflict *ret)
{
	for (size_t i = 0; i < a->addressing.address_count; i++) {
		const struct ip *ip = &a->addressing.addresses[i].prefix.ip;

		for (size_t j = 0; j < b->addressing.address_count; j++)
			if (ip_equal(ip, &b->addressing.addresses[j].prefix.ip) &&
			    (with_link_local || !ip_is_link_local(ip))) {
				*ret = (struct conflict){ "address", ip_text(ip) };
				return true;
			}
	}
	return false;
}

static bool find_conflict(const struct settings *a, const struct settings *b, struct conflict *ret)
{
	if (a->mac.length && hwaddr_equal(&a->mac, &b->mac)) {
		*ret = (struct conflict){ "MAC", hwaddr_text(&a->mac) };
		return true;
	}
	if (a->guid && a->guid == b->guid) {
		*ret = (struct conflict){ "GUID", guid_text(a->guid) };
		return true;
	}
	return find_address_conflict(a, b, true, ret);
}

bool plan_settings_conflict(const struct settings *a, const struct settings *b)
{
	struct conflict conflict;

	return find_conflict(a, b, &conflict);
}

bool plan_same_network(const struct settings *a, const struct settings *b)
{
	return a->network && b->network && text_equal(a->network, b->network);
}

/* Links from two pools may share a MAC, as the legs of a bond do. */
static int check_earlier_ifaces(const struct plan *plan, const struct iface_request *iface,
				struct error *error)
{
	const char *pool = iface->interface->pool;
	struct conflict conflict;

	for (const struct iface_request *other = plan->ifaces; other < iface; other++) {
		const bool same_network = plan_same_network(&iface->settings, &other->settings);

		if (text_equal(other->interface->pool, pool) &&
		    find_conflict(&iface->settings, &other->settings, &conflict))
			return error_set(
				error, -EADDRINUSE,
				"%s %s is asked for twice in pool \"%s\"; each interface needs its own",
				conflict.kind, conflict.value.text, pool);
		if (find_address_conflict(&iface->settings, &other->settings, same_network,
					  &conflict))
			return error_set(
				error, -EADDRINUSE,
				"address %s is asked for twice; each interface needs its own",
				conflict.value.text);
	}
	return 0;
}

static int check_holders(const struct iface_request *iface, const struct candidate *candidates,
			 size_t count, struct error *error)
{
	const char *pool = iface->interface->pool;
	struct conflict conflict;

	if (!iface->settings.mac.length && !iface->settings.guid &&
	    !iface->settings.addressing.address_count)
		return 0;
	for (size_t i = 0; i < count; i++) {
		const struct candidate *other = &candidates[i];
		const bool same_pool = other->pool && text_equal(other->pool, pool);

		if (other->availability == CANDIDATE_TAKEN && other->held &&
		    (same_pool || plan_same_network(&iface->settings, other->held)) &&
		    find_conflict(&iface->settings, other->held, &conflict))
			return error_set(error, -EADDRINUSE,
					 "%s %s is already held %s \"%s\" by %s, on %s",
					 conflict.kind, conflict.value.text,
					 same_pool ? "in pool" : "on network",
					 same_pool ? pool : iface->settings.network,
					 other->holder ? other->holder : "another workload",
					 other->hardware->id);
	}
	return 0;
}

int conflict_check(const struct plan *plan, const struct candidate *candidates, size_t count,
		   struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->count; i++) {
		r = check_earlier_ifaces(plan, &plan->ifaces[i], error);
		if (r == 0)
			r = check_holders(&plan->ifaces[i], candidates, count, error);
	}
	return r;
}
