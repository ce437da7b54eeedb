/* SPDX-License-Identifier: Apache-2.0 */
/* The traces that the SR-IOV device plugin, sriov-cni and their operator leave of our devices. */
#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "kube/sockets.h"

#define DEVICE_INFO_DIR "/run/k8s.cni.cncf.io/devinfo/dp"
#define SRIOV_CNI_DIR "/var/lib/cni/sriov"
#define OPERATOR_DIR "/etc/sriov-operator/pci"

static bool is_ours(const struct doctor *doctor, const char *address)
{
	for (size_t i = 0; address && address[0] && i < doctor->member_count; i++)
		if (!doctor->members[i].planned &&
		    text_equal(doctor->members[i].info.hardware.pci, address))
			return true;
	return false;
}

static void add_ours(const struct doctor *doctor, const struct json *ids, struct device_list *list)
{
	for (size_t i = 0; i < json_length(ids); i++)
		if (is_ours(doctor, json_text(json_at(ids, i))))
			device_list_add(list, json_text(json_at(ids, i)));
}

static const char *kubelet_dir(const struct doctor *doctor)
{
	return doctor->config->kubelet_dir ?: DEFAULT_KUBELET_DIR;
}

/* By its files, which a kubelet that is down has too. */
static const char *plugins_parent(const struct doctor *doctor)
{
	return file_exists("%s/" KUBELET_CHECKPOINT, kubelet_dir(doctor)) ? kubelet_dir(doctor)
									  : DEFAULT_KUBELET_DIR;
}

/* The SR-IOV device plugin serves PREFIX/NAME on PREFIX_NAME.sock, and once did on NAME.sock. */
static bool plugin_runs(const struct doctor *doctor, const char *resource)
{
	static const char *const folders[] = { "plugins_registry", "device-plugins" };
	const char *root = kubelet_find_pod_resources(kubelet_dir(doctor)) ?: kubelet_dir(doctor);
	const char *const parents[] = { root, plugins_parent(doctor) };
	const char *slash = strchr(resource, '/');

	for (size_t i = 0; slash && i < ARRAY_SIZE(folders); i++)
		if (!probe_socket_is_dead("%s/%s/%.*s_%s.sock", parents[i], folders[i],
					  (int)(slash - resource), resource, slash + 1) ||
		    !probe_socket_is_dead("%s/%s/%s.sock", parents[i], folders[i], slash + 1))
			return true;
	return false;
}

static void check_registered(struct doctor *doctor, const struct json *registered)
{
	for (struct json_member resource = { 0 };
	     json_next(registered, &resource) && resource.key;) {
		struct device_list offered = { 0 };

		add_ours(doctor, resource.value, &offered);
		if (offered.count == 0)
			continue;
		doctor_find(doctor,
			    plugin_runs(doctor, resource.key) ? SEVERITY_ERROR : SEVERITY_WARNING,
			    "another device plugin has registered %s with the kubelet, as %s",
			    offered.text, resource.key);
		doctor_advise(
			doctor,
			"take the devices out of that plugin's configuration or out of the pool; the kubelet forgets a stopped plugin after 5 minutes");
	}
}

static void check_allocated(struct doctor *doctor, const struct json *entries)
{
	struct device_list allocated = { 0 };

	for (size_t i = 0; i < json_length(entries); i++) {
		const struct json *by_node = json_get(json_at(entries, i), "DeviceIDs");

		for (struct json_member node = { 0 }; json_next(by_node, &node);)
			add_ours(doctor, node.value, &allocated);
	}
	if (allocated.count == 0)
		return;
	/* The checkpoint keeps the entries of pods that have ended, until the next allocation. */
	doctor_find(doctor, SEVERITY_WARNING,
		    "the kubelet has allocated %s to pods through another device plugin",
		    allocated.text);
	doctor_advise(doctor, "delete those pods, if they still run");
}

static void check_device_info(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct device_list described = { 0 };

	directory_list(DEVICE_INFO_DIR, &names);
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(json_free)
		struct json *info = probe_read_json(DEVICE_INFO_DIR "/%s", names.items[i]);
		const char *address = json_get_text(json_get(info, "pci"), "pci-address");

		if (is_ours(doctor, address))
			device_list_add(&described, address);
	}
	if (described.count == 0)
		return;
	doctor_find(doctor, SEVERITY_WARNING,
		    "another device plugin describes %s in " DEVICE_INFO_DIR, described.text);
	doctor_advise(doctor, "stop that plugin on this node, and remove what it leaves there");
}

