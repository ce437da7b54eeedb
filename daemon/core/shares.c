/* SPDX-License-Identifier: Apache-2.0 */
#include "core/shares.h"

#include "base/text.h"
#include "core/attachment.h"

static bool is_shared(const struct device *hca)
{
	return hca && hca->present && device_is_hca(hca);
}

static void add_shares(struct core *core, const struct device *hca)
{
	for (uint32_t i = 0; i < hca->pool->rdma_hca_max; i++) {
		char id[DEVICE_ID_SIZE];

		if (!TEXT_FORMAT(id, "%s:%u", hca->id, i) || !device_ensure(core, id))
			return;
	}
}

static void follow(const struct core *core, struct device *share)
{
	const struct device *hca = device_find(core, share->share_of);
	const int former_ifindex = share->info.ifindex;
	uint64_t number;

	share->present = is_shared(hca) && text_to_u64(strrchr(share->id, ':') + 1, 10,
						       hca->pool->rdma_hca_max - 1, &number) == 0;
	share->pool = share->present ? hca->pool : NULL;
	share->info.ifindex = 0;
	if (hca && hca->present) {
		share->info = hca->info;
		TEXT_COPY(share->info.hardware.id, share->id);
		share->settling_until_usec = hca->settling_until_usec;
	}
	if (share->attachment && share->info.ifindex != former_ifindex)
		attachment_recheck(share->attachment);
}

struct share_span shares_of(const struct core *core, const struct device *hca)
{
	char prefix[DEVICE_ID_SIZE + 1];
	struct share_span span;

	TEXT_FORMAT(prefix, "%s:", hca->id);
	span.first = span.end = device_position(core, prefix);
	while (span.end < core->device_count && text_after(core->devices[span.end]->id, prefix))
		span.end++;
	return span;
}

static bool is_held(const struct device *share)
{
	return device_lease(share) != DEVICE_UNLEASED;
}

static size_t count_held(const struct core *core, struct share_span span)
{
	size_t count = 0;

	for (size_t i = span.first; i < span.end; i++)
		count += is_held(core->devices[i]);
	return count;
}

/* Shares that were leased under a higher rdmaHcaMax count towards the new one. */
static void withdraw_surplus(const struct core *core, const struct device *hca)
{
	const struct share_span span = shares_of(core, hca);
	const size_t held = count_held(core, span), max = hca->pool->rdma_hca_max;
	size_t count = held;

	for (size_t i = span.first; i < span.end; i++) {
		struct device *share = core->devices[i];

		if (share->present && (is_held(share) ? held : ++count) > max) {
			share->present = false;
			share->pool = NULL;
		}
	}
}

/* A share sorts after its HCA, so the loop comes to those that it adds. */
void shares_follow(struct core *core)
{
	for (size_t i = 0; i < core->device_count; i++) {
		struct device *device = core->devices[i];

		if (device->share_of[0])
			follow(core, device);
		else if (is_shared(device) && !device->past_limit)
			add_shares(core, device);
	}
	for (size_t i = 0; i < core->device_count; i++)
		if (is_shared(core->devices[i]))
			withdraw_surplus(core, core->devices[i]);
}

bool shares_are_held(const struct core *core, const struct device *hca)
{
	return count_held(core, shares_of(core, hca)) > 0;
}
