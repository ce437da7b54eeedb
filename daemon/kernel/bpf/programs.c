/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/bpf/programs.h"

#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>

#include "base/array.h"
#include "base/error.h"
#include "base/json.h"
#include "kernel/bpf/counters_pins.h"
#include "kernel/bpf/counters_tc.h"
#include "kernel/netlink/message.h"
#include "kernel/ns/netns.h"
#include "kernel/link/link_message.h"

enum hook {
	HOOK_XDP_SKB,
	HOOK_XDP_DRIVER,
	HOOK_XDP_OFFLOAD,
	HOOK_TCX_INGRESS,
	HOOK_TCX_EGRESS,
	HOOK_COUNT,
};

static const struct {
	const char *key; /* in stored baselines */
	const char *name;
	int xdp_attribute; /* 0: a tcx hook */
	uint32_t xdp_mode;
	enum tc_side side;
} hooks[HOOK_COUNT] = {
	[HOOK_XDP_SKB] = { "xdpSkb", "generic XDP", IFLA_XDP_SKB_PROG_ID, XDP_FLAGS_SKB_MODE, 0 },
	[HOOK_XDP_DRIVER] = { "xdpDriver", "native XDP", IFLA_XDP_DRV_PROG_ID, XDP_FLAGS_DRV_MODE,
			      0 },
	[HOOK_XDP_OFFLOAD] = { "xdpOffload", "offloaded XDP", IFLA_XDP_HW_PROG_ID,
			       XDP_FLAGS_HW_MODE, 0 },
	[HOOK_TCX_INGRESS] = { "tcxIngress", "tcx ingress", 0, 0, TC_SIDE_INGRESS },
	[HOOK_TCX_EGRESS] = { "tcxEgress", "tcx egress", 0, 0, TC_SIDE_EGRESS },
};

struct program {
	enum hook hook;
	uint32_t id;
	uint32_t link_id; /* 0: it has none, or it is an XDP link, which the kernel does not tell */
};

/* Those of one hook are together, in the order in which they run. */
struct programs {
	struct program *items;
	size_t count;
};

/* What runs inside the link's namespace needs. */
struct visit {
	int ifindex;
	enum tc_side side;
	struct tcx_chain chain;
	int program_fd;
};

static int add(struct programs *programs, enum hook hook, uint32_t id, uint32_t link_id)
{
	return ARRAY_APPEND(programs->items, programs->count,
			    (struct program){ hook, id, link_id });
}

static bool is_kept(const struct programs *keep, const struct program *program)
{
	for (size_t i = 0; keep && i < keep->count; i++)
		if (keep->items[i].hook == program->hook && keep->items[i].id == program->id)
			return true;
	return false;
}

