/* SPDX-License-Identifier: Apache-2.0 */
#include "plan/clash.h"

#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"

struct clash {
	const char *kind;
	struct net_text value;
};

static bool find_address_clash(const struct settings *a, const struct settings *b,
			       bool with_link_local, struct clash *ret)
{
	for (size_t i = 0; i < a->addressing.address_count; i++) {
		const struct ip *ip = &a->addressing.addresses[i].prefix.ip;

		for (size_t j = 0; j < b->addressing.address_count; j++)
			if (ip_equal(ip, &b->addressing.addresses[j].prefix.ip) &&
			    (with_link_local || !ip_is_link_local(ip))) {
				*ret = (struct clash){ "address", ip_text(ip) };
				return true;
			}
	}
	return false;
}

static bool find_clash(const struct settings *a, const struct settings *b, struct clash *ret)
{
	if (a->mac.length && hwaddr_equal(&a->mac, &b->mac)) {
		*ret = (struct clash){ "MAC", hwaddr_text(&a->mac) };
		return true;
	}
	if (a->guid && a->guid == b->guid) {
		*ret = (struct clash){ "GUID", guid_text(a->guid) };
		return true;
	}
	return find_address_clash(a, b, true, ret);
}

bool plan_settings_clash(const struct settings *a, const struct settings *b)
{
	struct clash clash;

	return find_clash(a, b, &clash);
}

bool plan_same_network(const struct settings *a, const struct settings *b)
{
	return a->network && b->network && text_equal(a->network, b->network);
}

/* Links from two pools may share a MAC, as the legs of a bond do. */
static int check_earlier_wants(const struct plan *plan, const struct want *want,
			       struct error *error)
{
	const char *pool = want->interface->pool;
	struct clash clash;

	for (const struct want *other = plan->wants; other < want; other++) {
		const bool same_network = plan_same_network(&want->settings, &other->settings);

		if (text_equal(other->interface->pool, pool) &&
		    find_clash(&want->settings, &other->settings, &clash))
			return error_set(
				error, -EADDRINUSE,
				"%s %s is asked for twice in pool \"%s\"; each interface needs its own",
				clash.kind, clash.value.text, pool);
		if (find_address_clash(&want->settings, &other->settings, same_network, &clash))
			return error_set(
				error, -EADDRINUSE,
				"address %s is asked for twice; each interface needs its own",
				clash.value.text);
	}
	return 0;
}

static int check_holders(const struct want *want, const struct candidate *candidates, size_t count,
			 struct error *error)
{
	const char *pool = want->interface->pool;
	struct clash clash;

	if (!want->settings.mac.length && !want->settings.guid &&
	    !want->settings.addressing.address_count)
		return 0;
	for (size_t i = 0; i < count; i++) {
		const struct candidate *other = &candidates[i];
		const bool same_pool = other->pool && text_equal(other->pool, pool);

		if (other->availability == CANDIDATE_TAKEN && other->held &&
		    (same_pool || plan_same_network(&want->settings, other->held)) &&
		    find_clash(&want->settings, other->held, &clash))
			return error_set(error, -EADDRINUSE,
					 "%s %s is already held %s \"%s\" by %s, on %s", clash.kind,
					 clash.value.text, same_pool ? "in pool" : "on network",
					 same_pool ? pool : want->settings.network,
					 other->holder ? other->holder : "another workload",
					 other->hardware->id);
	}
	return 0;
}

int clash_check(const struct plan *plan, const struct candidate *candidates, size_t count,
		struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->count; i++) {
		r = check_earlier_wants(plan, &plan->wants[i], error);
		if (r == 0)
			r = check_holders(&plan->wants[i], candidates, count, error);
	}
	return r;
}
