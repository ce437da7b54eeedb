/* SPDX-License-Identifier: Apache-2.0 */
/* Reading a device back, which decides whether it is free. */
#include <net/if.h>

#include "attach/locate.h"
#include "attach/steps.h"
#include "base/text.h"
#include "kernel/bpf/programs.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/link/attributes.h"

#define IPOIB_LENGTH 20
#define IPOIB_GUID_AT 12

static int verify_names(const struct lease_op *op, struct error *error)
{
	const struct baseline *baseline = op->lease->baseline;
	const struct marker marker = marker_of(op->lease);
	const struct strv *altnames = &op->link.altnames;

	if (!text_equal(op->link.name, baseline->name))
		return error_set(error, -EUCLEAN, "its name is %s, not %s", op->link.name,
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

static int verify_vf(const struct lease_op *op, struct error *error)
{
	const struct vf_state *was = &op->lease->baseline->vf;
	const struct vf vf = lease_op_vf(op);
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

static int verify_link(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	const struct baseline *baseline = lease->baseline;
	const struct link *link = &op->link;
	int r = locate_on_host(op, error);

	if (r < 0)
		return r;
	if (lease->hardware.pci[0] && !text_equal(op->info.hardware.driver, lease->hardware.driver))
		return error_set(error, -EUCLEAN, "its driver is %s, not %s",
				 op->info.hardware.driver, lease->hardware.driver);
	if ((bool)(link->flags & IFF_UP) != baseline->up)
		return error_set(error, -EUCLEAN, "it is %s", baseline->up ? "down" : "up");
	r = verify_names(op, error);
	if (r == 0)
		r = verify_mac("MAC", &link->mac, &baseline->mac, error);
	if (r == 0 && lease->hardware.is_vf)
		r = verify_vf(op, error);
	if (r == 0 && lease_has_rdma(lease))
		r = rdma_verify(op, error);
	if (r == 0)
		r = attributes_verify(op->host, link->ifindex, baseline->attributes, error);
	if (r == 0)
		r = programs_verify(op->host, link->ifindex, op->paths->bpf_dir, lease->hardware.id,
				    baseline->programs, error);
	if (r == 0)
		r = host_addressing_verify(op->host, link->ifindex, baseline->addressing, error);
	if (r == 0 && baseline->sysctls)
		r = host_sysctls_verify(op->host, link, baseline->sysctls, error);
	return r;
}

int verify_baseline(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;

	if (op->gone)
		return 0;
	if (lease->kind == LEASE_LINK)
		return verify_link(op, error);
	if (lease->kind == LEASE_VFIO)
		return verify_vf(op, error);
	return op->at ? error_set(error, -EUCLEAN, "its macvlan is still there") : 0;
}