static int parse_xdp(struct nlmsghdr *message, void *programs)
{
	const struct nlattr *xdp;

	if (!link_reply_header(message))
		return -EBADMSG;
	xdp = nlmsg_find_attr(message, sizeof(struct ifinfomsg), IFLA_XDP);
	for (enum hook hook = 0; hooks[hook].xdp_attribute; hook++) {
		uint32_t id = 0;

		if (!netlink_get(netlink_nested(xdp, hooks[hook].xdp_attribute), &id, sizeof(id)))
			return -EBADMSG;
		if (id && add(programs, hook, id, 0) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int query_inside(void *userdata)
{
	struct visit *visit = userdata;

	return tcx_query(visit->ifindex, visit->side, &visit->chain);
}

static int read_tcx(struct netlink *netlink, int ifindex, const struct pins *pins, enum hook hook,
		    struct programs *programs)
{
	struct visit visit = { .ifindex = ifindex, .side = hooks[hook].side };
	int r = netns_run(netlink_netns_fd(netlink), query_inside, &visit);
	uint32_t own_link_id = 0;

	if (r == 0)
		r = pins_link_id(pins, visit.side, &own_link_id);
	if (r < 0)
		return r == -EOPNOTSUPP ? 0 : r;
	for (uint32_t i = 0; r == 0 && i < visit.chain.count; i++)
		if (own_link_id == 0 || visit.chain.link_ids[i] != own_link_id)
			r = add(programs, hook, visit.chain.program_ids[i],
				visit.chain.link_ids[i]);
	return r;
}

int programs_read(struct netlink *netlink, int ifindex, const char *bpf_dir, const char *id,
		  struct programs **ret, struct error *error)
{
	CLEANUP(programs_free) struct programs *programs = calloc(1, sizeof(*programs));
	struct pins pins;
	int r;

	if (!programs)
		return error_no_memory(error);
	r = netlink_send(netlink, link_query(0, ifindex, 0), parse_xdp, programs, error);
	if (r < 0)
		return error_prefix(error, r, "cannot list the link's XDP programs");
	r = pins_locate(bpf_dir, id, &pins);
	for (enum hook hook = HOOK_TCX_INGRESS; r == 0 && hook < HOOK_COUNT; hook++)
		r = read_tcx(netlink, ifindex, &pins, hook, programs);
	if (r < 0)
		return error_errno(error, r, "cannot list the link's tcx programs");
	*ret = TAKE_PTR(programs);
	return 0;
}

/* -EBUSY: a BPF link holds the hook. */
static int clear_xdp(struct netlink *netlink, int ifindex, enum hook hook, struct error *error)
{
	struct nl_msg *message = link_request(RTM_SETLINK, 0, ifindex);
	struct nlattr *xdp = netlink_nest_start(&message, IFLA_XDP);

	netlink_put_u32(&message, IFLA_XDP_FD, -1);
	netlink_put_u32(&message, IFLA_XDP_FLAGS, hooks[hook].xdp_mode);
	netlink_nest_end(&message, xdp);
	return netlink_send(netlink, message, NULL, NULL, error);
}

/* Returns the descriptor of the one BPF link with that program and ifindex, in any namespace.
 * -ENOENT: there is none. -ENOTUNIQ: there are several. */
static int find_xdp_link(int ifindex, uint32_t program_id)
{
	CLEANUP(fd_close) int found = -1;
	uint32_t link_id = 0;
	int r;

	while ((r = bpf_link_get_next_id(link_id, &link_id)) == 0) {
		CLEANUP(fd_close) int fd = bpf_link_get_fd_by_id(link_id);
		struct bpf_link_info info = { 0 };
		uint32_t size = sizeof(info);

		/* It is going or coming. */
		if (fd == -ENOENT || fd == -EAGAIN)
			continue;
		if (fd < 0)
			return fd;
		/* Some other kinds of link cannot describe themselves; XDP links always can. */
		if (bpf_obj_get_info_by_fd(fd, &info, &size) < 0 ||
		    info.type != BPF_LINK_TYPE_XDP || info.prog_id != program_id ||
		    info.xdp.ifindex != (uint32_t)ifindex)
			continue;
		if (found >= 0)
			return -ENOTUNIQ;
		found = TAKE_FD(fd);
	}
	return r == -ENOENT && found >= 0 ? TAKE_FD(found) : r;
}

/* Nothing in the kernel's interface leads from a device to its XDP link, or from the link to a
 * namespace. But if a link holds our hook before and after the search, and the search finds only
 * one, then that is it. */
static int remove_xdp(struct netlink *netlink, int ifindex, enum hook hook, uint32_t program_id,
		      struct error *error)
{
	CLEANUP(fd_close) int link_fd = -1;
	int r = clear_xdp(netlink, ifindex, hook, error);

	if (r != -EBUSY)
		return r;
	link_fd = find_xdp_link(ifindex, program_id);
	r = clear_xdp(netlink, ifindex, hook, error);
	if (r != -EBUSY || link_fd == -ENOENT)
		return r;
	if (link_fd == -ENOTUNIQ)
		return error_set(
			error, link_fd,
			"its BPF link cannot be told from one with the same program and ifindex in another namespace");
	r = link_fd < 0 ? link_fd : bpf_link_detach(link_fd);
	return r < 0 ? error_errno(error, r, "cannot detach its BPF link") : 0;
}

static int detach_inside(void *userdata)
{
	const struct visit *visit = userdata;

	return tcx_detach(visit->ifindex, visit->side, visit->program_fd);
}

static int remove_tcx(struct netlink *netlink, int ifindex, enum hook hook, uint32_t program_id,
		      uint32_t link_id, struct error *error)
{
	CLEANUP(fd_close)
	int fd = link_id ? bpf_link_get_fd_by_id(link_id) : bpf_prog_get_fd_by_id(program_id);
	struct visit visit = { .ifindex = ifindex, .side = hooks[hook].side, .program_fd = fd };
	int r = fd;

	if (fd >= 0)
		r = link_id ? bpf_link_detach(fd)
			    : netns_run(netlink_netns_fd(netlink), detach_inside, &visit);
	/* -ENOENT: its owner was quicker. */
	return r < 0 && r != -ENOENT ? error_errno(error, r, "cannot detach it") : 0;
}

int programs_remove_others(struct netlink *netlink, int ifindex, const char *bpf_dir,
			   const char *id, const struct programs *keep, struct error *error)
{
	CLEANUP(programs_free) struct programs *found = NULL;
	int first = programs_read(netlink, ifindex, bpf_dir, id, &found, error);

	for (size_t i = 0; found && i < found->count; i++) {
		const struct program *program = &found->items[i];
		const enum hook hook = program->hook;
		struct error cause = { "" };
		int r;

		if (is_kept(keep, program))
			continue;
		if (hooks[hook].xdp_attribute)
			r = remove_xdp(netlink, ifindex, hook, program->id, &cause);
		else
			r = remove_tcx(netlink, ifindex, hook, program->id, program->link_id,
				       &cause);
		if (r < 0 && first == 0)
			first = error_set(error, r, "cannot remove the %s program %u: %s",
					  hooks[hook].name, program->id, cause.message);
	}
	return first;
}

int programs_verify(struct netlink *netlink, int ifindex, const char *bpf_dir, const char *id,
		    const struct programs *keep, struct error *error)
{
	CLEANUP(programs_free) struct programs *found = NULL;
	const int r = programs_read(netlink, ifindex, bpf_dir, id, &found, error);

	for (size_t i = 0; found && i < found->count; i++)
		if (!is_kept(keep, &found->items[i]))
			return error_set(error, -EUCLEAN, "the %s program %u is still attached",
					 hooks[found->items[i].hook].name, found->items[i].id);
	return r;
}

void programs_to_json(const struct programs *programs, struct json *object)
{
	struct json *ids = NULL;

	for (size_t i = 0; i < programs->count; i++) {
		const struct program *program = &programs->items[i];

		if (i == 0 || program->hook != program[-1].hook)
			ids = json_add_array(object, hooks[program->hook].key);
		json_add_u64(ids, NULL, program->id);
	}
}

int programs_from_json(const struct json *object, struct programs **ret)
{
	CLEANUP(programs_free) struct programs *programs = calloc(1, sizeof(*programs));

	if (!programs)
		return -ENOMEM;
	if (!json_is_object(object))
		return -EINVAL;
	for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
		const struct json *ids = json_get(object, hooks[hook].key);

		if ((ids && !json_is_array(ids)) || json_length(ids) > TCX_PROGRAMS_MAX)
			return -EINVAL;
		for (size_t i = 0; i < json_length(ids); i++) {
			uint32_t program_id;

			if (json_to_u32(json_at(ids, i), &program_id) < 0)
				return -EINVAL;
			if (add(programs, hook, program_id, 0) < 0)
				return -ENOMEM;
		}
	}
	*ret = TAKE_PTR(programs);
	return 0;
}

void programs_free(struct programs **programs)
{
	if (*programs)
		free((*programs)->items);
	pointer_free(programs);
}
