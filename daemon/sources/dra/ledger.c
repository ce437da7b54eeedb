/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/ledger.h"

#include "base/array.h"
#include "base/text.h"
#include "model/owner.h"

int ledger_add_claim(struct ledger *ledger, const struct claim *claim)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < claim->grant_count; i++)
		r = ARRAY_APPEND(ledger->promises, ledger->promise_count,
				 (struct promise){ .claim = claim, .grant = &claim->grants[i] });
	return r;
}

bool ledger_device_fits(const struct ledger_device *device, const struct grant *grant)
{
	return device_names_fit(&device->names, grant) &&
	       text_equal(device->group->pool, grant->pool);
}

bool grant_is_named(const struct grant *grant, const struct settings *settings)
{
	const char *rest = settings->name[0] ? text_after(grant->request, settings->name) : NULL;

	return rest && (!rest[0] || rest[0] == '/');
}

bool promise_is_for(const struct promise *promise, const struct owner *owner)
{
	return owner && owner->is_pod && owner->pod_uid &&
	       text_equal(owner->pod_uid, promise->claim->pod_uid);
}

/* Lower is better: the interface's namesake, its very device, the least that is enough. */
static uint64_t rank(const struct grant *grant, const struct candidate *candidate)
{
	uint64_t result = !grant_is_named(grant, candidate->held);

	result = result << 1 | grant_is_shared(grant);
	result = result << 1 | (grant->mbps < candidate->booked_mbps);
	return result << 32 | grant->mbps;
}

static void join(struct promise *promise, struct ledger_device *device, bool held)
{
	if (!promise || !device)
		return;
	promise->device = device;
	promise->held = held;
	device->promise = promise;
}

static struct promise *promise_behind(const struct ledger *ledger,
				      const struct ledger_device *device)
{
	const struct candidate *candidate = device->candidate;
	struct promise *best = NULL;

	for (size_t i = 0; candidate->owner && i < ledger->promise_count; i++) {
		struct promise *promise = &ledger->promises[i];

		if (!promise->device && promise_is_for(promise, candidate->owner) &&
		    ledger_device_fits(device, promise->grant) &&
		    (!best || rank(promise->grant, candidate) < rank(best->grant, candidate)))
			best = promise;
	}
	return best;
}

static struct ledger_device *device_to_keep(const struct ledger *ledger, const struct grant *grant)
{
	struct ledger_device *best = NULL;

	for (size_t i = 0; i < ledger->device_count; i++) {
		struct ledger_device *device = &ledger->devices[i];

		if (!device->promise && ledger_device_is_open(device) &&
		    ledger_device_fits(device, grant) &&
		    (!best || device->candidate->availability < best->candidate->availability))
			best = device;
	}
	return best;
}

int ledger_settle(struct ledger *ledger, const struct candidate *candidates, size_t count)
{
	ledger->devices = calloc(count + 1, sizeof(*ledger->devices));
	if (!ledger->devices || capacity_gather(candidates, count, &ledger->capacity) < 0)
		return -ENOMEM;
	ledger->device_count = count;
	FOR_EACH_GROUP(group, ((struct pool_capacity){ ledger->capacity.groups,
						       ledger->capacity.group_count }))
		for (size_t i = 0; i < group->member_count; i++)
			ledger->devices[group->members[i] - candidates] = (struct ledger_device){
				.candidate = group->members[i],
				.group = group,
				.names = device_names(group->members[i]->hardware),
			};
	for (size_t i = 0; i < count; i++)
		join(promise_behind(ledger, &ledger->devices[i]), &ledger->devices[i], true);
	/* Those that name one device have no other choice. */
	for (int shared = 0; shared < 2; shared++)
		for (size_t i = 0; i < ledger->promise_count; i++) {
			struct promise *promise = &ledger->promises[i];

			if (!promise->device && grant_is_shared(promise->grant) == shared)
				join(promise, device_to_keep(ledger, promise->grant), false);
		}
	return 0;
}

void ledger_clear(struct ledger *ledger)
{
	capacity_clear(&ledger->capacity);
	free(ledger->devices);
	free(ledger->promises);
	*ledger = (struct ledger){ 0 };
}
