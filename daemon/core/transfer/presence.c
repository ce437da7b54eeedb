/* SPDX-License-Identifier: Apache-2.0 */
#include "core/transfer/presence.h"

#include "core/transfer/locate.h"

static int check_link(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	const struct surveyed *facts = &transfer->facts;
	int r = locate_in_pod(transfer, error);
	bool renamed;

	if (r != -ENODEV)
		return r;
	/* A link without a PCI address goes by the name that it has come home under. */
	renamed = !lease->hardware.pci[0] && locate_on_host(transfer, NULL) == 0;
	r = survey_one(renamed ? transfer->link.name : lease->hardware.id, &transfer->facts, error);
	if (r == -ENODEV)
		return error_set(error, r, "the device has disappeared%s",
				 lease->hardware.pci[0] ? "" : ", or has left the workload");
	if (r < 0)
		return r;
	if (!facts->ifindex)
		return error_set(error, -ENODEV, "its link has left the workload");
	if (facts->refusal[0])
		return error_set(error, -EBUSY, "its link is on the host, where %s",
				 facts->refusal);
	return PRESENCE_ON_HOST;
}

/* A VF that was removed and made again has its default driver, and none of its settings. */
static int check_vfio(struct transfer *transfer, struct error *error)
{
	const struct surveyed *facts = &transfer->facts;
	const int r = survey_one(transfer->lease->hardware.id, &transfer->facts, error);

	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "the device has disappeared") : r;
	if (vfio_is_driver(facts->hardware.driver))
		return PRESENCE_IN_PLACE;
	if (facts->in_use || facts->refusal[0])
		return error_set(error, -EBUSY, "the driver %s has it, and it is in use",
				 facts->hardware.driver);
	return PRESENCE_ON_HOST;
}

/* A macvlan goes with the link below it. */
static int check_share(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	int r = lease_has_link(lease) ? locate_in_pod(transfer, error) : -ENODEV;

	if (r != -ENODEV)
		return r;
	r = survey_one(hardware_hca_of(lease->hardware.id).text, &transfer->facts, error);
	if (r < 0)
		return r == -ENODEV ? error_set(error, r, "its HCA has disappeared") : r;
	if (!lease_has_link(lease))
		return PRESENCE_IN_PLACE;
	r = locate_anywhere(transfer, error);
	if (r == 0 && transfer->at)
		return error_set(error, -ENODEV, "its link has left the workload");
	return r < 0 ? r : PRESENCE_ON_HOST;
}

int presence_check(struct transfer *transfer, struct error *error)
{
	if (lease_is_share(transfer->lease))
		return check_share(transfer, error);
	return transfer->lease->kind == LEASE_VFIO ? check_vfio(transfer, error)
						   : check_link(transfer, error);
}
