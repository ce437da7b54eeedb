/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct vf;

/* The GUIDs that the PF has for an InfiniBand VF. The VF takes them up at its next bind. */
struct vf_guids {
	bool present; /* the driver reports them */
	uint64_t node;
	uint64_t port;
};

int vf_guids_read(const struct vf *vf, struct vf_guids *ret, struct error *error);
/* Reads them back. The error names the setting and the driver. */
int vf_guids_write(const struct vf *vf, const struct vf_guids *guids, struct error *error);
