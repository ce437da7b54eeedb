/* SPDX-License-Identifier: Apache-2.0 */
/* The link of a share of an Ethernet HCA. RoCE needs one, to have an address and so a GID. It is a
 * macvlan or, where the network takes only the NIC's own MAC, an ipvlan. */
#include "attach/kind_ops.h"
#include "attach/locate.h"
#include "base/text.h"
#include "kernel/link/macvlan.h"

struct first_name {
	char text[LINK_NAME_SIZE];
};

/* An ipvlan has no MAC of its own, so until it is marked, its name tells whose it is. */
static struct first_name ipvlan_first_name(const struct lease *lease)
{
	struct first_name name;

	TEXT_FORMAT(name.text, STRAY_NAME_PREFIX "%.*s", STRAY_NAME_DIGITS, lease->token);
	return name;
}

static int take_new_link(struct lease_op *op, struct error *error)
{
	const int r = locate_in_pod(op, error);

	if (r < 0)
		return r;
	op->lease->pod_ifindex = (uint32_t)op->link.ifindex;
	return step_mark.apply(op, error);
}

static int add_macvlan(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;

	return macvlan_add(op->host, op->info.ifindex, op->netns_fd, lease->settings.name,
			   &lease->pod_mac, lease->settings.mtu, error)
		       ?: take_new_link(op, error);
}

static int add_ipvlan(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	int r = ipvlan_add(op->host, op->info.ifindex, op->netns_fd, ipvlan_first_name(lease).text,
			   lease->settings.mtu, error);

	if (r == 0)
		r = take_new_link(op, error);
	if (r == 0)
		r = link_rename(op->pod, op->link.ifindex, lease->settings.name, error);
	return r < 0 ? r : locate_refresh(op, error);
}

static int add(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	int r;

	lease->pod_ifindex = 0;
	r = lease->kind == LEASE_IPVLAN ? add_ipvlan(op, error) : add_macvlan(op, error);
	if (r == -EEXIST)
		error_set(error, r, "the workload has a link named %s already",
			  lease->settings.name);
	return r;
}

static int remove_link(struct lease_op *op, struct error *error)
{
	const int r = macvlan_remove(op->at, op->link.ifindex, error);

	if (r == 0)
		op->at = NULL;
	return r;
}

static int verify_removed(struct lease_op *op, struct error *error)
{
	return op->at ? error_set(error, -EUCLEAN, "its %s is still there",
				  lease_kinds[op->lease->kind].name)
		      : 0;
}

const struct step step_macvlan = {
	.name = "macvlan",
	.apply = add,
	.undo = remove_link,
	.verify = verify_removed,
	.undo_place = UNDO_AWAY,
};

static const char *unavailable(const struct device_info *info, bool settling)
{
	const char *reason = hca_ops.unavailable(info, settling);

	return reason || info->up ? reason : "its link is down";
}

/* Locally administered, and from the token, so that it is known before the link is made. */
static struct hwaddr mac_for_macvlan(const struct lease *lease)
{
	struct hwaddr mac = { .length = 6, .bytes = { 0x02 } };
	uint64_t token = 0;

	if (lease->settings.mac.length)
		return lease->settings.mac;
	text_to_u64(lease->token, 16, UINT64_MAX, &token);
	for (size_t i = 1; i < mac.length; i++)
		mac.bytes[i] = (uint8_t)(token >> (8 * i));
	return mac;
}

static int find(struct lease_op *op, struct error *error)
{
	const int r = hca_ops.find(op, error);

	if (r < 0)
		return r;
	if (op->lease->kind == LEASE_MACVLAN)
		op->lease->pod_mac = mac_for_macvlan(op->lease);
	return op->info.ifindex ? 0 : error_set(error, -ENODEV, "it has no link on the host");
}

/* It is made with its MAC, and marked only then. */
static int likeness(const struct lease *lease, const struct link *link, bool in_pod)
{
	if (!text_equal(link->kind, "macvlan"))
		return -1;
	return in_pod && hwaddr_equal(&link->mac, &lease->pod_mac);
}

static int ipvlan_likeness(const struct lease *lease, const struct link *link, bool in_pod)
{
	if (!text_equal(link->kind, "ipvlan"))
		return -1;
	return in_pod && text_equal(link->name, ipvlan_first_name(lease).text);
}

static int locate(struct lease_op *op, struct error *error)
{
	int r = locate_in_pod(op, error);

	if (r == -ENODEV && op->lease->was_attached)
		r = locate_elsewhere(op, error);
	return r == -ENODEV ? 0 : r;
}

/* It goes with the link below it. */
static int check(struct lease_op *op, struct error *error)
{
	int r = locate_in_pod(op, error);

	if (r != -ENODEV)
		return r;
	r = hca_ops.check(op, error);
	if (r >= 0)
		r = locate(op, error);
	if (r == 0 && op->at)
		return error_set(error, -ENODEV, "its link has left the workload");
	return r < 0 ? r : CHECK_ON_HOST;
}

const struct kind_ops ipvlan_ops = {
	.steps = STEPS_INTERFACE | STEPS_VERBS,
	.own_step = &step_macvlan,
	.unavailable = unavailable,
	.find = find,
	.likeness = ipvlan_likeness,
	.locate = locate,
	.check = check,
};

const struct kind_ops macvlan_ops = {
	.steps = STEPS_INTERFACE | STEPS_VERBS,
	.own_step = &step_macvlan,
	.unavailable = unavailable,
	.find = find,
	.likeness = likeness,
	.locate = locate,
	.check = check,
};
