/* SPDX-License-Identifier: Apache-2.0 */
/* The link of a share of an Ethernet HCA. RoCE needs one, to have an address and so a GID. */
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"
#include "kernel/macvlan.h"

static int add(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	int r = macvlan_add(transfer->host, transfer->facts.ifindex, transfer->netns_fd,
			    lease->settings.name, &lease->pod_mac, lease->settings.mtu, error);

	if (r == -EEXIST)
		return error_set(error, r, "the workload has a link named %s already",
				 lease->settings.name);
	lease->pod_ifindex = 0;
	if (r == 0)
		r = locate_in_pod(transfer, error);
	if (r < 0)
		return r;
	lease->pod_ifindex = (uint32_t)transfer->link.ifindex;
	return step_mark.apply(transfer, error);
}

static int remove_link(struct transfer *transfer, struct error *error)
{
	const int r = macvlan_remove(transfer->at, transfer->link.ifindex, error);

	if (r == 0)
		transfer->at = NULL;
	return r;
}

const struct step step_macvlan = { "macvlan", add, remove_link, UNDO_AWAY };
