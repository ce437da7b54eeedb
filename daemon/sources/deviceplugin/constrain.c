/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/param.h>

#include "base/text.h"
#include "sources/deviceplugin/slots.h"

/* What the pods' allocations mean for one workload's choice of devices. */

struct choice {
	const struct slots *slots;
	const struct config *config;
	bool is_pod;
	const struct pod *pod;
	const char *unknown; /* why what it holds is not known, or NULL */
	struct plan *plan;
	const struct owner *owner;
	const struct candidates *candidates;
};

static const struct unit_list *held(const struct choice *choice, const struct pool *pool,
				    enum resource_kind kind)
{
	return pod_allocation(choice->pod, resource_name(pool, kind).text);
}

static size_t needed(const struct choice *choice, const struct pool *pool, enum resource_kind kind)
{
	uint64_t slots = 0, mbps = 0;

	for (size_t i = 0; i < choice->plan->count; i++) {
		const struct iface_request *iface = &choice->plan->ifaces[i];

		if (!text_equal(iface->interface->pool, pool->name))
			continue;
		slots++;
		mbps += settings_vf(&iface->settings, VF_MIN_TX_RATE);
	}
	/* A live policy adds to what the pod has, which its requests must cover too. */
	for (size_t i = 0; slots > 0 && i < choice->candidates->count; i++) {
		const struct candidate *candidate = &choice->candidates->items[i];

		if (candidate->owner != choice->owner || !text_equal(candidate->pool, pool->name))
			continue;
		slots++;
		mbps += settings_vf(candidate->held, VF_MIN_TX_RATE);
	}
	return kind == RESOURCE_SLOTS ? slots : howmany(mbps, pool->bandwidth_unit_mbps);
}

static bool lacks(const struct choice *choice, const struct pool *pool, enum resource_kind kind)
{
	return held(choice, pool, kind)->count < needed(choice, pool, kind);
}

static const struct pool *first_lack(const struct choice *choice, enum resource_kind kind)
{
	for (size_t i = 0; i < choice->config->pool_count; i++)
		if (lacks(choice, &choice->config->pools[i], kind))
			return &choice->config->pools[i];
	return NULL;
}

static struct error describe_lack(const struct choice *choice, const struct pool *pool,
				  enum resource_kind kind)
{
	struct error text;

	if (choice->unknown)
		error_write(&text, 0, "the pod needs \"%s: %zu\", and %s",
			    resource_name(pool, kind).text, needed(choice, pool, kind),
			    choice->unknown);
	else
		error_write(
			&text, 0,
			"the pod holds %zu, and needs \"%s: %zu\" in a container's resources.limits",
			held(choice, pool, kind)->count, resource_name(pool, kind).text,
			needed(choice, pool, kind));
	return text;
}

/* Only a pod can make a request, so no other workload is held to it. */
static int check_requests(const struct choice *choice, struct error *error)
{
	for (size_t i = 0; choice->is_pod && i < choice->config->pool_count; i++) {
		const struct pool *pool = &choice->config->pools[i];

		if (pool->require_request && lacks(choice, pool, RESOURCE_SLOTS))
			return error_set(error, -EPERM, "pool %s has requireRequest: %s",
					 pool->name,
					 describe_lack(choice, pool, RESOURCE_SLOTS).message);
		if (pool->require_bandwidth_request && lacks(choice, pool, RESOURCE_BANDWIDTH))
			return error_set(error, -EPERM, "pool %s has requireBandwidthRequest: %s",
					 pool->name,
					 describe_lack(choice, pool, RESOURCE_BANDWIDTH).message);
	}
	return 0;
}

/* The Topology Manager puts slots where the rest of the pod is. Without it they are anywhere, and
 * the rest of the pod counts for more. */
static uint64_t choose_nodes(const struct pod *pod, const struct unit_list *slots)
{
	uint64_t slot_nodes = 0, rest = pod->cpu_nodes;

	for (size_t i = 0; i < slots->count; i++)
		if (slots->units[i].zone != ZONE_ANY)
			slot_nodes |= UINT64_C(1) << slots->units[i].zone;
	if (!rest)
		rest = pod->memory_nodes ? pod->memory_nodes : pod->device_nodes;
	if (rest & slot_nodes)
		return rest & slot_nodes;
	return rest ? rest : slot_nodes;
}

static void narrow_nodes(const struct choice *choice)
{
	for (size_t i = 0; choice->is_pod && i < choice->plan->count; i++) {
		struct iface_request *iface = &choice->plan->ifaces[i];
		const struct pool *pool = config_pool(choice->config, iface->interface->pool);

		if (choice->pod) {
			iface->cpus = choice->pod->cpus;
			iface->numa_nodes =
				choose_nodes(choice->pod, held(choice, pool, RESOURCE_SLOTS));
		}
		iface->numa_unknown =
			choice->unknown
				? choice->unknown
				: "the kubelet has given the pod no dedicated CPUs, and no slot or other device on a NUMA node";
	}
}

static void rate_nearness(const char *root, const struct pod_lookup *lookup,
			  struct candidates *candidates)
{
	const char *last_address = "";
	uint8_t nearness = 0;

