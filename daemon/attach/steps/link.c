/* SPDX-License-Identifier: Apache-2.0 */
/* The link's own state on the host. Most of it only a workload changes, so most steps only undo. */
#include <net/if.h>

#include "attach/locate.h"
#include "attach/paired_vf.h"
#include "attach/steps.h"
#include "base/text.h"
#include "kernel/bpf/programs.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_handover.h"
#include "kernel/ip/host_sysctls.h"
#include "kernel/link/attributes.h"
#include "model/route.h"

static int save_host_addresses(const struct lease_op *op, struct baseline *baseline,
			       struct error *error)
{
	const int r =
		host_addressing_read(op->host, op->link.ifindex, &baseline->addressing, error);

	baseline->up = op->link.flags & IFF_UP;
	return r < 0 ? r : host_sysctls_read(op->host, &op->link, &baseline->sysctls, error);
}

/* From here on they count as the policy's own, so a link that is reattached has them already. */
static int inherit_host_addresses(struct lease_op *op, struct error *error)
{
	CLEANUP(addressing_clear) struct addressing inherited = { 0 };
	struct settings *settings = &op->lease->settings;
	int r;

	if (!settings->inherit_addresses || settings->addressing.address_count > 0)
		return 0;
	r = host_handover_read(op->host, &op->link, &inherited, error);
	if (r < 0)
		return r;
	if (inherited.address_count == 0) {
		op->try_another = true;
		return error_set(error, -EADDRNOTAVAIL, NO_ADDRESS_TO_INHERIT);
	}
	addressing_drop_replaced(&inherited, &settings->addressing);
	return addressing_add_all(&settings->addressing, &inherited) < 0 ? error_no_memory(error)
									 : 0;
}

static int restore_host_addresses(struct lease_op *op, struct error *error)
{
	const struct baseline *baseline = op->lease->baseline;
	const struct link *link = &op->link;
	int first = 0, r = locate_refresh(op, error);

	if (r < 0)
		return r;
	/* Before the link is up, and acts on the defaults. */
	if (baseline->sysctls)
		first = host_sysctls_restore(op->host, link, baseline->sysctls, error);
	if ((bool)(link->flags & IFF_UP) != baseline->up)
		r = link_set_up(op->host, link->ifindex, baseline->up, first ? NULL : error);
	if (r == 0)
		r = host_addressing_restore(op->host, link->ifindex, baseline->addressing,
					    first ? NULL : error);
	return first ? first : r;
}

static int verify_host_addresses(struct lease_op *op, struct error *error)
{
	const struct baseline *baseline = op->lease->baseline;
	int r;

	if ((bool)(op->link.flags & IFF_UP) != baseline->up)
		return error_set(error, -EUCLEAN, "it is %s", baseline->up ? "down" : "up");
	r = host_addressing_verify(op->host, op->link.ifindex, baseline->addressing, error);
	if (r == 0 && baseline->sysctls)
		r = host_sysctls_verify(op->host, &op->link, baseline->sysctls, error);
	return r;
}

const struct step step_host_addresses = {
	.name = "host-addresses",
	.save = save_host_addresses,
	.apply = inherit_host_addresses,
	.undo = restore_host_addresses,
	.verify = verify_host_addresses,
	.undo_place = UNDO_ON_HOST,
};

static int save_names(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	TEXT_COPY(baseline->name, op->link.name);
	TEXT_COPY(baseline->kind, op->link.kind);
	TEXT_COPY(baseline->parent, op->link.parent);
	return strv_add_all(&baseline->altnames, &op->link.altnames) < 0 ? error_no_memory(error)
									 : 0;
}

/* Altnames go first: udev gives a link that returns to the host by itself its old name as one. */
static int restore_names(struct lease_op *op, struct error *error)
{
	const struct baseline *baseline = op->lease->baseline;
	const struct marker marker = marker_of(op->lease);
	const struct link *link = &op->link;
	int r = locate_refresh(op, error);

	for (size_t i = 0; r == 0 && i < link->altnames.count; i++) {
		const char *altname = link->altnames.items[i];

		if (!strv_contains(&baseline->altnames, altname) &&
		    !text_equal(altname, marker.text))
			r = link_remove_altname(op->host, link->ifindex, altname, error);
	}
	if (r == 0 && !text_equal(link->name, baseline->name)) {
		if (link->flags & IFF_UP)
			r = link_set_up(op->host, link->ifindex, false, error);
		if (r == 0)
			r = link_rename(op->host, link->ifindex, baseline->name, error);
		if (r == -EEXIST)
			error_set(error, r, "another link on the host has taken its name, %s",
				  baseline->name);
	}
	for (size_t i = 0; r == 0 && i < baseline->altnames.count; i++)
		if (!strv_contains(&link->altnames, baseline->altnames.items[i]))
			r = link_add_altname(op->host, link->ifindex, baseline->altnames.items[i],
					     error);
	return r < 0 ? r : paired_vf_return(op, error);
}

static int verify_names(struct lease_op *op, struct error *error)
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
	return paired_vf_verify(op, error);
}

const struct step step_names = {
	.name = "names",
	.save = save_names,
	.undo = restore_names,
	.verify = verify_names,
	.undo_place = UNDO_ON_HOST,
};

static int save_attributes(const struct lease_op *op, struct baseline *baseline,
			   struct error *error)
{
	return attributes_read(op->host, op->link.ifindex, &baseline->attributes, error);
}

static int set_mtu(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r;

	if (!lease->settings.mtu || lease->settings.mtu == op->link.mtu)
		return 0;
	r = link_set_mtu(op->at, op->link.ifindex, lease->settings.mtu, error);
	if (r < 0)
		error_prefix(error, r, "driver %s refused mtu=%u", lease->hardware.driver,
			     lease->settings.mtu);
	return r;
}

static int restore_attributes(struct lease_op *op, struct error *error)
{
	return attributes_restore(op->host, op->link.ifindex, op->lease->baseline->attributes,
				  error);
}

static int verify_attributes(struct lease_op *op, struct error *error)
{
	return attributes_verify(op->host, op->link.ifindex, op->lease->baseline->attributes,
				 error);
}

const struct step step_attributes = {
	.name = "attributes",
	.save = save_attributes,
	.apply = set_mtu,
	.undo = restore_attributes,
	.verify = verify_attributes,
	.undo_place = UNDO_ON_HOST,
};

static int save_programs(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	return programs_read(op->host, op->link.ifindex, op->paths->bpf_dir, op->lease->hardware.id,
			     &baseline->programs, error);
}

/* Undone before the attributes: an XDP program can limit the MTU and the features. */
static int remove_programs(struct lease_op *op, struct error *error)
{
	return programs_remove_others(op->host, op->link.ifindex, op->paths->bpf_dir,
				      op->lease->hardware.id, op->lease->baseline->programs, error);
}

static int verify_programs(struct lease_op *op, struct error *error)
{
	return programs_verify(op->host, op->link.ifindex, op->paths->bpf_dir,
			       op->lease->hardware.id, op->lease->baseline->programs, error);
}

const struct step step_programs = {
	.name = "programs",
	.save = save_programs,
	.undo = remove_programs,
	.verify = verify_programs,
	.undo_place = UNDO_ON_HOST,
};
