/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/param.h>

#include "base/text.h"
#include "sources/deviceplugin/slots.h"
#include "sources/deviceplugin/slots_state.h"
#include "sources/deviceplugin/usage.h"
#include "core/availability.h"
#include "core/device.h"

/* What the books mean for one workload's choice of devices. */

struct applicant {
	const struct slots *slots;
	const struct owner *owner;
	const struct holder *holder;
	const char *doubt; /* why what it holds is not known, or NULL */
	struct plan *plan;
};

static bool is_pod(const struct applicant *applicant)
{
	return applicant->owner->is_pod;
}

static const struct holding *held(const struct applicant *applicant, const struct pool *pool,
				  enum resource_kind kind)
{
	return holder_holding(applicant->holder, resource_name(pool, kind).text);
}

static size_t needed(const struct applicant *applicant, const struct pool *pool,
		     enum resource_kind kind)
{
	uint64_t slots = 0, mbps = 0;

	for (size_t i = 0; i < applicant->plan->count; i++) {
		const struct iface_request *iface = &applicant->plan->ifaces[i];

		if (!text_equal(iface->interface->pool, pool->name))
			continue;
		slots++;
		if (iface->settings.vf.present[VF_MIN_TX_RATE])
			mbps += iface->settings.vf.value[VF_MIN_TX_RATE];
	}
	return kind == RESOURCE_SLOTS ? slots : howmany(mbps, pool->bandwidth_unit_mbps);
}

static bool lacks(const struct applicant *applicant, const struct pool *pool,
		  enum resource_kind kind)
{
	return held(applicant, pool, kind)->count < needed(applicant, pool, kind);
}

static const struct pool *first_lack(const struct applicant *applicant, enum resource_kind kind)
{
	const struct config *config = applicant->slots->core->config;

	for (size_t i = 0; i < config->pool_count; i++)
		if (lacks(applicant, &config->pools[i], kind))
			return &config->pools[i];
	return NULL;
}

static struct error describe_lack(const struct applicant *applicant, const struct pool *pool,
				  enum resource_kind kind)
{
	struct error text;

	if (applicant->doubt)
		error_write(&text, 0, "the pod needs \"%s: %zu\", and %s",
			    resource_name(pool, kind).text, needed(applicant, pool, kind),
			    applicant->doubt);
	else
		error_write(
			&text, 0,
			"the pod holds %zu, and needs \"%s: %zu\" in a container's resources.limits",
			held(applicant, pool, kind)->count, resource_name(pool, kind).text,
			needed(applicant, pool, kind));
	return text;
}

/* Only a pod can make a request, so no other workload is held to it. */
static int check_requests(const struct applicant *applicant, struct error *error)
{
	const struct config *config = applicant->slots->core->config;

	for (size_t i = 0; is_pod(applicant) && i < config->pool_count; i++) {
		const struct pool *pool = &config->pools[i];

		if (pool->require_request && lacks(applicant, pool, RESOURCE_SLOTS))
			return error_set(error, -EPERM, "pool %s has requireRequest: %s",
					 pool->name,
					 describe_lack(applicant, pool, RESOURCE_SLOTS).message);
	}
	return 0;
}

/* The Topology Manager puts slots where the rest of the pod is. Without it they are anywhere, and
 * the rest of the pod counts for more. */
static uint64_t choose_nodes(const struct holder *holder, const struct holding *slots)
{
	uint64_t slot_nodes = 0, rest = holder->cpu_nodes;

	for (size_t i = 0; i < slots->count; i++)
		if (slots->units[i].zone != ZONE_ANY)
			slot_nodes |= UINT64_C(1) << slots->units[i].zone;
	if (!rest)
		rest = holder->memory_nodes ? holder->memory_nodes : holder->device_nodes;
	if (rest & slot_nodes)
		return rest & slot_nodes;
	return rest ? rest : slot_nodes;
}

static void narrow_nodes(const struct applicant *applicant)
{
	for (size_t i = 0; is_pod(applicant) && i < applicant->plan->count; i++) {
		struct iface_request *iface = &applicant->plan->ifaces[i];
		const struct pool *pool =
			config_pool(applicant->slots->core->config, iface->interface->pool);

		if (applicant->holder)
			iface->numa_nodes = choose_nodes(applicant->holder,
							 held(applicant, pool, RESOURCE_SLOTS));
		iface->numa_unknown =
			applicant->doubt
				? applicant->doubt
				: "the kubelet has given the pod no dedicated CPUs, and no slot or other device on a NUMA node";
	}
}

static void rate_nearness(const char *root, const struct claim *claim,
			  struct candidates *candidates)
{
	const char *last_address = "";
	uint8_t nearness = 0;

	for (size_t i = 0; claim && claim->place_count && i < candidates->count; i++) {
		const struct hardware *hardware = candidates->items[i].hardware;
		const char *address = hardware->is_vf ? hardware->pf_pci : hardware->pci;

		if (!text_equal(address, last_address)) {
			const struct pci_place place = pci_place_of_address(root, address);

			nearness = 0;
			for (size_t j = 0; j < claim->place_count; j++)
				nearness = MAX(nearness,
					       pci_place_nearness(&place, &claim->places[j]));
			last_address = address;
		}
		candidates->items[i].nearness = nearness;
	}
}

