/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"

#define RULES_FILE "70-vfplug.rules"

/* The first file of the name counts, and an empty one turns the rule off. */
static bool has_udev_rule(void)
{
	static const char *const roots[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib" };
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (file_exists("%s/udev/rules.d/" RULES_FILE, roots[i]))
			return probe_read(&text, "%s/udev/rules.d/" RULES_FILE, roots[i]) &&
			       strstr(buffer_text(&text), "NM_UNMANAGED");
	return false;
}

/* Lines of "NAME:STATE", each after a newline. */
static bool read_states(struct buffer *states)
{
	static char *const words[] = { "nmcli",	       "--terse", "--fields",
				       "DEVICE,STATE", "device",  NULL };

	buffer_add_text(states, "\n");
	return probe_run(words, states);
}

static bool is_managed(const char *states, const char *name)
{
	char start[LINK_NAME_SIZE + 2];
	const char *line;

	TEXT_FORMAT(start, "\n%s:", name);
	line = strstr(states, start);
	return line && !text_after(line + strlen(start), "unmanaged");
}

bool check_network_manager(struct doctor *doctor)
{
	CLEANUP(buffer_clear) struct buffer states = { 0 };
	struct device_list managed = { 0 };
	bool has_vfs = false;

	if (!probe_is_running("NetworkManager"))
		return false;
	if (!read_states(&states)) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "NetworkManager runs, and nmcli does not say which links it manages");
		doctor_advise(
			doctor,
			"see that `nmcli device` works, and shows the pools' links as unmanaged");
	}
	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];

		has_vfs |= member->pool->mode == POOL_SRIOV;
		/* Something has to give a link the addresses that a workload inherits. */
		if (member->pool->mode != POOL_SHARED && !member->pool->needs_address &&
		    !member->planned && member->info.ifindex > 0 &&
		    is_managed(buffer_text(&states), member->info.hardware.name))
			device_list_add(&managed, member->info.hardware.name);
	}
	if (has_vfs && !has_udev_rule()) {
		doctor_find(
			doctor, SEVERITY_WARNING,
			"udev has no " RULES_FILE
			", so NetworkManager may run DHCP on each VF that is made or comes back");
		doctor_advise(
			doctor,
			"install vfplug, which has that file, or remove an empty one from /etc/udev/rules.d; then run `udevadm control --reload`");
	}
	if (managed.count > 0) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "NetworkManager manages %s, and may add addresses and routes there",
			    managed.text);
		doctor_advise(
			doctor,
			"run `nmcli device set %s managed no` for each, and list them as `unmanaged-devices` under `[keyfile]` in /etc/NetworkManager/conf.d",
			managed.first);
	}
	return true;
}
