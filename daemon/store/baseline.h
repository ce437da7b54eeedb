/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "base/labels.h"
#include "kernel/link/link.h"
#include "kernel/pci/vf.h"
#include "kernel/pci/vf_guid.h"
#include "kernel/rdma/rdma.h"

struct json;

/* The VF below the link, as attach/paired_vf.h has it. Without a parent, there was none. */
struct paired_vf {
	char parent[LINK_PARENT_SIZE];
	char name[LINK_NAME_SIZE];
	struct strv altnames;
};

/* A device as it was before it was leased, and as it must read back before it is free again. */
struct baseline {
	struct vf_state vf;
	struct vf_guids guids; /* read only if they are to be changed */
	char rdma_name[RDMA_NAME_SIZE];
	bool has_roce_tos; /* read only if it is to be changed */
	uint32_t roce_tos;

	/* The rest is there only if the device's own link is leased. */
	char name[LINK_NAME_SIZE];
	struct strv altnames;
	char kind[LINK_KIND_SIZE];
	char parent[LINK_PARENT_SIZE];
	struct hwaddr mac;
	bool up;
	struct paired_vf paired_vf;
	struct attributes *attributes;
	struct programs *programs;
	struct host_addressing *addressing;
	struct labels irqs; /* the CPUs of each interrupt, by its number; only with irqAffinity */
	struct host_sysctls *sysctls; /* NULL in a lease of an older release */
};

void baseline_to_json(const struct baseline *baseline, struct json *object);
int baseline_from_json(const struct json *object, bool with_link, struct baseline **ret);
void baseline_free(struct baseline **baseline);