	for (size_t i = 0; lookup && lookup->place_count && i < candidates->count; i++) {
		const struct hardware *hardware = candidates->items[i].hardware;
		const char *address = hardware->is_vf ? hardware->pf_pci : hardware->pci;

		if (!text_equal(address, last_address)) {
			const struct pci_place place = pci_place_of_address(root, address);

			nearness = 0;
			for (size_t j = 0; j < lookup->place_count; j++)
				nearness = MAX(nearness,
					       pci_place_nearness(&place, &lookup->places[j]));
			last_address = address;
		}
		candidates->items[i].nearness = nearness;
	}
}

static void withhold_bandwidth(const struct device_usage *device, struct candidate *candidate)
{
	/* What is booked on a device that is leaving counts as leaving with it. */
	if (device->pending_mbps && candidate->availability == CANDIDATE_SOON) {
		candidate->availability = CANDIDATE_UNAVAILABLE;
		candidate->reason = "it is not free yet";
		candidate->booked_mbps = 0;
	}
	candidate->booked_mbps += device->pending_mbps;
}

/* With a choice, only from where that needs more than it holds. */
static int withhold(const struct choice *choice, const struct usage *usage,
		    struct candidates *candidates)
{
	const bool bandwidth = !choice || first_lack(choice, RESOURCE_BANDWIDTH);

	for (size_t i = 0; i < usage->count; i++) {
		const struct device_usage *device = &usage->devices[i];

		if (device->state == USAGE_PENDING &&
		    (!choice || lacks(choice, device->pool, RESOURCE_SLOTS)) &&
		    candidates_withhold(candidates, i, "it is kept for %s, which holds a slot",
					device->pod->title ?: "a new pod") < 0)
			return -ENOMEM;
		if (bandwidth)
			withhold_bandwidth(device, &candidates->items[i]);
	}
	return 0;
}

static int try_choice(const struct choice *choice, const struct usage *usage, bool all,
		      struct candidates *candidates, struct error *error)
{
	if (withhold(all ? NULL : choice, usage, candidates) < 0)
		return error_no_memory(error);
	return plan_choose(choice->plan, candidates->items, candidates->count, NULL, error);
}

static int blame_lack(const struct choice *choice, struct error *error)
{
	int r = 0;

	for (enum resource_kind kind = 0; kind < RESOURCE_KIND_COUNT; kind++) {
		const struct pool *pool = first_lack(choice, kind);

		if (pool && !pool->dra && error)
			r = error_set(error, -ENOSPC, "%.750s; %.270s", error->message,
				      describe_lack(choice, pool, kind).message);
	}
	return r;
}

static int set_aside_for_others(const struct slots *slots, const struct pod *except,
				const struct candidates *candidates, struct usage *usage)
{
	const int r = slots_usage(slots, candidates, false, usage);

	for (size_t i = 0; r == 0 && i < usage->config->pool_count; i++)
		usage_set_aside(usage, &usage->config->pools[i], except, NULL);
	return r;
}

int slots_withhold(void *userdata, struct candidates *candidates)
{
	CLEANUP(usage_clear) struct usage usage = { 0 };
	const int r = set_aside_for_others(userdata, NULL, candidates, &usage);

	return r < 0 ? r : withhold(NULL, &usage, candidates);
}

/* Which devices are kept for the others is a guess. A pod that takes no more than it holds leaves
 * them enough whichever it takes, so the guess yields to it. */
static int keep_pending(const struct choice *choice, struct candidates *candidates,
			struct error *error)
{
	const size_t size = candidates->count * sizeof(*candidates->items);
	CLEANUP(pointer_free) struct candidate *untouched = malloc(size + 1);
	CLEANUP(usage_clear) struct usage usage = { 0 };
	int r;

	if (!untouched || set_aside_for_others(choice->slots, choice->pod, candidates, &usage) < 0)
		return error_no_memory(error);
	memcpy(untouched, candidates->items, size);
	r = try_choice(choice, &usage, true, candidates, error);
	if (r == -ENOSPC) {
		memcpy(candidates->items, untouched, size);
		r = try_choice(choice, &usage, false, candidates, error);
	}
	if (r == -ENOSPC && choice->is_pod)
		return blame_lack(choice, error);
	return r == -ENOMEM ? r : 0;
}

int slots_constrain(void *userdata, const struct owner *owner, struct plan *plan,
		    struct candidates *candidates, struct error *error)
{
	const struct slots *slots = userdata;
	const struct pod_lookup *lookup = slots_lookup(slots, owner);
	const struct choice choice = {
		.slots = slots,
		.config = view_config(slots->core),
		.is_pod = owner->is_pod,
		.pod = slots_live_pod(slots, owner),
		.unknown = lookup && lookup->unknown.message[0] ? lookup->unknown.message : NULL,
		.plan = plan,
		.owner = owner,
		.candidates = candidates,
	};
	const int r = check_requests(&choice, error);

	if (r < 0)
		return r;
	narrow_nodes(&choice);
	rate_nearness(slots->root, lookup, candidates);
	return keep_pending(&choice, candidates, error);
}
