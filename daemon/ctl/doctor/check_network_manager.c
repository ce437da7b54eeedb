/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "ctl/doctor/tally.h"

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

static bool is_managed(int ifindex)
{
	CLEANUP(buffer_clear) struct buffer state = { 0 };

	return ifindex > 0 && probe_read(&state, "/run/NetworkManager/devices/%d", ifindex) &&
	       strstr(buffer_text(&state), "\nmanaged=true");
}

bool check_network_manager(struct doctor *doctor)
{
	struct tally managed = { 0 };
	bool has_vfs = false;

	if (!probe_is_running("NetworkManager"))
		return false;
	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];

		has_vfs |= member->pool->mode == POOL_SRIOV;
		if (member->pool->mode != POOL_SHARED && !member->planned &&
		    is_managed(member->facts.ifindex))
			tally_add(&managed, member->facts.hardware.name);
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
