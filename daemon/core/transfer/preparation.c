/* SPDX-License-Identifier: Apache-2.0 */
#include "core/transfer/preparation.h"

#include <linux/netlink.h>
#include <net/if_arp.h>
#include <sys/random.h>

#include "base/text.h"
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"
#include "kernel/netlink.h"
#include "kernel/pci.h"

#define GUID_FIRST_BYTE (UINT64_C(0xff) << 56)
#define GUID_LOCAL (UINT64_C(0x02) << 56)

static int bind_to_vfio(struct preparation *preparation, struct error *error)
{
	const struct hardware *hardware = &preparation->facts.hardware;
	struct origin origin = { .known = true };
	struct vfio_group group;
	int r = vfio_group_check(preparation->id, &preparation->facts.group, error);

	if (r < 0)
		return r;
	if (!preparation->origin.known) {
		TEXT_COPY(origin.driver, hardware->driver);
		TEXT_COPY(origin.name, hardware->name);
		r = origin_save(preparation->paths->runtime_dir, preparation->id, &origin, error);
		if (r < 0)
			return r;
		preparation->origin = origin;
	}
	return vfio_bind(preparation->id, &group, error);
}

static int give_back(struct preparation *preparation, struct error *error)
{
	const struct origin origin = preparation->origin;
	int r = vfio_unbind(preparation->id, origin.driver, error);

	if (r < 0)
		return error_prefix(error, r, "cannot take it from " VFIO_DRIVER);
	r = origin_remove(preparation->paths->runtime_dir, preparation->id);
	if (r < 0)
		return error_errno(error, r, "cannot remove the record of its driver");
	preparation->origin = (struct origin){ .known = false };
	if (origin.name[0])
		locate_wait_for_link(preparation->id, &preparation->facts, NULL);
	return 0;
}

static int write_random_guids(const struct vf *vf, struct error *error)
{
	uint64_t guid;

	if (getrandom(&guid, sizeof(guid), 0) < 0)
		return error_errno(error, -errno, "cannot make a GUID");
	guid = (guid & ~GUID_FIRST_BYTE) | GUID_LOCAL;
	return vf_guids_write(vf, &(struct vf_guids){ true, guid, guid }, error);
}

/* On Ethernet the driver derives the GUID from the admin MAC. */
static int write_own_mac(const struct vf *vf, int ifindex, struct error *error)
{
	CLEANUP(link_clear) struct link link = { 0 };
	const int r = link_get(vf->host, ifindex, &link, error);

	return r < 0 ? r : vf_assign_mac(vf, ifindex, &link.mac, error);
}

static int write_identity(const struct preparation *preparation, struct error *error)
{
	CLEANUP(netlink_free) struct netlink *host = NULL;
	const struct surveyed *facts = &preparation->facts;
	CLEANUP(fd_close) int lock = pf_lock(preparation->paths, facts->hardware.pf_pci, error);
	struct vf vf = { NULL, facts->pf_ifindex, facts->hardware.vf_index, facts->pf_driver };
	int r;

	if (lock < 0)
		return lock;
	r = netlink_open(-1, NETLINK_ROUTE, &host);
	if (r < 0)
		return error_errno(error, r, "cannot open a netlink socket");
	vf.host = host;
	return facts->hardware.link_type == ARPHRD_INFINIBAND
		       ? write_random_guids(&vf, error)
		       : write_own_mac(&vf, facts->ifindex, error);
}

static int give_guid(struct preparation *preparation, struct error *error)
{
	int r = write_identity(preparation, error);

	if (r == 0)
		r = pci_rebind(preparation->id, preparation->facts.hardware.driver, error);
	if (r == 0)
		r = locate_wait_for_link(preparation->id, &preparation->facts, error);
	return r < 0 ? error_prefix(error, r, "its GUID is zero, which breaks rdma_cm") : 0;
}

static int act(struct preparation *preparation, struct error *error)
{
	const struct surveyed *facts = &preparation->facts;

	if (preparation->kind == PREPARATION_UNBIND)
		return give_back(preparation, error);
	/* The survey that asked for this may be seconds old. */
	if (facts->in_use || facts->refusal[0])
		return 0;
	return preparation->kind == PREPARATION_BIND ? bind_to_vfio(preparation, error)
						     : give_guid(preparation, error);
}

int preparation_run(struct preparation *preparation, struct error *error)
{
	int r = survey_one(preparation->id, &preparation->facts, error);

	if (r == 0)
		r = act(preparation, error);
	preparation->surveyed = survey_one(preparation->id, &preparation->facts, NULL) == 0;
	if (preparation->surveyed && preparation->kind == PREPARATION_GUID)
		survey_add_rdma(&preparation->facts, 1, NULL);
	return r;
}
