/* SPDX-License-Identifier: Apache-2.0 */
#include "core/addresses.h"

#include "base/error.h"
#include "base/text.h"
#include "plan/plan.h"
#include "core/device.h"
#include "core/attachment.h"

static bool is_neighbour(const struct attachment *attachment, const struct attachment *other)
{
	return other && other->workload && other->workload != attachment->workload &&
	       !other->release_wanted &&
	       (text_equal(other->lease->pool, attachment->lease->pool) ||
		plan_same_network(&other->lease->settings, &attachment->lease->settings));
}

int addresses_check(const struct attachment *attachment, const struct addressing *wanted,
		    struct error *error)
{
	const struct core *core = attachment->core;

	for (size_t i = 0; wanted->address_count > 0 && i < core->device_count; i++) {
		const struct attachment *other = core->devices[i]->attachment;
		const struct ip *ip = is_neighbour(attachment, other)
					      ? addressing_shared(wanted, &other->lease->assigned)
					      : NULL;

		if (ip)
			return error_set(error, -EADDRINUSE, "the address %s is held by %s",
					 ip_text(ip).text, owner_title(&other->lease->owner).text);
	}
	return 0;
}
