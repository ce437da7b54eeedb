/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/cni/cni_answer.h"

#include <sys/socket.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/view.h"
#include "sources/cni/cni_request.h"

static const char *const lists[] = { "interfaces", "ips", "routes" };

static bool is_made_anew(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (text_equal(key, lists[i]))
			return true;
	return text_equal(key, "cniVersion");
}

void cni_answer_begin(const struct cni_request *request, struct json *result)
{
	json_add_text(result, "cniVersion", request->version);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const struct json *old = json_get(request->previous, lists[i]);
		struct json *list = json_add_array(result, lists[i]);

		for (size_t j = 0; j < json_length(old); j++)
			json_add_shared(list, NULL, json_at(old, j));
	}
	for (struct json_member member = { 0 }; json_next(request->previous, &member);)
		if (!is_made_anew(member.key))
			json_add_shared(result, member.key, member.value);
}

static struct json *add_item(struct json *result, const char *list)
{
	return json_add_object((struct json *)json_get(result, list), NULL);
}

static void add_route(const struct route *route, bool detailed, struct json *result)
{
	struct json *item;

	/* It would be taken for one of the main table. */
	if (route->table && !detailed)
		return;
	item = add_item(result, "routes");
	json_add_text(item, "dst", prefix_text(&route->to).text);
	if (route->via.family)
		json_add_text(item, "gw", ip_text(&route->via).text);
	if (!detailed)
		return;
	json_add_nonzero(item, "priority", route->metric);
	json_add_nonzero(item, "table", route->table);
	json_add_nonzero(item, "scope", route->scope);
	json_add_nonzero(item, "mtu", route->mtu);
	json_add_nonzero(item, "advmss", route->advmss);
}

void cni_answer_add(const struct cni_request *request, const struct lease *lease, const char *mac,
		    struct json *result)
{
	const bool before_1_0 = request->version[0] == '0';
	const bool from_1_1 = !before_1_0 && !text_after(request->version, "1.0.");
	const size_t index = json_length(json_get(result, "interfaces"));
	struct json *item = add_item(result, "interfaces");

	json_add_text(item, "name", settings_interface(&lease->settings));
	json_add_text(item, "mac", mac);
	json_add_text(item, "sandbox", request->netns);
	if (from_1_1)
		json_add_nonzero(item, "mtu", lease->pod_mtu);
	if (from_1_1 && lease_has_function(lease) && !lease->settings.bond.leg)
		json_add_text(item, "pciID", lease->hardware.pci);
	/* The CHECK of ptp or bridge looks for every address of the result on its own interface,
	 * and CRI-O takes them all for the pod's. */
	if (request->previous)
		return;
	for (size_t i = 0; i < lease->assigned.address_count; i++) {
		const struct address *address = &lease->assigned.addresses[i];

		item = add_item(result, "ips");
		if (before_1_0)
			json_add_text(item, "version",
				      address->prefix.ip.family == AF_INET ? "4" : "6");
		json_add_text(item, "address", prefix_text(&address->prefix).text);
		if (address->gateway.family)
			json_add_text(item, "gateway", ip_text(&address->gateway).text);
		json_add_u64(item, "interface", index);
	}
	for (size_t i = 0; i < lease->assigned.route_count; i++)
		add_route(&lease->assigned.routes[i], from_1_1, result);
}

int cni_answer_check(const struct json *interface, struct error *error)
{
	const struct json *live = json_get(interface, "live");
	const struct json *addresses = json_get(live, "addresses");
	const char *name = json_get_text(interface, "name") ?: "";
	struct json_member drifted = { 0 };

	if (!live || json_get(live, "error"))
		return error_set(error, -ENODEV, "%s: %s", name,
				 json_get_text(live, "error") ?: "it is not attached");
	if (!text_equal(json_get_text(live, "name") ?: name, name))
		return error_set(error, -ESTALE, "%s has been renamed", name);
	if (json_get(live, "up") && !json_is_true(json_get(live, "up")))
		return error_set(error, -ENETDOWN, "%s is down", name);
	for (size_t i = 0; i < json_length(addresses); i++)
		if (text_equal(json_get_text(json_at(addresses, i), "origin") ?: "", "missing"))
			return error_set(error, -ESTALE, "%s lacks its address %s", name,
					 json_get_text(json_at(addresses, i), "value") ?: "");
	if (json_next(json_get(json_get(live, "pf"), "expected"), &drifted))
		return error_set(error, -ESTALE, "%s has drifted on its PF: %s", name, drifted.key);
	return 0;
}
