/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/attachment.h"
#include "core/device.h"

/* Whether an attached interface has carrier. A link tells for itself; for a VF under VFIO or a
 * share without a link, the port on the host tells. */

/* It has just been given to its workload, so its carrier may take a while. */
void carrier_expect(struct attachment *attachment);
/* Takes in a reading of its link. Returns whether that is news. */
bool carrier_note_link(struct attachment *attachment, uint32_t flags);
/* Brings the state up to date, and logs a change. Returns whether it has logged. */
bool carrier_advance(struct attachment *attachment);
/* What follows "NAME has no carrier" in a message. It may be empty. */
const char *carrier_cause(const struct attachment *attachment);

/* Whether it is a bond's leg whose PF is down or has no carrier, whatever its own link says. */
static inline bool carrier_leg_is_cut_off(const struct attachment *attachment)
{
	const struct device *device = attachment->device;

	return attachment->lease->settings.bond.leg && device->present &&
	       device->info.hardware.is_vf && device->info.pf_ifindex && device->info.no_carrier;
}

/* Takes in what a scan of a VF says of its PF. */
void carrier_note_pf(struct core *core, const struct device_info *vf);
/* Logs that a PF has lost its carrier under workloads, or has it again. */
void carrier_advance_pf(struct core *core, struct device *pf);
