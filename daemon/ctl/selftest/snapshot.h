/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "kernel/pci/vf_message.h"
#include "kernel/scan/device_info.h"

/* A device as the selftest reads it for itself, so that it need not take the daemon's word. Of a
 * share, that is its HCA. Start from zeroes. */
struct snapshot {
	struct device_info info;
	struct link link;
	struct attributes *attributes;
	struct host_addressing *addressing;
	struct host_sysctls *sysctls;
	struct vf_state vf;
};

/* Clear it after a failure too. */
int snapshot_take(struct netlink *host, const char *id, struct snapshot *snapshot,
		  struct error *error);
/* Reads the device again. The error names the first difference. */
int snapshot_verify(struct netlink *host, const struct snapshot *snapshot, struct error *error);
void snapshot_clear(struct snapshot *snapshot);
