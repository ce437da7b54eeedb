/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/doctor.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "ctl/arguments.h"
#include "ctl/command.h"
#include "ctl/doctor/members.h"
#include "ctl/render.h"

static bool check_config(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->config->warnings.count; i++) {
		doctor_find(doctor, SEVERITY_WARNING, "%s", doctor->config->warnings.items[i]);
		doctor_advise(doctor, "change that line, unless it is meant");
	}
	return true;
}

static const struct {
	const char *name;
	bool (*run)(struct doctor *doctor);
	const char *if_well;
} checks[] = {
	{ "config", check_config, "the configuration is valid" },
	{ "sriov", check_sriov, "the PFs are there, and can make their VFs" },
	{ "pools", check_pools, "every pool selects devices, or will make its VFs" },
	{ "iommu", check_iommu,
	  "vfio-pci is loaded or will be, and no VF lacks an IOMMU group of its own" },
	{ "hugepages", check_huge_pages, "each NUMA node with VFs for DPDK has huge pages" },
	{ "vhost-net", check_vhost_net, "the kernel has vhost-net" },
	{ "rdma", check_rdma, "the namespace mode suits the pools, and the providers work" },
	{ "rdma-cgroup", check_rdma_cgroup, "cgroup v2 has the rdma controller" },
	{ "bpf", check_bpf, "the BPF file system and BTF are there" },
	{ "nri", check_nri, "the runtime listens on the NRI socket" },
	{ "kubelet", check_kubelet, "the kubelet listens on both of its sockets" },
	{ "hooks", check_hooks, "the hook files suit the installed engines" },
	{ "ipam", check_ipam, "the IPAM plugins are installed" },
	{ "network-manager", check_network_manager, "NetworkManager leaves the devices alone" },
	{ "other-managers", check_other_managers, "no other manager has a record of the devices" },
	{ "daemon", check_daemon, "vfplugd is running" },
};

static int run_doctor(const struct ctl_arguments *arguments, struct ctl_result *result,
		      struct error *error)
{
	CLEANUP(config_free) struct config *config = NULL;
	CLEANUP(members_clear) struct doctor doctor = { .runtime_dir = arguments->runtime_dir };
	CLEANUP(json_free) struct json *answer = doctor_ask_daemon(&doctor);
	const char *node = arguments->node ?: json_get_text(doctor.status, "node_name");
	int r = config_load(ctl_config_file(arguments), node, &config, error);

	result->failed_in_file = r < 0;
	if (r < 0)
		return r;
	doctor.config = config;
	r = members_gather(&doctor, error);
	if (r < 0)
		return r;

	result->value = result->owner = json_new_object();
	doctor.findings = json_add_array(result->owner, "findings");
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		const size_t before = json_length(doctor.findings);

		doctor.check = checks[i].name;
		if (checks[i].run(&doctor) && json_length(doctor.findings) == before)
			doctor_find(&doctor, SEVERITY_OK, "%s", checks[i].if_well);
	}
	result->unwell = doctor.error_count > 0;
	json_add_bool(result->owner, "ok", !result->unwell);
	json_add_u64(result->owner, "errors", doctor.error_count);
	json_add_u64(result->owner, "warnings", doctor.warning_count);
	return json_is_complete(result->owner) ? 0 : error_no_memory(error);
}

static void print_doctor(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	const struct json *findings = json_get(result, "findings");
	uint32_t errors = 0, warnings = 0;

	(void)arguments;
	for (size_t i = 0; i < json_length(findings); i++) {
		const struct json *finding = json_at(findings, i);

		buffer_printf(output, "%-9s%s", json_get_text(finding, "severity"),
			      json_get_text(finding, "check"));
		ctl_render_line(output, ": ", json_get_text(finding, "message"), "");
		if (json_get(finding, "fix"))
			ctl_render_line(output, "         fix: ", json_get_text(finding, "fix"),
					"");
	}
	json_to_u32(json_get(result, "errors"), &errors);
	json_to_u32(json_get(result, "warnings"), &warnings);
	buffer_printf(output, "\n%u error%s, %u warning%s.\n", errors, errors == 1 ? "" : "s",
		      warnings, warnings == 1 ? "" : "s");
}

const struct ctl_command ctl_doctor = {
	.name = "doctor",
	.synopsis = "[--config FILE] [--node NAME]",
	.summary = "Check this node against the configuration, and say what to fix",
	.options = CTL_OPTION_CONFIG | CTL_OPTION_NODE,
	.run = run_doctor,
	.print = print_doctor,
};
