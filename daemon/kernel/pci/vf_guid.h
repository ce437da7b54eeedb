/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/pci/vf_message.h"

struct error;

int vf_guids_read(const struct vf *vf, struct vf_guids *ret, struct error *error);
/* Reads them back. The error names the setting and the driver. */
int vf_guids_write(const struct vf *vf, const struct vf_guids *guids, struct error *error);
