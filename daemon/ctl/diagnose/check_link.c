/* SPDX-License-Identifier: Apache-2.0 */
/* An interface's link, PF, addresses and routes, as the kernel has them now. */
#include <inttypes.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/net.h"
#include "base/text.h"
#include "ctl/diagnose/checks.h"
#include "ctl/render.h"

#define REMAKE "undo that in the workload, or make the workload anew"

/* The bond that another of its legs keeps working, or NULL. */
static const char *surviving_bond(const struct diagnosis *diagnosis)
{
	const struct point *own =
		series_next(&diagnosis->now, NULL, "bond_active", diagnosis->device);

	SERIES_EACH(leg, &diagnosis->now, "bond_active", NULL) {
		if (own && leg != own && leg->value && point_same_pod(leg, own) &&
		    text_equal(leg->detail, own->detail))
			return own->detail;
	}
	return NULL;
}

static bool shows_no_carrier(const struct json *link)
{
	const struct json *carrier = json_get(link, "carrier");

	return carrier && !json_is_true(carrier);
}

/* The daemon also counts a leg or a share that keeps its carrier while the link below has none. */
static bool lacks_carrier(const struct diagnosis *diagnosis)
{
	return shows_no_carrier(diagnosis->live) ||
	       json_is_true(json_get(diagnosis->interface, "no_carrier"));
}

/* A bond's first leg also shows as down if the bond is. */
static void report_down(struct diagnosis *diagnosis)
{
	const char *bond = json_get_text(json_get(diagnosis->interface, "bond"), "name");
	const char *name = diagnosis_text(diagnosis->live, "name");

	diagnosis_find(diagnosis, GRAVITY_ERROR, "link", "the workload has set it%s down",
		       bond ? " or its bond" : "");
	if (bond)
		diagnosis_advise(diagnosis,
				 "run 'ip link set %s up' and 'ip link set %s up' in the workload",
				 name, bond);
	else
		diagnosis_advise(diagnosis, "run 'ip link set %s up' in the workload", name);
}

static void check_carrier(struct diagnosis *diagnosis)
{
	const struct json *up = json_get(diagnosis->live, "up");
	const struct json *pf = json_get(diagnosis->live, "pf");
	const char *bond = surviving_bond(diagnosis);
	const bool lacks = lacks_carrier(diagnosis);

	if (up && !json_is_true(up)) {
		report_down(diagnosis);
		return;
	}
	if (!lacks && !shows_no_carrier(pf))
		return;
	if (!lacks)
		diagnosis_find(diagnosis, GRAVITY_WARNING, "carrier",
			       "its PF has no carrier, so it reaches nothing beyond the card");
	else if (bond)
		diagnosis_find(diagnosis, GRAVITY_WARNING, "carrier",
			       "it has no carrier, so the bond %s has no spare", bond);
	else
		diagnosis_find(diagnosis, GRAVITY_ERROR, "carrier", "it has no carrier");
	if (text_equal(diagnosis_text(json_get(pf, "settings"), "linkState"), "disable"))
		diagnosis_advise(diagnosis, "change the policy's linkState: disable");
	else
		diagnosis_advise(diagnosis, "check the cable and the switch port of %s%s",
				 pf ? diagnosis_text(pf, "name") : diagnosis->device,
				 pf ? ", and that it is up on the host" : "");
}

static void check_drift(struct diagnosis *diagnosis)
{
	const struct json *pf = json_get(diagnosis->live, "pf");
	const char *refusal = json_get_text(diagnosis->interface, "drift");
	const uint64_t repairs = diagnosis_number(diagnosis->interface, "drift_repairs");
	CLEANUP(buffer_clear) struct buffer wrong = { 0 };

	for (struct json_member member = { 0 }; json_next(json_get(pf, "expected"), &member);) {
		buffer_printf(&wrong, "%s%s is ", wrong.length ? "; " : "", member.key);
		ctl_render_value(&wrong, json_get(json_get(pf, "settings"), member.key));
		buffer_add_text(&wrong, ", not ");
		ctl_render_value(&wrong, member.value);
	}
	if (refusal || wrong.length > 0) {
		diagnosis_find(diagnosis, GRAVITY_ERROR, "drift", "it was changed on its PF: %s",
			       refusal ?: buffer_text(&wrong));
		diagnosis_advise(diagnosis, "run 'vfplugctl repair', and stop what changes %s",
				 pf ? diagnosis_text(pf, "name") : "the PF");
	} else if (repairs > 0) {
		diagnosis_find(diagnosis, GRAVITY_WARNING, "drift",
			       "its settings on the PF were put back %" PRIu64 " time%s", repairs,
			       repairs == 1 ? "" : "s");
		diagnosis_advise(
			diagnosis,
			"look for a PF reset or another tool; the daemon's log has the times");
	}
}

static void check_mtu(struct diagnosis *diagnosis)
{
	const struct json *pf = json_get(diagnosis->live, "pf");
	const uint64_t mtu = diagnosis_number(diagnosis->live, "mtu");
	const uint64_t pf_mtu = diagnosis_number(pf, "mtu");

	if (!pf_mtu || mtu <= pf_mtu)
		return;
	diagnosis_find(diagnosis, GRAVITY_ERROR, "mtu",
		       "its MTU is %" PRIu64 " and that of its PF %s only %" PRIu64
		       ", so large packets can be lost",
		       mtu, diagnosis_text(pf, "name"), pf_mtu);
	diagnosis_advise(diagnosis,
			 "set pfMtu: %" PRIu64 " on the pool %s, or lower the policy's mtu", mtu,
			 diagnosis_text(diagnosis->interface, "pool"));
}

