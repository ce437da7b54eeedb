/* SPDX-License-Identifier: Apache-2.0 */
#include "core/shares.h"

#include "base/text.h"
#include "core/attachment.h"
#include "core/inventory.h"

static bool is_shared(const struct device *hca)
{
	return hca && hca->present && device_is_hca(hca);
}

static void add_shares(struct core *core, const struct device *hca)
{
	for (uint32_t i = 0; i < hca->pool->rdma_hca_max; i++) {
		char id[DEVICE_ID_SIZE];

		if (!TEXT_FORMAT(id, "%s:%u", hca->id, i) || !inventory_ensure(core, id))
			return;
	}
}

static void follow(const struct core *core, struct device *share)
{
	const struct device *hca = inventory_find(core, share->share_of);
	const int former_ifindex = share->facts.ifindex;
	uint64_t number;

	share->present = is_shared(hca) && text_to_u64(strrchr(share->id, ':') + 1, 10,
						       hca->pool->rdma_hca_max - 1, &number) == 0;
	share->pool = share->present ? hca->pool : NULL;
	share->facts.ifindex = 0;
	if (hca && hca->present) {
		share->facts = hca->facts;
		TEXT_COPY(share->facts.hardware.id, share->id);
		share->settling_until_usec = hca->settling_until_usec;
	}
	if (share->attachment && share->facts.ifindex != former_ifindex)
		attachment_hint(share->attachment);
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
}

bool shares_are_held(const struct core *core, const struct device *hca)
{
	char prefix[DEVICE_ID_SIZE + 1];

	TEXT_FORMAT(prefix, "%s:", hca->id);
	for (size_t i = inventory_position(core, prefix);
	     i < core->device_count && text_after(core->devices[i]->id, prefix); i++)
		if (core->devices[i]->attachment || core->devices[i]->damage)
			return true;
	return false;
}
