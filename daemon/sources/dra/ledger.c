/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/ledger.h"

#include "base/array.h"
#include "base/text.h"
#include "model/owner.h"
#include "sources/dra/text_index.h"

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

static struct promise *promise_behind(const struct ledger *ledger, const struct text_index *by_pod,
				      const struct ledger_device *device)
{
	const struct candidate *candidate = device->candidate;
	struct promise *best = NULL;

	if (!candidate->owner || !candidate->owner->pod_uid)
		return NULL;
	FOR_EACH_INDEXED(entry, by_pod, candidate->owner->pod_uid) {
		struct promise *promise = &ledger->promises[entry->position];

		if (!promise->device && promise_is_for(promise, candidate->owner) &&
		    ledger_device_fits(device, promise->grant) &&
		    (!best || rank(promise->grant, candidate) < rank(best->grant, candidate)))
			best = promise;
	}
	return best;
}

static int join_held(struct ledger *ledger)
{
	CLEANUP(text_index_clear) struct text_index by_pod = { 0 };

	for (size_t i = 0; i < ledger->promise_count; i++)
		if (text_index_add(&by_pod, ledger->promises[i].claim->pod_uid, i) < 0)
			return -ENOMEM;
	text_index_sort(&by_pod);
	for (size_t i = 0; i < ledger->device_count; i++)
		join(promise_behind(ledger, &by_pod, &ledger->devices[i]), &ledger->devices[i],
		     true);
	return 0;
}

static struct ledger_device *device_to_keep(const struct ledger *ledger,
					    const struct text_index *open_by_name,
					    const struct grant *grant)
{
	struct ledger_device *best = NULL;

	FOR_EACH_INDEXED(entry, open_by_name, grant->device) {
		struct ledger_device *device = &ledger->devices[entry->position];

		if (!device->promise && ledger_device_fits(device, grant) &&
		    (!best || device->candidate->availability < best->candidate->availability))
			best = device;
	}
	return best;
}

static int join_kept(struct ledger *ledger)
{
	CLEANUP(text_index_clear) struct text_index open_by_name = { 0 };

	for (size_t i = 0; i < ledger->device_count; i++) {
		const struct device_names *names = &ledger->devices[i].names;

		if (ledger_device_is_open(&ledger->devices[i]) &&
		    (text_index_add(&open_by_name, names->own.text, i) < 0 ||
		     text_index_add(&open_by_name, names->shared.text, i) < 0))
			return -ENOMEM;
	}
	text_index_sort(&open_by_name);
	/* Those that name one device have no other choice. */
	for (int shared = 0; shared < 2; shared++)
		for (size_t i = 0; i < ledger->promise_count; i++) {
			struct promise *promise = &ledger->promises[i];

			if (!promise->device && grant_is_shared(promise->grant) == shared)
				join(promise, device_to_keep(ledger, &open_by_name, promise->grant),
				     false);
		}
	return 0;
}

int ledger_settle(struct ledger *ledger, const struct candidate *candidates, size_t count)
{
	ledger->devices = calloc(count + 1, sizeof(*ledger->devices));
	ledger->first_on_pfs = calloc(count + 1, sizeof(*ledger->first_on_pfs));
	if (!ledger->devices || !ledger->first_on_pfs ||
	    capacity_gather(candidates, count, &ledger->capacity) < 0)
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
	for (size_t i = count; i-- > 0;) {
		struct ledger_device *device = &ledger->devices[i];
		const size_t pf = (size_t)(device->group->pf - ledger->capacity.pfs);

		device->next_on_pf = ledger->first_on_pfs[pf];
		ledger->first_on_pfs[pf] = device;
	}
	return join_held(ledger) ?: join_kept(ledger);
}

void ledger_clear(struct ledger *ledger)
{
	capacity_clear(&ledger->capacity);
	free(ledger->devices);
	free(ledger->first_on_pfs);
	free(ledger->promises);
	*ledger = (struct ledger){ 0 };
}
