/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "attach/lease_op_state.h"

/* Finding a leased link. A PCI device is known by its address. Nothing identifies any other link
 * for good, so it carries a marker: an altname with the lease's token. */

struct marker {
	char text[MARKER_SIZE];
};

/* Empty for a PCI device. */
struct marker marker_of(const struct lease *lease);
bool marker_is_one(const char *altname);

/* Each of these sets `at` and `link`. -ENODEV: it is not there. */
int locate_in_pod(struct lease_op *op, struct error *error);
int locate_on_host(struct lease_op *op, struct error *error);
int locate_elsewhere(struct lease_op *op, struct error *error); /* in any visible namespace */

/* Rebinds the driver and waits for the new link. */
int locate_after_rebind(struct lease_op *op, struct error *error);

/* Waits for a PCI device to have a link on the host, and then for udev to finish with it. */
int locate_wait_for_link(const char *id, struct device_info *ret, struct error *error);

/* Reads `link` again. */
int locate_refresh(struct lease_op *op, struct error *error);
