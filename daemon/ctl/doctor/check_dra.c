/* SPDX-License-Identifier: Apache-2.0 */
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/doctor/doctor.h"

bool check_dra(struct doctor *doctor)
{
	const struct config *config = doctor->config;
	const struct json *status = json_get(doctor->status, "dra");
	const char *shape = json_get_text(status, "shape");

	if (!config->dra_dir)
		return false;
	if (geteuid() == 0 && !file_exists("%s/plugins_registry", config->dra_dir)) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "%s/plugins_registry is missing, so no kubelet finds the DRA driver",
			    config->dra_dir);
		doctor_advise(doctor,
			      "start the kubelet, or set sources.dra.dir to its --root-dir");
	}
	if (shape && text_equal(shape, dra_shape_name(DRA_SHAPE_PER_VF)) &&
	    config->dra_shape != DRA_SHAPE_PER_VF) {
		doctor_find(
			doctor, SEVERITY_WARNING,
			"the slices have one device for each VF, so the scheduler does not add up bandwidth: %s",
			json_get_text(status, "reason") ?: "");
		doctor_advise(
			doctor,
			"use Kubernetes 1.35 or later with DRAConsumableCapacity, or accept it with `shape: perVf` under `sources.dra`");
	}
	return true;
}
