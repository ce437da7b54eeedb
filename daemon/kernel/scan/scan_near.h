/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct links;
struct netlink;
struct pci_functions;

/* Finds the links that bear on one device without listing all of the host's, by taking hints from
 * sysfs and checking them over netlink. `functions` holds the device's function and its PF, or
 * nothing. False: sysfs cannot vouch for the answer, as when it shows another namespace or the
 * link has others above or below it, so list them all. */
bool scan_near_links(struct netlink *netlink, const char *id, const struct pci_functions *functions,
		     struct links *ret);
