/* SPDX-License-Identifier: Apache-2.0 */
/* What DPDK workloads need. */
#include <limits.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "vfplug.h"

static bool is_vfio(const struct pool *pool)
{
	return pool->device_type == DEVICE_TYPE_VFIO;
}

static bool has_vfio_pool(const struct config *config)
{
	for (size_t i = 0; i < config->pool_count; i++)
		if (is_vfio(&config->pools[i]))
			return true;
	return false;
}

/* The unit loads it, for a daemon with the default directories. The DaemonSet does not. */
static bool service_will_load_vfio(const struct doctor *doctor)
{
	static const char *const roots[] = { "/etc", "/usr/local/lib", "/usr/lib", "/lib" };
	static char *const words[] = { "modprobe", "--dry-run", "--verbose", "--use-blacklist",
				       "--quiet",  VFIO_DRIVER, NULL };
	CLEANUP(buffer_clear) struct buffer unit = { 0 };
	CLEANUP(buffer_clear) struct buffer plan = { 0 };

	if (!doctor_daemon_is_down(doctor) || !text_equal(doctor->runtime_dir, VFPLUG_RUNTIME_DIR))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (file_exists("%s/systemd/system/vfplug.service", roots[i]))
			return probe_read(&unit, "%s/systemd/system/vfplug.service", roots[i]) &&
			       strstr(buffer_text(&unit), VFIO_DRIVER) && probe_run(words, &plan) &&
			       plan.length > 0;
	return false;
}

static void report_no_iommu(struct doctor *doctor, const char *devices)
{
	if (vfio_no_iommu_check(PCI_SYSFS, NULL) < 0) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "there is no IOMMU group for %s, and VFIO's no-IOMMU mode is off",
			    devices);
		doctor_advise(
			doctor,
			"write `options vfio enable_unsafe_noiommu_mode=1` in /etc/modprobe.d, and load the module again; the kernel needs CONFIG_VFIO_NOIOMMU");
		return;
	}
	doctor_find(
		doctor, SEVERITY_WARNING,
		"no IOMMU isolates %s, so a workload can read and write all of this node's memory",
		devices);
	doctor_advise(doctor,
		      "let only trusted workloads match; they and the daemon need CAP_SYS_RAWIO");
}

bool check_iommu(struct doctor *doctor)
{
	struct device_list without = { 0 }, shared = { 0 }, unisolated = { 0 };
	struct vfio_group first_shared = { 0 };

	if (!has_vfio_pool(doctor->config))
		return false;
	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];
		struct vfio_group group;

		if (!is_vfio(member->pool) ||
		    vfio_group_read(member->info.hardware.pci, &group) < 0)
			continue;
		if (group.number < 0) {
			device_list_add(member->pool->allow_no_iommu ? &unisolated : &without,
					member->info.hardware.id);
		} else if (group.companion[0] && !member->planned) {
			/* A PF's companions say nothing of its VFs'. */
			first_shared = shared.count == 0 ? group : first_shared;
			device_list_add(&shared, member->info.hardware.id);
		}
	}
	if (without.count > 0) {
		doctor_find(doctor, SEVERITY_ERROR, "there is no IOMMU group for %s", without.text);
		doctor_advise(
			doctor,
			"turn VT-d or AMD-Vi on in the firmware and, on Intel, boot with `intel_iommu=on`; in a VM that has none, see `allowNoIommu`");
	}
	if (unisolated.count > 0)
		report_no_iommu(doctor, unisolated.text);
	if (shared.count > 0) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "the IOMMU does not isolate %s: group %d also holds %s", shared.text,
			    first_shared.number, first_shared.companion);
		doctor_advise(
			doctor,
			"turn ACS on in the firmware, or move the card to a slot that has it");
	}
	if (!file_exists("/sys/bus/pci/drivers/" VFIO_DRIVER) && !service_will_load_vfio(doctor)) {
		doctor_find(doctor, SEVERITY_ERROR, "the module " VFIO_DRIVER " is not loaded");
		doctor_advise(doctor,
			      "run `modprobe " VFIO_DRIVER "`, and name it in /etc/modules-load.d");
	}
	return true;
}

static bool has_huge_pages(const char *directory)
{
	CLEANUP(strv_clear) struct strv sizes = { 0 };

	directory_list(directory, &sizes);
	for (size_t i = 0; i < sizes.count; i++) {
		char count[32];

		if (file_read_value(count, sizeof(count), "%s/%s/nr_hugepages", directory,
				    sizes.items[i]) == 0 &&
		    !text_equal(count, "0"))
			return true;
	}
	return false;
}

static const struct pool *vfio_pool_on(const struct doctor *doctor, int node)
{
	for (size_t i = 0; i < doctor->member_count; i++)
		if (is_vfio(doctor->members[i].pool) &&
		    doctor->members[i].info.hardware.numa_node == node)
			return doctor->members[i].pool;
	return NULL;
}

/* A warning, since not every user of VFIO needs them. */
bool check_huge_pages(struct doctor *doctor)
{
	bool needed = false;

	for (int node = -1; node < NUMA_NODES_MAX; node++) {
		const struct pool *pool = vfio_pool_on(doctor, node);
		char directory[PATH_MAX] = "/sys/kernel/mm/hugepages", place[32] = "this machine";

		if (!pool)
			continue;
		needed = true;
		if (node >= 0) {
			TEXT_FORMAT(directory, "/sys/devices/system/node/node%d/hugepages", node);
			TEXT_FORMAT(place, "NUMA node %d", node);
		}
		if (has_huge_pages(directory))
			continue;
		doctor_find(doctor, SEVERITY_WARNING,
			    "%s has VFs of pool %s, and no huge pages for DPDK", place, pool->name);
		doctor_advise(
			doctor,
			"run `echo 512 >%s/hugepages-2048kB/nr_hugepages` for 1 GiB, or boot with `hugepages=`; then restart any kubelet",
			directory);
	}
	return needed;
}

bool check_vhost_net(struct doctor *doctor)
{
	for (size_t i = 0; i < doctor->config->pool_count; i++) {
		if (!doctor->config->pools[i].need_vhost_net)
			continue;
		/* The node of a module that is not loaded yet loads it when it is opened. */
		if (!file_exists("/sys/class/misc/vhost-net") &&
		    !file_exists("%s", vhost_net_node.path)) {
			doctor_find(doctor, SEVERITY_ERROR,
				    "pool %s has needVhostNet, and the kernel has no vhost-net",
				    doctor->config->pools[i].name);
			doctor_advise(
				doctor,
				"run `modprobe vhost-net`, and name it in /etc/modules-load.d");
		}
		return true;
	}
	return false;
}
