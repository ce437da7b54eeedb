/* SPDX-License-Identifier: Apache-2.0 */
#include "base/file.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "ctl/doctor/probe.h"
#include "kube/sockets.h"
#include "plan/plan.h"
#include "vfplug.h"

static bool admits_pods(const struct config *config)
{
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].namespaces.count; j++)
			if (!text_equal(config->policies[i].namespaces.items[j],
					VFPLUG_LOCAL_NAMESPACE))
				return true;
	return false;
}

bool check_nri(struct doctor *doctor)
{
	const struct config *config = doctor->config;
	const bool has_kubelet = config->kubelet_dir ||
				 file_exists(DEFAULT_KUBELET_DIR "/" KUBELET_REGISTRATION_SOCKET);

	if (!admits_pods(config) || (!config->nri_socket && (!config->kubelet_dir || config->cni)))
		return false;
	if (!config->nri_socket) {
		doctor_find(
			doctor, SEVERITY_ERROR,
			"sources.kubelet is on and sources.nri is off, so pods get no interfaces");
		doctor_advise(doctor, "remove `nri: false`");
	} else if (probe_socket_is_dead("%s", config->nri_socket)) {
		/* With "*", a host of plain containers admits pods without meaning to have any. */
		doctor_find(doctor,
			    has_kubelet || !plan_admits(config, VFPLUG_LOCAL_NAMESPACE)
				    ? SEVERITY_ERROR
				    : SEVERITY_WARNING,
			    "nothing listens on %s, so pods get no interfaces", config->nri_socket);
		doctor_advise(
			doctor,
			"start the runtime with NRI on: `disable = false` under `[plugins.\"io.containerd.nri.v1.nri\"]` in containerd, `enable_nri = true` in CRI-O; on a host without pods, or with only CNI calls, write `nri: false` under `sources`");
	}
	return true;
}

bool check_kubelet(struct doctor *doctor)
{
	const char *directory = doctor->config->kubelet_dir;

	if (!directory)
		return false;
	if (!kubelet_find_registration(directory)) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "nothing listens on %s/" KUBELET_REGISTRATION_SOCKET
			    ", so the pools are not advertised",
			    file_exists("%s/pod-resources", directory) ? DEFAULT_KUBELET_DIR
								       : directory);
		doctor_advise(doctor, "start the kubelet, or correct sources.kubelet.dir");
	}
	if (!kubelet_find_pod_resources(directory)) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "nothing listens on %s/" KUBELET_POD_RESOURCES_SOCKET
			    ", so the slots and CPUs of pods are unknown",
			    directory);
		doctor_advise(
			doctor,
			"start the kubelet, or set sources.kubelet.dir to its --root-dir; in the DaemonSet, change the hostPath of the volume pod-resources instead");
	}
	return true;
}
