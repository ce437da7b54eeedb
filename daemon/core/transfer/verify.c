/* SPDX-License-Identifier: Apache-2.0 */
/* Reading a device back, which decides whether it is free. */
#include <net/if.h>

#include "base/text.h"
#include "core/transfer/locate.h"
#include "core/transfer/steps.h"
#include "kernel/attributes.h"
#include "kernel/host_addressing.h"
#include "kernel/host_sysctls.h"
#include "kernel/programs.h"

#define IPOIB_LENGTH 20
#define IPOIB_GUID_AT 12

static int verify_names(const struct transfer *transfer, struct error *error)
{
	const struct baseline *baseline = transfer->lease->baseline;
	const struct marker marker = marker_of(transfer->lease);
	const struct strv *altnames = &transfer->link.altnames;

	if (!text_equal(transfer->link.name, baseline->name))
		return error_set(error, -EUCLEAN, "its name is %s, not %s", transfer->link.name,
				 baseline->name);
	for (size_t i = 0; i < altnames->count; i++)
		if (!strv_contains(&baseline->altnames, altnames->items[i]) &&
		    !text_equal(altnames->items[i], marker.text))
			return error_set(error, -EUCLEAN, "it has the altname %s",
					 altnames->items[i]);
	for (size_t i = 0; i < baseline->altnames.count; i++)
		if (!strv_contains(altnames, baseline->altnames.items[i]))
			return error_set(error, -EUCLEAN, "it lacks the altname %s",
					 baseline->altnames.items[i]);
	return 0;
}

/* Before its port's GUID, the address has a queue pair's number, which a new link need not keep. */
static bool is_same_ipoib_port(const struct hwaddr *a, const struct hwaddr *b)
{
	return a->length == IPOIB_LENGTH && b->length == IPOIB_LENGTH &&
	       memcmp(a->bytes + IPOIB_GUID_AT, b->bytes + IPOIB_GUID_AT,
		      IPOIB_LENGTH - IPOIB_GUID_AT) == 0;
}

static int verify_mac(const char *what, const struct hwaddr *is, const struct hwaddr *was,
		      struct error *error)
{
	if (hwaddr_equal(is, was) || is_same_ipoib_port(is, was))
		return 0;
	return error_set(error, -EUCLEAN, "its %s is %s, not %s", what, hwaddr_text(is).text,
			 hwaddr_text(was).text);
}

static int verify_vf(const struct transfer *transfer, struct error *error)
{
	const struct vf_state *was = &transfer->lease->baseline->vf;
	const struct vf vf = transfer_vf(transfer);
	struct vf_state is;
	const int r = vf_read(&vf, &is, error);

	if (r < 0)
		return r;
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (was->settings.present[i] && is.settings.value[i] != was->settings.value[i])
			return error_set(error, -EUCLEAN, "its %s is %u, not %u",
					 vf_setting_name(i), is.settings.value[i],
					 was->settings.value[i]);
	return verify_mac("admin MAC", &is.admin_mac, &was->admin_mac, error);
}

static int verify_link(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;
	const struct baseline *baseline = lease->baseline;
	const struct link *link = &transfer->link;
	int r = locate_on_host(transfer, error);

	if (r < 0)
		return r;
	if (lease->hardware.pci[0] &&
	    !text_equal(transfer->facts.hardware.driver, lease->hardware.driver))
		return error_set(error, -EUCLEAN, "its driver is %s, not %s",
				 transfer->facts.hardware.driver, lease->hardware.driver);
	if ((bool)(link->flags & IFF_UP) != baseline->up)
		return error_set(error, -EUCLEAN, "it is %s", baseline->up ? "down" : "up");
	r = verify_names(transfer, error);
	if (r == 0)
		r = verify_mac("MAC", &link->mac, &baseline->mac, error);
	if (r == 0 && lease->hardware.is_vf)
		r = verify_vf(transfer, error);
	if (r == 0 && lease_has_rdma(lease))
		r = rdma_verify(transfer, error);
	if (r == 0)
		r = attributes_verify(transfer->host, link->ifindex, baseline->attributes, error);
	if (r == 0)
		r = programs_verify(transfer->host, link->ifindex, transfer->paths->bpf_dir,
				    lease->hardware.id, baseline->programs, error);
	if (r == 0)
		r = host_addressing_verify(transfer->host, link->ifindex, baseline->addressing,
					   error);
	if (r == 0 && baseline->sysctls)
		r = host_sysctls_verify(transfer->host, link, baseline->sysctls, error);
	return r;
}

int verify_baseline(struct transfer *transfer, struct error *error)
{
	const struct lease *lease = transfer->lease;

	if (transfer->gone)
		return 0;
	if (lease->kind == LEASE_LINK)
		return verify_link(transfer, error);
	if (lease->kind == LEASE_VFIO)
		return verify_vf(transfer, error);
	return transfer->at ? error_set(error, -EUCLEAN, "its macvlan is still there") : 0;
}