/* pci/ADDRESS holds the path of the namespace that has the VF. */
static void check_sriov_cni(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	struct device_list held = { 0 }, cached = { 0 };

	for (size_t i = 0; i < doctor->member_count; i++) {
		const char *address = doctor->members[i].info.hardware.pci;
		CLEANUP(buffer_clear) struct buffer netns = { 0 };

		if (probe_read(&netns, SRIOV_CNI_DIR "/pci/%s", address) &&
		    file_exists("%s", buffer_text(&netns)))
			device_list_add(&held, address);
	}
	directory_list(SRIOV_CNI_DIR, &names);
	for (size_t i = 0; i < names.count; i++) {
		CLEANUP(json_free)
		struct json *cache = probe_read_json(SRIOV_CNI_DIR "/%s", names.items[i]);

		if (is_ours(doctor, json_get_text(cache, "deviceID")))
			device_list_add(&cached, json_get_text(cache, "deviceID"));
	}
	if (held.count > 0) {
		doctor_find(doctor, SEVERITY_ERROR, "sriov-cni has given %s to a pod", held.text);
		doctor_advise(doctor, "delete that pod, or leave the device out of the pool");
	} else if (cached.count > 0) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "sriov-cni has a record of %s, which a late teardown would reset",
			    cached.text);
		doctor_advise(doctor,
			      "delete the pod or, if it is gone, its file in " SRIOV_CNI_DIR);
	}
}

/* It keeps a file for each PF that it has configured. */
static void check_operator(struct doctor *doctor)
{
	CLEANUP(strv_clear) struct strv pfs = { 0 };

	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct hardware *hardware = &doctor->members[i].info.hardware;
		const char *pf = hardware->is_vf ? hardware->pf_pci : hardware->pci;

		if (!pf[0] || strv_contains(&pfs, pf) || !file_exists(OPERATOR_DIR "/%s", pf))
			continue;
		if (strv_add(&pfs, pf) < 0)
			doctor_no_memory(doctor);
		doctor_find(
			doctor, SEVERITY_ERROR,
			"the SR-IOV network operator configures the PF %s, and may remake its VFs",
			pf);
		doctor_advise(
			doctor,
			"delete the SriovNetworkNodePolicy that selects it or, if the operator is gone, " OPERATOR_DIR
			"/%s",
			pf);
	}
}

/* A driver and no link: a virtual machine, a DPDK process or another namespace has it. */
static void check_absent_links(struct doctor *doctor)
{
	struct device_list absent = { 0 };

	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];
		const struct hardware *hardware = &member->info.hardware;

		if (member->leased || member->planned || member->info.ifindex > 0 ||
		    !hardware->driver[0] ||
		    (vfio_is_driver(hardware->driver) &&
		     member->pool->device_type == DEVICE_TYPE_VFIO))
			continue;
		device_list_add(&absent, hardware->id);
	}
	if (absent.count == 0)
		return;
	doctor_find(doctor, SEVERITY_WARNING,
		    "the host has no link for %s, and vfplug has not lent it", absent.text);
	doctor_advise(
		doctor,
		"end the virtual machine or container that has it, or leave it out of the pool; `lspci -ks %s` shows its driver",
		absent.first);
}

bool check_other_managers(struct doctor *doctor)
{
	CLEANUP(json_free) struct json *checkpoint = NULL;
	bool has_pci = false;

	for (size_t i = 0; i < doctor->member_count; i++)
		has_pci |= doctor->members[i].info.hardware.pci[0] != '\0';
	if (!has_pci || geteuid() != 0)
		return false;
	checkpoint = probe_read_json("%s/" KUBELET_CHECKPOINT, plugins_parent(doctor));
	check_registered(doctor, json_get(json_get(checkpoint, "Data"), "RegisteredDevices"));
	check_allocated(doctor, json_get(json_get(checkpoint, "Data"), "PodDeviceEntries"));
	check_device_info(doctor);
	check_sriov_cni(doctor);
	check_operator(doctor);
	check_absent_links(doctor);
	return true;
}
