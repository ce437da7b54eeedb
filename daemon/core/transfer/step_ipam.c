/* SPDX-License-Identifier: Apache-2.0 */
/* Getting the addresses, from the policy or from a CNI plugin, and giving them back. */
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/route.h"
#include "base/text.h"
#include "core/store/debt.h"
#include "core/transfer/address_table.h"
#include "core/transfer/steps.h"
#include "kernel/cni.h"
#include "kernel/pod_routing.h"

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

static int ask_plugin(struct transfer *transfer, struct error *error)
{
	CLEANUP(debt_clear) struct debt debt = { 0 };
	const char *state_dir = transfer->paths->state_dir;
	struct cni_call call;
	uint64_t now_usec;
	int r;

	if (debt_from_lease(transfer->lease, &debt) < 0)
		return error_no_memory(error);
	r = debt_save(state_dir, &debt, error);
	if (r < 0)
		return r;
	now_usec = clock_now_usec();
	call = debt_call(
		&debt, transfer->paths->runtime_dir, &transfer->cni_path, transfer->netns_path,
		transfer->deadline_usec > now_usec ? transfer->deadline_usec - now_usec : 1);
	r = cni_add(&call, &transfer->lease->assigned, error);
	if (r == -ENOENT)
		debt_remove(state_dir, debt.token);
	transfer->lease->ipam_refused = is_refusal(r);
	return r;
}

static int tell_plugin(struct transfer *transfer, struct error *error)
{
	CLEANUP(debt_clear) struct debt debt = { 0 };
	struct cni_call call;

	if (debt_from_lease(transfer->lease, &debt) < 0)
		return error_no_memory(error);
	call = debt_call(&debt, transfer->paths->runtime_dir, &transfer->cni_path,
			 transfer->netns_path, transfer->ipam_del_timeout_usec);
	return cni_del(&call, error);
}

static int get_addresses(struct transfer *transfer, struct error *error)
{
	struct lease *lease = transfer->lease;
	int r;

	addressing_clear(&lease->assigned);
	r = lease->settings.ipam ? ask_plugin(transfer, error) : 0;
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
static int assign(struct transfer *transfer, struct error *error)
{
	CLEANUP(addressing_clear) struct addressing passed_over = { 0 };
	struct lease *lease = transfer->lease;
	const bool has_choice = lease->settings.ipam && !ipam_follows_link(lease);
	enum address_scope scope = has_choice ? ADDRESS_IN_VLAN : ADDRESS_IN_NETWORK;

	if (transfer->keep_address)
		return 0;
	for (;;) {
		int r = get_addresses(transfer, error);
		bool last = !has_choice || transfer->cancelled;

		if (r < 0)
			return r;
		if (addressing_shared(&lease->assigned, &passed_over)) {
			last |= scope == ADDRESS_IN_NETWORK;
			scope = ADDRESS_IN_NETWORK;
			addressing_clear(&passed_over);
		}
		r = address_table_add(transfer->addresses, lease, scope, error);
		if (r != -EADDRINUSE || last)
			return r;
		if (addressing_add_all(&passed_over, &lease->assigned) < 0)
			return error_no_memory(error);
		r = tell_plugin(transfer, error);
		if (r < 0)
			return r;
	}
}

/* A plugin that fails keeps no device back: the debt stays on disk, and is collected later. */
static int give_back(struct transfer *transfer, struct error *error)
{
	const char *state_dir = transfer->paths->state_dir;
	struct lease *lease = transfer->lease;
	int r = 0;

	if (transfer->keep_address)
		return 0;
	address_table_remove(transfer->addresses, lease);
	if (!lease->settings.ipam || transfer->debt_left)
		return 0;
	if (lease->assigned.address_count > 0 || debt_exists(state_dir, lease->token))
		r = tell_plugin(transfer, error);
	/* Refusing both is what a plugin does with a config that it cannot read, and always will.
	 */
	if (lease->ipam_refused && is_refusal(r))
		r = 0;
	addressing_clear(&lease->assigned);
	transfer->debt_left = r < 0 || debt_remove(state_dir, lease->token) < 0;
	if (r < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "its address is not free yet: %s", error->message);
	return 0;
}

/* After the move and before the move back, since dhcp works on the link in the workload. */
const struct step step_ipam = { "ipam", assign, give_back, UNDO_ANYWHERE };
