/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "config/config.h"
#include "kernel/scan/scan.h"
#include "model/hardware.h"

struct json;
struct strv;

/* A device that a pool selects. */
struct pooled {
	const struct pool *pool;
	struct device_info info; /* of a leased device, the hardware alone */
	bool leased;
	bool planned; /* a PF that stands for the VFs that numVfs is yet to make */
};

/* What the checks look at, and what they have found. */
struct doctor {
	const struct config *config;
	const char *runtime_dir;
	/* The daemon's answer to "status", or why there is none. */
	const struct json *status;
	int status_failure;
	struct error status_error;
	struct scan scan;
	struct pooled *members;
	size_t member_count;
	enum rdma_mode rdma_mode; /* read only if a pool has RDMA */

	const char *check; /* the one that is running */
	struct json *findings;
	struct json *last_finding;
	size_t error_count;
	size_t warning_count;
};

enum severity {
	SEVERITY_OK,
	SEVERITY_WARNING, /* it works, but perhaps not as meant */
	SEVERITY_ERROR, /* something will not work */
};

/* Running out of memory sticks in the findings. */
void doctor_find(struct doctor *doctor, enum severity severity, const char *format, ...)
	PRINTF(3, 4);
/* What to do about the last finding. */
void doctor_advise(struct doctor *doctor, const char *format, ...) PRINTF(2, 3);
void doctor_no_memory(struct doctor *doctor);

/* Fills in the status, which is a part of the returned answer. */
struct json *doctor_ask_daemon(struct doctor *doctor);
bool doctor_daemon_is_down(const struct doctor *doctor);

/* Each returns whether the config needs it, and reports only what is wrong. */
bool check_daemon(struct doctor *doctor);
bool check_sriov(struct doctor *doctor);
bool check_pools(struct doctor *doctor);
bool check_cards(struct doctor *doctor);
bool check_iommu(struct doctor *doctor);
bool check_huge_pages(struct doctor *doctor);
bool check_vhost_net(struct doctor *doctor);
bool check_rdma(struct doctor *doctor);
bool check_rdma_cgroup(struct doctor *doctor);
bool check_rdma_tracing(struct doctor *doctor);
bool check_kernel(struct doctor *doctor);
bool check_bpf(struct doctor *doctor);
bool check_nri(struct doctor *doctor);
bool check_kubelet(struct doctor *doctor);
bool check_dra(struct doctor *doctor);
bool check_hooks(struct doctor *doctor);
bool check_ipam(struct doctor *doctor);
bool check_network_manager(struct doctor *doctor);
bool check_other_managers(struct doctor *doctor);

/* The devices that have one fault, so that 128 VFs make one finding. Start from zeroes. */
struct device_list {
	size_t count;
	char first[DEVICE_ID_SIZE];
	char text[64]; /* "0000:41:10.0" or "0000:41:10.0 and 3 more" */
};

void device_list_add(struct device_list *list, const char *id);

/* hooks_dir.c: applies the engine.hooks_dir of one containers.conf to the folders: it replaces them
 * or, with {append = true}, adds to them. It reads as much TOML as that takes, and passes over the
 * rest. */
int hooks_dir_apply(const char *text, struct strv *folders);
