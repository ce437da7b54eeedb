/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/pci/vf_message.h"

struct device_info;
struct error;

/* The GUIDs of an InfiniBand VF that is on the host. These block, and the VF takes up what they
 * write at its next bind. */

/* What the VF would have after a bind. mlx5's PF reports zero for one that firmware gave. */
int guids_read(const struct vf *vf, const struct device_info *info, struct vf_guids *ret,
	       struct error *error);
/* Makes up only those that are zero. */
int guids_complete(const struct vf *vf, const struct device_info *info, struct error *error);
/* Replaces those that were written through the PF, since they may be a workload's. */
int guids_forget(const struct vf *vf, struct error *error);