static void check_changes(struct diagnosis *diagnosis)
{
	const struct json *modified = json_get(diagnosis->live, "modified");

	for (size_t i = 0; i < json_length(modified); i++) {
		const char *key = json_text(json_at(modified, i)) ?: "";
		CLEANUP(buffer_clear) struct buffer text = { 0 };

		if (!text_equal(key, "name") && !text_equal(key, "mac") && !text_equal(key, "mtu"))
			continue;
		ctl_render_value(&text, json_get(diagnosis->interface, key));
		buffer_add_text(&text, " to ");
		ctl_render_value(&text, json_get(diagnosis->live, key));
		diagnosis_find(diagnosis, text_equal(key, "name") ? GRAVITY_NOTE : GRAVITY_WARNING,
			       "link", "its %s has changed from %s", key, buffer_text(&text));
		diagnosis_advise(diagnosis, "unless it is meant, " REMAKE);
	}
}

static bool check_missing(struct diagnosis *diagnosis, const char *key, const char *noun)
{
	const struct json *items = json_get(diagnosis->live, key);
	const char *first = NULL;
	char more[48] = "";
	size_t count = 0;

	for (size_t i = 0; i < json_length(items); i++)
		if (text_equal(diagnosis_text(json_at(items, i), "origin"), "missing") &&
		    count++ == 0)
			first = diagnosis_text(json_at(items, i), "value");
	if (!first)
		return false;
	if (count > 1)
		TEXT_FORMAT(more, " and %zu more", count - 1);
	diagnosis_find(diagnosis, GRAVITY_ERROR, key, "it has lost its %s %s%s", noun, first, more);
	diagnosis_advise(diagnosis, "'vfplugctl status %s' marks what is missing; " REMAKE,
			 diagnosis_text(diagnosis->workload, "name"));
	return true;
}

static bool has_own_table(const struct json *interface)
{
	const struct json *routes = json_get(json_get(interface, "live"), "routes");

	for (size_t i = 0; i < json_length(routes); i++)
		if (strstr(diagnosis_text(json_at(routes, i), "value"), " table "))
			return true;
	return json_get(interface, "vrf");
}

static bool address_at(const struct json *interface, size_t index, struct prefix *ret)
{
	const char *text = json_text(json_at(json_get(interface, "addresses"), index));

	return text && prefix_parse(text, ret) == 0;
}

static bool find_common_subnet(const struct json *a, const struct json *b, struct prefix *ret)
{
	struct prefix first, second;

	for (size_t i = 0; address_at(a, i, &first); i++)
		for (size_t k = 0; address_at(b, k, &second); k++)
			if (prefix_same_network(&first, &second)) {
				*ret = prefix_network(&first);
				return true;
			}
	return false;
}

static void check_subnet(struct diagnosis *diagnosis)
{
	const struct json *interfaces = json_get(diagnosis->workload, "interfaces"), *other;
	struct prefix subnet;

	if (!json_get(diagnosis->live, "routes") || has_own_table(diagnosis->interface))
		return;
	for (size_t i = 0; (other = json_at(interfaces, i)) != diagnosis->interface; i++) {
		if (!json_get(json_get(other, "live"), "routes") || has_own_table(other) ||
		    !find_common_subnet(diagnosis->interface, other, &subnet))
			continue;
		diagnosis_find(diagnosis, GRAVITY_WARNING, "routes",
			       "it shares %s with %s, so one of them sends for both",
			       prefix_text(&subnet).text, diagnosis_text(other, "name"));
		diagnosis_advise(diagnosis,
				 "set sourceRouting: true on both, or give each its own subnet");
		return;
	}
}

static void check_bond(struct diagnosis *diagnosis)
{
	const struct point *failures =
		series_next(&diagnosis->now, NULL, "bond_link_failures_total", diagnosis->device);

	if (!failures || !failures->value || lacks_carrier(diagnosis))
		return;
	diagnosis_find(diagnosis, GRAVITY_NOTE, "bond", "the bond %s has seen it fail %s",
		       failures->detail, diagnosis_tally(diagnosis, failures).text);
	diagnosis_advise(diagnosis, "if that goes on, check its cable and its switch port");
}

void diagnose_link(struct diagnosis *diagnosis)
{
	if (json_get(diagnosis->live, "error"))
		diagnosis_skip(diagnosis, "its link or its PF",
			       diagnosis_text(diagnosis->live, "error"));
	check_carrier(diagnosis);
	check_drift(diagnosis);
	check_mtu(diagnosis);
	/* Routes go with their address, and with a link that is set down. */
	if (!check_missing(diagnosis, "addresses", "address") &&
	    json_is_true(json_get(diagnosis->live, "up")))
		check_missing(diagnosis, "routes", "route");
	check_changes(diagnosis);
	check_subnet(diagnosis);
	check_bond(diagnosis);
}
