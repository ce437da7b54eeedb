/* SPDX-License-Identifier: Apache-2.0 */
/* The parts of the kernel that tuning, bonds and VRFs need. */
#include <linux/netlink.h>

#include "base/buffer.h"
#include "base/file.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "kernel/link/ethtool_netlink.h"
#include "kernel/netlink/netlink.h"
#include "model/tuning.h"

static bool has_bond(const struct settings *settings)
{
	return settings->bond.leg != BOND_NONE;
}

static bool has_vrf(const struct settings *settings)
{
	return settings->options.vrf.table != 0;
}

static bool has_ethtool(const struct settings *settings)
{
	const struct tuning *tuning = settings->tuning;

	for (enum tunable_group group = 0; tuning && group < TUNE_LINK; group++)
		if (tunable_values_have(&tuning->numbers, group))
			return true;
	return tuning && tuning->features.count > 0;
}

/* The name of the first with such an interface, or NULL. */
static const char *find_policy(const struct config *config, bool (*has)(const struct settings *))
{
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++)
			if (has(&config->policies[i].interfaces[j].settings))
				return config->policies[i].name;
	return NULL;
}

static bool lacks_ethtool(void)
{
	CLEANUP(netlink_free) struct netlink *route = NULL;
	CLEANUP(ethtool_close) struct ethtool ethtool = { 0 };

	return netlink_open(-1, NETLINK_ROUTE, &route) == 0 &&
	       ethtool_open(route, 0, &ethtool, NULL) == 0 && !ethtool.family;
}

/* Every release needs it, whatever the policies say. */
static bool check_ethtool(struct doctor *doctor)
{
	const char *policy = find_policy(doctor->config, has_ethtool);

	if (!lacks_ethtool())
		return policy != NULL;
	if (policy)
		doctor_find(doctor, SEVERITY_ERROR,
			    "policy %s has ethtool, and the kernel has no ethtool netlink", policy);
	else
		doctor_find(
			doctor, SEVERITY_WARNING,
			"the kernel has no ethtool netlink, so what a workload changes with ethtool passes to the next");
	doctor_advise(doctor, "boot a kernel that has CONFIG_ETHTOOL_NETLINK");
	return true;
}

/* The kernel loads it for the first link of its kind. */
static bool check_module(struct doctor *doctor, const char *module, const char *key,
			 bool (*has)(const struct settings *))
{
	char *const words[] = { "modprobe", "--dry-run", "--quiet", (char *)module, NULL };
	CLEANUP(buffer_clear) struct buffer output = { 0 };
	const char *policy = find_policy(doctor->config, has);

	if (!policy)
		return false;
	if (file_exists("/sys/module/%s", module) || probe_run(words, &output))
		return true;
	if (probe_is_installed("modprobe"))
		doctor_find(doctor, SEVERITY_ERROR,
			    "policy %s has a %s, and the kernel lacks the module %s", policy, key,
			    module);
	else
		doctor_find(
			doctor, SEVERITY_WARNING,
			"policy %s has a %s; the module %s is not loaded, and there is no modprobe here to look for it",
			policy, key, module);
	doctor_advise(doctor, "install the kernel's modules, so that `modprobe %s` works", module);
	return true;
}

bool check_kernel(struct doctor *doctor)
{
	bool needed = check_ethtool(doctor);

	needed |= check_module(doctor, "bonding", "bond", has_bond);
	needed |= check_module(doctor, "vrf", "vrf", has_vrf);
	return needed;
}
