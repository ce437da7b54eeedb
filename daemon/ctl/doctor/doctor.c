/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/doctor.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/render.h"
#include "plan/select.h"
#include "store/lease_file.h"
#include "store/original_driver.h"

static const struct pool *pool_of(const struct doctor *doctor, const struct hardware *hardware)
{
	const struct original_driver origin =
		original_driver_load(doctor->runtime_dir, hardware->id);

	return select_pool_as_found(doctor->config, hardware, &origin);
}

static int add_member(struct doctor *doctor, const struct pooled *member)
{
	return member->pool ? ARRAY_APPEND(doctor->members, doctor->member_count, *member) : 0;
}

/* The host cannot see the name of a link that is in a pod, or a veth there at all. */
static int add_lease(struct lease_file_entry *entry, void *doctor)
{
	const struct hardware *hardware = &entry->lease->hardware;

	if (lease_is_share(entry->lease))
		return 0;
	return add_member(doctor, &(struct pooled){ pool_of(doctor, hardware),
						    { .hardware = *hardware },
						    .leased = true });
}

static bool is_leased(const struct doctor *doctor, const char *id)
{
	for (size_t i = 0; i < doctor->member_count && doctor->members[i].leased; i++)
		if (text_equal(doctor->members[i].info.hardware.id, id))
			return true;
	return false;
}

static int add_scanned(struct doctor *doctor, const struct device_info *device)
{
	const struct config *config = doctor->config;
	int r = 0;

	if (!is_leased(doctor, device->hardware.id))
		r = add_member(doctor, &(struct pooled){ .pool = pool_of(doctor, &device->hardware),
							 .info = *device });
	for (size_t i = 0; r == 0 && device->total_vfs > 0 && i < config->pool_count; i++)
		if (pool_num_vfs_on(&config->pools[i], &device->hardware) >
		    (int32_t)device->num_vfs)
			r = add_member(doctor, &(struct pooled){ &config->pools[i], *device,
								 .planned = true });
	return r;
}

static int read_rdma(struct doctor *doctor, struct error *error)
{
	for (size_t i = 0; i < doctor->config->pool_count; i++)
		if (doctor->config->pools[i].is_rdma)
			return rdma_mode_read(&doctor->rdma_mode, error)
				       ?: scan_add_rdma(doctor->scan.items, doctor->scan.count,
							error);
	/* A bond's RDMA device may stand in the way of numVfs. */
	for (size_t i = 0; i < doctor->scan.count; i++)
		if (doctor->scan.items[i].enslaved && doctor->scan.items[i].total_vfs > 0)
			return scan_add_rdma(doctor->scan.items, doctor->scan.count, error);
	return 0;
}

/* Fills in the scan, the members and the RDMA mode. */
static int members_gather(struct doctor *doctor, struct error *error)
{
	int r = scan_look(&doctor->scan, error);

	if (r == 0)
		r = read_rdma(doctor, error);
	if (r < 0)
		return r;
	/* What cannot be read is the daemon's to report. */
	if (lease_file_load(doctor->runtime_dir, NULL, add_lease, doctor, NULL) == -ENOMEM)
		r = -ENOMEM;
	for (size_t i = 0; r == 0 && i < doctor->scan.count; i++)
		r = add_scanned(doctor, &doctor->scan.items[i]);
	return r < 0 ? error_no_memory(error) : 0;
}

static void members_clear(struct doctor *doctor)
{
	scan_clear(&doctor->scan);
	pointer_free(&doctor->members);
	doctor->member_count = 0;
}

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
	{ "cards", check_cards,
	  "the drivers are not known to lack what the pools and policies ask" },
	{ "iommu", check_iommu,
	  "vfio-pci is loaded or will be, and no VF lacks an IOMMU group of its own" },
	{ "hugepages", check_huge_pages, "each NUMA node with VFs for DPDK has huge pages" },
	{ "vhost-net", check_vhost_net, "the kernel has vhost-net" },
	{ "rdma", check_rdma, "the namespace mode suits the pools, and the providers work" },
	{ "rdma-cgroup", check_rdma_cgroup, "cgroup v2 has the rdma controller" },
	{ "rdma-tracing", check_rdma_tracing, "the kernel has the hooks for counting RDMA faults" },
	{ "kernel", check_kernel, "the kernel has what the policies' ethtool, bond and vrf need" },
	{ "bpf", check_bpf, "the BPF file system and BTF are there" },
	{ "nri", check_nri, "the runtime listens on the NRI socket" },
	{ "kubelet", check_kubelet, "the kubelet listens on both of its sockets" },
	{ "dra", check_dra,
	  "the kubelet can find the DRA driver, and its slices have the wanted shape" },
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
	CLEANUP(json_free) __attribute__((unused)) struct json *answer = doctor_ask_daemon(&doctor);
	int r = ctl_config_load(ctl_config_file(arguments), arguments, doctor.status, &config,
				error);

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
	json_get_u32(result, "errors", &errors);
	json_get_u32(result, "warnings", &warnings);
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
