/* SPDX-License-Identifier: Apache-2.0 */
#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"

#define DHCP_SOCKET "/run/cni/dhcp.sock"

static void check_plugin(struct doctor *doctor, const struct policy *policy, const char *type,
			 const char *dhcp_socket)
{
	const struct strv *folders = &doctor->config->cni_path;
	size_t i = 0;

	while (i < folders->count && !probe_is_executable("%s/%s", folders->items[i], type))
		i++;
	if (i == folders->count) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "policy %s uses the IPAM plugin %s, which is not in cniPath",
			    policy->name, type);
		doctor_advise(
			doctor,
			"install it, or add its folder to cniPath; the package containernetworking-plugins has host-local, static and dhcp");
	} else if (text_equal(type, "dhcp") && probe_socket_is_dead("%s", dhcp_socket)) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "policy %s uses the IPAM plugin dhcp, and nothing listens on %s",
			    policy->name, dhcp_socket);
		doctor_advise(doctor, "run `%s/dhcp daemon` as a service", folders->items[i]);
	}
}

static void check_interface(struct doctor *doctor, const struct policy *policy, const char *text,
			    struct strv *seen)
{
	CLEANUP(json_free) struct json *ipam = NULL;
	const char *type, *dhcp_socket;
	char key[512];

	json_parse(text, strlen(text), &ipam, NULL);
	type = json_get_text(ipam, "type") ?: "";
	dhcp_socket = json_get_text(ipam, "daemonSocketPath") ?: DHCP_SOCKET;
	TEXT_FORMAT(key, "%s %s", type, dhcp_socket);
	if (strv_contains(seen, key))
		return;
	if (!ipam || strv_add(seen, key) < 0)
		doctor_no_memory(doctor);
	check_plugin(doctor, policy, type, dhcp_socket);
}

bool check_ipam(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv seen = { 0 };

	for (size_t i = 0; i < doctor->config->policy_count; i++) {
		const struct policy *policy = &doctor->config->policies[i];

		for (size_t j = 0; j < policy->interface_count; j++)
			if (policy->interfaces[j].settings.ipam)
				check_interface(doctor, policy, policy->interfaces[j].settings.ipam,
						&seen);
	}
	return seen.count > 0;
}
