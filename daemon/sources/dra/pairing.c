/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/pairing.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "model/owner.h"
#include "plan/select.h"

#include "vfplug.h"

/* The first choice is nearly always right, and a search that is bound to fail must end. */
#define STEPS_MAX 2000

/* One of the pod's grants that it has no device for. */
struct offer {
	const struct promise *promise;
	const struct ledger_device *sample; /* any device that it stands for; NULL: none is here */
	uint16_t pin;
	const struct need *need; /* that has taken it */
};

struct need {
	struct iface_request *iface;
	uint32_t rate_mbps;
	uint32_t rail;
	bool named; /* an offer has its name */
	struct offer *offer;
};

struct pairing {
	struct offer *offers;
	size_t offer_count;
	struct need needs[VFPLUG_INTERFACES_MAX];
	size_t need_count;
	unsigned steps;
	const struct need *stuck; /* the first that found nothing */
};

static void pairing_clear(struct pairing *pairing)
{
	free(pairing->offers);
}

static int gather_offers(const struct ledger *ledger, const struct owner *owner,
			 struct pairing *pairing)
{
	for (size_t i = 0; i < ledger->promise_count; i++) {
		struct offer offer = { .promise = &ledger->promises[i],
				       .pin = (uint16_t)(pairing->offer_count + 1) };

		if (offer.promise->held || !promise_is_for(offer.promise, owner))
			continue;
		for (size_t j = 0; !offer.sample && j < ledger->device_count; j++)
			if (ledger_device_fits(&ledger->devices[j], offer.promise->grant))
				offer.sample = &ledger->devices[j];
		/* The grants of one PF share their devices. */
		for (size_t j = pairing->offer_count; j-- > 0;)
			if (pairing->offers[j].sample == offer.sample &&
			    text_equal(pairing->offers[j].promise->grant->device,
				       offer.promise->grant->device))
				offer.pin = pairing->offers[j].pin;
		if (ARRAY_APPEND(pairing->offers, pairing->offer_count, offer) < 0)
			return -ENOMEM;
	}
	return 0;
}

static bool is_of_pool(const struct offer *offer, const struct need *need)
{
	return text_equal(offer->promise->grant->pool, need->iface->interface->pool);
}

static bool has_name(const struct offer *offer, const struct need *need)
{
	return is_of_pool(offer, need) &&
	       grant_is_named(offer->promise->grant, &need->iface->settings);
}

/* The hardest to please go first, and otherwise they keep their order. */
static int compare_needs(const void *left, const void *right)
{
	const struct need *a = left, *b = right;

	if (a->named != b->named || !a->rail != !b->rail)
		return a->named != b->named ? b->named - a->named : !a->rail - !b->rail;
	if (a->rate_mbps != b->rate_mbps)
		return a->rate_mbps > b->rate_mbps ? -1 : 1;
	return a->iface < b->iface ? -1 : 1;
}

/* A claim holds although a reload has given its pool to the device plugin. */
static bool takes_a_claim(const struct pairing *pairing, const struct need *need)
{
	for (size_t i = 0; i < pairing->offer_count; i++)
		if (is_of_pool(&pairing->offers[i], need))
			return true;
	return need->iface->pool->dra;
}

static void gather_needs(struct plan *plan, struct pairing *pairing)
{
	size_t first = 0;

	for (size_t i = 0; i < plan->count; i++) {
		struct iface_request *iface = &plan->ifaces[i];
		struct need need = { iface, settings_vf(&iface->settings, VF_MIN_TX_RATE), 0, false,
				     NULL };

		if (iface->interface != plan->ifaces[first].interface)
			first = i;
		if (!iface->pool || !takes_a_claim(pairing, &need))
			continue;
		need.rail = interface_rail(iface->interface, (uint32_t)(i - first));
		for (size_t j = 0; j < pairing->offer_count; j++)
			need.named |= has_name(&pairing->offers[j], &need);
		pairing->needs[pairing->need_count++] = need;
	}
	qsort(pairing->needs, pairing->need_count, sizeof(*pairing->needs), compare_needs);
}

/* One interface gets at most one share of an HCA. */
static bool sibling_has_hca(const struct pairing *pairing, const struct need *need,
			    const struct device_group *group)
{
	for (const struct need *other = pairing->needs; group->shares && other < need; other++)
		if (other->iface->interface == need->iface->interface && other->offer->sample &&
		    other->offer->sample->group->pf == group->pf)
			return true;
	return false;
}

static bool suits(const struct pairing *pairing, const struct offer *offer, const struct need *need)
{
	const struct grant *grant = offer->promise->grant;

	if (offer->need || !is_of_pool(offer, need) || (need->named && !has_name(offer, need)) ||
	    (grant_is_shared(grant) && grant->mbps < need->rate_mbps))
		return false;
	return !offer->sample || ((!need->rail || need->rail == offer->sample->group->rail) &&
				  !sibling_has_hca(pairing, need, offer->sample->group));
}

/* The least bandwidth first, and otherwise they keep their order. */
static int compare_offers(const void *left, const void *right)
{
	const struct promise *a = ((const struct offer *)left)->promise;
	const struct promise *b = ((const struct offer *)right)->promise;

	if (a->grant->mbps != b->grant->mbps)
		return a->grant->mbps < b->grant->mbps ? -1 : 1;
	return a < b ? -1 : 1;
}

static bool pair_from(struct pairing *pairing, size_t index)
{
	struct need *need = &pairing->needs[index];

	if (index == pairing->need_count)
		return true;
	for (size_t i = 0; i < pairing->offer_count && pairing->steps < STEPS_MAX; i++) {
		struct offer *offer = &pairing->offers[i];

		if (!suits(pairing, offer, need))
			continue;
		pairing->steps++;
		offer->need = need;
		need->offer = offer;
		if (pair_from(pairing, index + 1))
			return true;
		offer->need = NULL;
	}
	if (!pairing->stuck)
		pairing->stuck = need;
	return false;
}

