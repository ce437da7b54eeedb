/* SPDX-License-Identifier: Apache-2.0 */
/* Getting the addresses, from the policy or from IPAM, and giving them back. */
#include "attach/builtin_ipam.h"
#include "attach/steps.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "ipam/address_table.h"
#include "ipam/cni.h"
#include "kernel/ip/pod_routing.h"
#include "kernel/netlink/netlink.h"
#include "model/route.h"
#include "store/ipam_record.h"

bool ipam_follows_link(const struct lease *lease)
{
	CLEANUP(json_free) struct json *json = NULL;
	const char *ipam = lease->settings.ipam, *type;

	if (!ipam || json_parse(ipam, strlen(ipam), &json, NULL) < 0)
		return false;
	type = json_get_text(json, "type");
	return type && text_equal(type, "dhcp");
}

/* The plugin ran to its end and said no, or could not be run. */
static bool is_refusal(int code)
{
	return code == -EREMOTEIO || code == -ENOEXEC;
}

static struct cni_call call_until(const struct lease_op *op, const struct ipam_record *record,
				  uint64_t deadline_usec)
{
	const uint64_t now_usec = clock_now_usec();

	return (struct cni_call){ record, &op->cni_path, op->paths->runtime_dir, op->netns_path,
				  deadline_usec > now_usec ? deadline_usec - now_usec : 1 };
}

static int ask_plugin(struct lease_op *op, struct error *error)
{
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	struct cni_call call;
	const char *state_dir = op->paths->state_dir;
	int r;

	if (ipam_record_from_lease(op->lease, &record) < 0)
		return error_no_memory(error);
	r = ipam_record_save(state_dir, &record, error);
	if (r < 0)
		return r;
	call = call_until(op, &record, op->deadline_usec);
	r = cni_add(&call, &op->lease->assigned, error);
	if (r == -ENOENT)
		ipam_record_remove(state_dir, record.token);
	op->lease->ipam_refused = is_refusal(r);
	return r;
}

static int tell_plugin(struct lease_op *op, struct error *error)
{
	CLEANUP(ipam_record_clear) struct ipam_record record = { 0 };
	const struct cni_call call =
		call_until(op, &record, clock_now_usec() + op->ipam_del_timeout_usec);

	if (ipam_record_from_lease(op->lease, &record) < 0)
		return error_no_memory(error);
	return cni_del(&call, error);
}

static int get_addresses(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;
	int r;

	addressing_clear(&lease->assigned);
	r = lease->settings.ipam ? ask_plugin(op, error) : 0;
	if (r < 0)
		return r;
	addressing_drop_replaced(&lease->assigned, &lease->settings.addressing);
	if (addressing_add_all(&lease->assigned, &lease->settings.addressing) < 0)
		return error_no_memory(error);
	pod_routes_prune(&lease->assigned);
	return 0;
}

/* A plugin knows only what it gave under one network's name. So an address that is taken goes back
 * and the next is asked for, until the plugin repeats itself. Only then will one do that another
 * pool has, which may be on another switch. */
static int assign(struct lease_op *op, struct error *error)
{
	CLEANUP(addressing_clear) struct addressing passed_over = { 0 };
	struct lease *lease = op->lease;
	const bool has_choice = lease->settings.ipam && !ipam_follows_link(lease);
	enum address_scope scope = has_choice ? ADDRESS_IN_VLAN : ADDRESS_IN_NETWORK;

	for (;;) {
		int r = get_addresses(op, error);
		bool last = !has_choice || op->cancelled;

		if (r < 0)
			return r;
		if (addressing_shared(&lease->assigned, &passed_over)) {
			last |= scope == ADDRESS_IN_NETWORK;
			scope = ADDRESS_IN_NETWORK;
			addressing_clear(&passed_over);
		}
		r = address_table_add(op->addresses, lease, scope, error);
		if (r != -EADDRINUSE || last)
			return r;
		if (addressing_add_all(&passed_over, &lease->assigned) < 0)
			return error_no_memory(error);
		r = tell_plugin(op, error);
		if (r < 0)
			return r;
	}
}

/* A plugin that fails keeps no device back: the record stays on disk, and is collected later. */
static int give_back(struct lease_op *op, struct error *error)
{
	const struct lease *lease = op->lease;
	const int r = tell_plugin(op, error);

	/* A plugin that cannot read its config refuses both calls, and always will. */
	if (r == 0 || (lease->ipam_refused && is_refusal(r)))
		op->del_failed = ipam_record_remove(op->paths->state_dir, lease->token) < 0;
	else
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "its address is not free yet: %s", error->message);
	return 0;
}

static int pause_for(struct lease_op *op, int (*call)(struct lease_op *op, struct error *error),
		     uint64_t deadline_usec, struct error *error)
{
	op->ipam_deadline_usec = deadline_usec;
	if (!op->may_pause)
		return call(op, error);
	/* Every pod on the node may be waiting here. */
	netlink_trim(op->host);
	netlink_trim(op->pod);
	op->ipam_call = call;
	return -EINPROGRESS;
}

static int apply(struct lease_op *op, struct error *error)
{
	if (op->keep_address)
		return 0;
	if (op->lease->settings.address_space[0])
		return builtin_ipam_apply(op, error);
	return op->lease->settings.ipam ? pause_for(op, assign, op->deadline_usec, error)
					: assign(op, error);
}

static int undo(struct lease_op *op, struct error *error)
{
	struct lease *lease = op->lease;

	if (op->keep_address)
		return 0;
	if (lease->settings.address_space[0]) {
		builtin_ipam_undo(op);
		return 0;
	}
	address_table_remove(op->addresses, lease);
	if (!lease->settings.ipam || op->del_failed ||
	    !(lease->assigned.address_count > 0 ||
	      ipam_record_exists(op->paths->state_dir, lease->token)))
		return 0;
	addressing_clear(&lease->assigned);
	/* It stays so if the call is given up. */
	op->del_failed = true;
	return pause_for(op, give_back, clock_now_usec() + op->ipam_del_timeout_usec, error);
}

/* After the move and before the move back, since dhcp works on the link in the workload. */
const struct step step_ipam = { .name = "ipam", .apply = apply, .undo = undo };
