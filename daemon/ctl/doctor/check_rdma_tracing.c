/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/doctor.h"
#include "kernel/bpf/rdma_probes.h"

/* Only trying tells whether the kernel takes the programs. */
bool check_rdma_tracing(struct doctor *doctor)
{
	const struct config *config = doctor->config;
	struct rdma_probes probes;
	bool has_rdma = false;

	for (size_t i = 0; i < config->pool_count; i++)
		has_rdma |= config->pools[i].is_rdma;
	if (!has_rdma || !config->metrics_rdma_tracing || doctor->rdma_mode == RDMA_ABSENT ||
	    geteuid() != 0)
		return false;
	rdma_probes_attach(NULL, &probes);
	for (enum rdma_probe probe = 0; probe < RDMA_PROBE_COUNT; probe++) {
		if (!probes.modules[probe] || probes.attached & 1U << probe)
			continue;
		doctor_find(doctor, SEVERITY_WARNING, "%s are not counted: %s",
			    rdma_probe_subject(probe), probes.reasons[probe].message);
		doctor_advise(
			doctor,
			"use a kernel and RDMA modules that have BTF (CONFIG_DEBUG_INFO_BTF_MODULES), or set metrics.rdmaTracing to false");
	}
	return true;
}