static int withhold_device(const struct row *row, struct candidates *candidates,
			   struct candidate *candidate)
{
	struct strv *texts = &candidates->reasons;
	struct error reason;

	error_write(&reason, 0, "it is kept for %s, which holds a slot",
		    row->holder->title ? row->holder->title : "a new pod");
	if (strv_add(texts, reason.message) < 0)
		return -ENOMEM;
	candidate->availability = CANDIDATE_UNAVAILABLE;
	candidate->reason = texts->items[texts->count - 1];
	candidate->booked_mbps = 0;
	return 0;
}

static void withhold_bandwidth(const struct row *row, struct candidate *candidate)
{
	/* What is booked on a device that is leaving counts as leaving with it. */
	if (row->promised_mbps && candidate->availability == CANDIDATE_SOON) {
		candidate->availability = CANDIDATE_UNAVAILABLE;
		candidate->reason = "it is not free yet";
		candidate->booked_mbps = 0;
	}
	candidate->booked_mbps += row->promised_mbps;
}

/* With an applicant, only from where that wants more than it holds. */
static int withhold(const struct applicant *applicant, const struct balance *balance,
		    struct candidates *candidates)
{
	const bool bandwidth = !applicant || first_lack(applicant, RESOURCE_BANDWIDTH);

	for (size_t i = 0; i < balance->row_count; i++) {
		const struct row *row = &balance->rows[i];

		if (row->state == ROW_PROMISED &&
		    (!applicant || lacks(applicant, row->pool, RESOURCE_SLOTS)) &&
		    withhold_device(row, candidates, &candidates->items[i]) < 0)
			return -ENOMEM;
		if (bandwidth)
			withhold_bandwidth(row, &candidates->items[i]);
	}
	return 0;
}

static int try_choice(const struct applicant *applicant, const struct balance *balance, bool all,
		      struct candidates *candidates, struct error *error)
{
	if (withhold(all ? NULL : applicant, balance, candidates) < 0)
		return error_no_memory(error);
	return plan_choose(applicant->plan, candidates->items, candidates->count, NULL, error);
}

static int blame_lack(const struct applicant *applicant, struct error *error)
{
	int r = 0;

	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct pool *pool = first_lack(applicant, kind);

		if (pool && error)
			r = error_set(error, -ENOSPC, "%.750s; %.270s", error->message,
				      describe_lack(applicant, pool, kind).message);
	}
	return r;
}

static int make_promises(const struct slots *slots, const struct holder *except,
			 const struct candidates *candidates, struct balance *balance)
{
	const struct core *core = slots->core;
	const int r = slots_take_stock(slots, candidates, false, balance);

	for (size_t i = 0; r == 0 && i < core->config->pool_count; i++)
		balance_promise(balance, &core->config->pools[i], except, NULL);
	return r;
}

int slots_withhold(void *userdata, struct candidates *candidates)
{
	CLEANUP(balance_clear) struct balance balance = { 0 };
	const int r = make_promises(userdata, NULL, candidates, &balance);

	return r < 0 ? r : withhold(NULL, &balance, candidates);
}

/* Which devices are kept for the others is a guess. A pod that takes no more than it holds leaves
 * them enough whichever it takes, so the guess yields to it. */
static int keep_promises(const struct applicant *applicant, struct candidates *candidates,
			 struct error *error)
{
	const size_t size = candidates->count * sizeof(*candidates->items);
	CLEANUP(pointer_free) struct candidate *untouched = malloc(size + 1);
	CLEANUP(balance_clear) struct balance balance = { 0 };
	int r;

	if (!untouched ||
	    make_promises(applicant->slots, applicant->holder, candidates, &balance) < 0)
		return error_no_memory(error);
	memcpy(untouched, candidates->items, size);
	r = try_choice(applicant, &balance, true, candidates, error);
	if (r == -ENOSPC) {
		memcpy(candidates->items, untouched, size);
		r = try_choice(applicant, &balance, false, candidates, error);
	}
	if (r == -ENOSPC && is_pod(applicant))
		return blame_lack(applicant, error);
	return r == -ENOMEM ? r : 0;
}

int slots_constrain(void *userdata, const struct owner *owner, struct plan *plan,
		    struct candidates *candidates, struct error *error)
{
	const struct slots *slots = userdata;
	const struct claim *claim = slots_claim(slots, owner);
	const struct applicant applicant = {
		.slots = slots,
		.owner = owner,
		.holder = slots_live_holder(slots, owner),
		.doubt = claim && claim->doubt.message[0] ? claim->doubt.message : NULL,
		.plan = plan,
	};
	int r;

	r = check_requests(&applicant, error);
	if (r < 0)
		return r;
	narrow_nodes(&applicant);
	rate_nearness(slots->root, claim, candidates);
	return keep_promises(&applicant, candidates, error);
}