static int refuse_need(const struct pairing *pairing, struct error *error)
{
	const struct need *need = pairing->stuck;
	char rail[32] = "", rate[48] = "";

	if (need->rail)
		TEXT_FORMAT(rail, " on rail %u", need->rail);
	if (need->rate_mbps)
		TEXT_FORMAT(rate, " with a bandwidth of %uM", need->rate_mbps);
	return error_set(
		error, -EPERM,
		"%s of policy \"%s\" needs a claim on a device of pool %s%s%s, and %s",
		need->iface->settings.name, need->iface->policy->name, need->iface->interface->pool,
		rail, rate,
		pairing->offer_count
			? "the pod's claims have no such device for it"
			: "the pod has none; vfplugctl admission-policy --dra adds claims to new pods");
}

/* A VF that is named by itself is not one of those that its PF stands for. */
static void pin_devices(const struct ledger *ledger, const struct pairing *pairing,
			struct candidates *candidates)
{
	for (size_t i = 0; i < pairing->need_count; i++) {
		const struct offer *offer = pairing->needs[i].offer;
		const struct grant *grant = offer->promise->grant;

		pairing->needs[i].iface->pin = offer->pin;
		for (size_t j = 0; j < ledger->device_count; j++)
			if (ledger_device_fits(&ledger->devices[j], grant) &&
			    (!candidates->items[j].pin || !grant_is_shared(grant)))
				candidates->items[j].pin = offer->pin;
	}
}

static int check_supply(const struct ledger *ledger, const struct offer *offer, struct error *error)
{
	const struct candidate *sample = offer->sample ? offer->sample->candidate : NULL;
	const struct promise *promise = offer->promise;

	for (size_t i = 0; i < ledger->device_count; i++)
		if (ledger->devices[i].candidate->pin == offer->pin &&
		    ledger_device_is_open(&ledger->devices[i]))
			return 0;
	if (!sample)
		return error_set(error, -ENOSPC, "claim %s has %s, which is not in pool %s now",
				 promise->claim->name, promise->grant->device,
				 promise->grant->pool);
	return error_set(error, -ENOSPC, "claim %s has %s of pool %s, where nothing is free: %s: %s%s",
			 promise->claim->name, promise->grant->device, promise->grant->pool,
			 sample->hardware->id, sample->holder ? "it is held by " : "",
			 sample->holder ?: sample->reason ?: "another interface needs it");
}

/* The scheduler has weighed the claims against each other, and knows better than a claim that is
 * still here. Were they kept from each other after a loss of devices, none would get the rest. So
 * only a VF that another claim names is kept from a grant of its PF. */
static bool is_kept(const struct promise *promise, const struct candidate *candidate,
		    const struct pairing *pairing)
{
	for (size_t i = 0; candidate->pin && i < pairing->need_count; i++)
		if (pairing->needs[i].offer->pin == candidate->pin)
			return !grant_is_shared(promise->grant) &&
			       grant_is_shared(pairing->needs[i].offer->promise->grant);
	return true;
}

static int withhold(const struct ledger *ledger, const struct owner *owner,
		    const struct pairing *pairing, bool bandwidth, struct candidates *candidates)
{
	for (size_t i = 0; i < ledger->device_count; i++) {
		const struct promise *promise = ledger->devices[i].promise;
		struct candidate *candidate = &candidates->items[i];

		if (!promise || promise_is_for(promise, owner))
			continue;
		if (!promise->held && is_kept(promise, candidate, pairing) &&
		    candidates_withhold(candidates, i, "it is kept for the claim of %s/%s",
					promise->claim->namespace, promise->claim->pod_name) < 0)
			return -ENOMEM;
		if (bandwidth)
			candidate->booked_mbps = MAX(candidate->booked_mbps, promise->grant->mbps);
	}
	return 0;
}

/* The scheduler counts a rate only in a grant of a PF. */
static bool has_uncounted_rate(const struct plan *plan, const struct pairing *pairing)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->count; i++)
		count += settings_vf(&plan->ifaces[i].settings, VF_MIN_TX_RATE) > 0;
	for (size_t i = 0; i < pairing->need_count; i++)
		count -= pairing->needs[i].rate_mbps > 0 &&
			 grant_is_shared(pairing->needs[i].offer->promise->grant);
	return count > 0;
}

int pairing_withhold(const struct ledger *ledger, struct candidates *candidates)
{
	return withhold(ledger, NULL, &(struct pairing){ 0 }, true, candidates);
}

int pairing_constrain(const struct ledger *ledger, const struct owner *owner, struct plan *plan,
		      struct candidates *candidates, struct error *error)
{
	CLEANUP(pairing_clear) struct pairing pairing = { 0 };
	int r = gather_offers(ledger, owner, &pairing);

	if (r < 0)
		return error_no_memory(error);
	ARRAY_SORT(pairing.offers, pairing.offer_count, compare_offers);
	if (owner->is_pod)
		gather_needs(plan, &pairing);
	if (!pair_from(&pairing, 0))
		return refuse_need(&pairing, error);
	pin_devices(ledger, &pairing, candidates);
	if (withhold(ledger, owner, &pairing, has_uncounted_rate(plan, &pairing), candidates) < 0)
		return error_no_memory(error);
	for (size_t i = 0; r == 0 && i < pairing.need_count; i++)
		r = check_supply(ledger, pairing.needs[i].offer, error);
	return r;
}
