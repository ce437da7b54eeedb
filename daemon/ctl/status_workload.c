/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/status_workload.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/render.h"

/* A line that differs from the lease starts with a '*'. */
static void begin(struct buffer *output, const char *title, bool differs)
{
	buffer_printf(output, "%c %-16s", differs ? '*' : ' ', title);
}

/* `leased` is NULL if the value is as it should be. */
static void add_line(struct buffer *output, const char *title, const struct json *value,
		     const char *unit, const struct json *leased)
{
	if (!value)
		return;
	begin(output, title, leased);
	ctl_render_value(output, value);
	buffer_add_text(output, unit);
	if (leased) {
		buffer_add_text(output, " (lease: ");
		ctl_render_value(output, leased);
		buffer_add_text(output, ")");
	}
	buffer_add_text(output, "\n");
}

static void add_field(struct buffer *output, const char *title, const struct json *object,
		      const char *key)
{
	add_line(output, title, json_get(object, key), "", NULL);
}

static void add_age(struct buffer *output, const struct json *interface)
{
	uint64_t age;

	if (json_get_u64(interface, "age_seconds", &age) < 0)
		return;
	begin(output, "Age", false);
	if (age >= 86400)
		buffer_printf(output, "%" PRIu64 "d ", age / 86400);
	buffer_printf(output, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "\n", age / 3600 % 24,
		      age / 60 % 60, age % 60);
}

static void add_compared(struct buffer *output, const char *title, const struct json *items,
			 const struct json *omitted)
{
	for (size_t i = 0; i < json_length(items); i++) {
		const char *origin = json_get_text(json_at(items, i), "origin") ?: "";
		const bool added = text_equal(origin, "added");
		const bool missing = text_equal(origin, "missing");

		begin(output, title, added || missing);
		ctl_render_value(output, json_get(json_at(items, i), "value"));
		buffer_printf(output, "%s%s\n", added ? " (added)" : "",
			      missing ? " (missing)" : "");
	}
	add_line(output, title, omitted, " more", NULL);
}

static void add_link_field(struct buffer *output, const char *title, const struct json *interface,
			   const char *key)
{
	const struct json *live = json_get(interface, "live");
	const struct json *modified = json_get(live, "modified"), *leased = NULL;

	for (size_t i = 0; i < json_length(modified); i++)
		if (text_equal(json_text(json_at(modified, i)) ?: "", key))
			leased = json_get(interface, key);
	if (leased || !text_equal(key, "name"))
		add_line(output, title, json_get(live, key), "", leased);
}

static void add_link(struct buffer *output, const struct json *interface)
{
	const struct json *live = json_get(interface, "live");
	const bool up = json_is_true(json_get(live, "up"));
	const bool carrier = json_is_true(json_get(live, "carrier"));

	begin(output, "Link", !up);
	if (up)
		buffer_printf(output, "up, %s carrier\n", carrier ? "with" : "no");
	else
		buffer_add_text(output, "down (lease: up)\n");
	add_link_field(output, "Name", interface, "name");
	add_link_field(output, "MAC", interface, "mac");
	add_link_field(output, "MTU", interface, "mtu");
	add_compared(output, "Address", json_get(live, "addresses"),
		     json_get(live, "omitted_addresses"));
	add_compared(output, "Route", json_get(live, "routes"), json_get(live, "omitted_routes"));
}

static void add_pf(struct buffer *output, const struct json *pf)
{
	static const struct ctl_column settings[] = {
		{ "Admin MAC", "mac" },		{ "VLAN", "vlan" },
		{ "VLAN QoS", "vlanQoS" },	{ "VLAN protocol", "vlanProto" },
		{ "Min TX rate", "minTxRate" }, { "Max TX rate", "maxTxRate" },
		{ "Spoof check", "spoofChk" },	{ "Trust", "trust" },
		{ "Link state", "linkState" },
	};

	add_line(output, "PF", json_get(pf, "name"),
		 json_is_true(json_get(pf, "carrier")) ? ", with carrier" : ", no carrier", NULL);
	add_field(output, "VF", pf, "vf");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *key = settings[i].key;

		add_line(output, settings[i].title, json_get(json_get(pf, "settings"), key),
			 text_ends_with(key, "Rate") ? " Mbit/s" : "",
			 json_get(json_get(pf, "expected"), key));
	}
}

static void add_counters(struct buffer *output, const char *title, const struct json *counters,
			 const char *direction)
{
	static const char *const units[] = { "bytes", "packets", "dropped" };
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		char key[32];
		uint64_t value;

		TEXT_FORMAT(key, "%s_%s", direction, units[i]);
		if (json_get_u64(counters, key, &value) < 0)
			continue;
		if (!any)
			begin(output, title, false);
		buffer_printf(output, "%s%" PRIu64 " %s", any ? ", " : "", value, units[i]);
		any = true;
	}
	if (any)
		buffer_add_text(output, "\n");
}

static void add_interface(struct buffer *output, const struct json *interface)
{
	const struct json *live = json_get(interface, "live"), *rdma = json_get(interface, "rdma");
	const struct json *bond = json_get(interface, "bond");

	ctl_render_line(output, "\n", json_get_text(interface, "name"), "");
	add_field(output, "Device", interface, "device");
	add_field(output, "Kind", interface, "kind");
	add_field(output, "Pool", interface, "pool");
	add_field(output, "Policy", interface, "policy");
	add_field(output, "Bond", bond, "name");
	add_field(output, "Active leg", bond, "active");
	add_field(output, "Link failures", bond, "link_failures");
	add_field(output, "VRF", interface, "vrf");
	add_age(output, interface);
	add_field(output, "Cannot be read", live, "error");
	if (json_get(live, "up"))
		add_link(output, interface);
	else if (json_length(json_get(interface, "addresses")) > 0)
		add_field(output, "Given addresses", interface, "addresses");
	add_pf(output, json_get(live, "pf"));
	add_field(output, "Times put back", interface, "drift_repairs");
	add_field(output, "RDMA device", rdma, "device");
	add_field(output, "RDMA port state", rdma, "state");
	add_field(output, "GID index", rdma, "gid_index");
	add_field(output, "RDMA MTU", rdma, "mtu");
	add_field(output, "Traffic class", interface, "traffic_class");
	add_field(output, "Handle limit", rdma, "hca_handles");
	add_field(output, "Object limit", rdma, "hca_objects");
	add_field(output, "Nodes", interface, "nodes");
	add_counters(output, "Received", json_get(live, "counters"), "receive");
	add_counters(output, "Sent", json_get(live, "counters"), "transmit");
}

void ctl_print_workload(struct buffer *output, const struct json *workload)
{
	const struct json *interfaces = json_get(workload, "interfaces");
	const struct json *outdated = json_get(workload, "outdated");

	ctl_render_line(output, "", json_get_text(workload, "name"), "");
	add_field(output, "Source", workload, "source");
	add_field(output, "State", workload, "state");
	add_field(output, "Reason", workload, "reason");
	add_line(output, "Memlock", json_get(workload, "memlock_bytes"), " bytes", NULL);
	for (size_t i = 0; i < json_length(outdated); i++) {
		begin(output, "Outdated policy", false);
		ctl_render_value(output, json_get(json_at(outdated, i), "policy"));
		ctl_render_line(output, " (", json_get_text(json_at(outdated, i), "reason"), ")");
	}
	for (size_t i = 0; i < json_length(interfaces); i++)
		add_interface(output, json_at(interfaces, i));
}
