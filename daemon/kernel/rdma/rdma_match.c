/* SPDX-License-Identifier: Apache-2.0 */
/* Picking a port from a list, without system calls. */
#include "kernel/rdma/rdma.h"

#include "base/text.h"
#include "kernel/link/link.h"

const struct rdma_device *rdma_of_link(const struct rdma_devices *devices, int ifindex,
				       const char *pci)
{
	for (size_t i = 0; ifindex > 0 && i < devices->count; i++)
		if (devices->items[i].ifindex == ifindex)
			return &devices->items[i];
	for (size_t i = 0; pci && pci[0] && i < devices->count; i++)
		if (text_equal(devices->items[i].pci, pci))
			return &devices->items[i];
	return NULL;
}

/* A card that bonds in hardware names one of the links, and another after a failover. */
const struct rdma_device *rdma_of_bond(const struct rdma_devices *devices,
				       const struct links *links, int ifindex, bool *ret_several)
{
	const struct rdma_device *found = NULL;

	*ret_several = false;
	for (size_t i = 0; i < links->count; i++) {
		const struct link *link = &links->items[i];
		const struct rdma_device *port =
			link->master == ifindex ? rdma_of_link(devices, link->ifindex, link->parent)
						: NULL;

		*ret_several |= port && found && port != found;
		found = port ?: found;
	}
	return *ret_several ? NULL : found;
}

/* 0: it is another port. The higher, the surer. Outside the host, no port shows a PCI address. */
static int likeness(const struct rdma_device *port, const struct rdma_device *known, int ifindex)
{
	if (ifindex > 0 && port->ifindex == ifindex)
		return 4;
	/* Without a PCI function, a device that has lost its link is about to end. */
	if ((ifindex > 0 && !known->pci[0]) || port->port != known->port)
		return 0;
	if (port->index == known->index)
		return 3;
	if (port->pci[0])
		return text_equal(port->pci, known->pci) ? 2 : 0;
	return !port->ifindex && text_equal(port->name, known->name);
}

const struct rdma_device *rdma_recognise(const struct rdma_devices *devices,
					 const struct rdma_device *known, int ifindex)
{
	const struct rdma_device *best = NULL;
	int best_likeness = 0;

	for (size_t i = 0; i < devices->count; i++) {
		const int score = likeness(&devices->items[i], known, ifindex);

		if (score > best_likeness) {
			best = &devices->items[i];
			best_likeness = score;
		}
	}
	return best;
}
