/* SPDX-License-Identifier: Apache-2.0 */
#include "model/kind.h"

#include <assert.h>
#include <net/if_arp.h>

#include "base/text.h"

#define KIND_ROW(constant, name, ...) { #name, __VA_ARGS__ },
const struct kind lease_kinds[LEASE_KIND_COUNT] = { KINDS(KIND_ROW) };

bool kind_is_for(enum lease_kind kind, enum device_type device_type, bool shared)
{
	return lease_kinds[kind].device_type == device_type &&
	       (bool)(lease_kinds[kind].flags & KIND_SHARED) == shared;
}

enum lease_kind kind_select(enum device_type device_type, bool shared, uint16_t link_type)
{
	enum lease_kind kind = 0;

	while (!kind_is_for(kind, device_type, shared) ||
	       (lease_kinds[kind].link_type && lease_kinds[kind].link_type != link_type)) {
		kind++;
		assert(kind < LEASE_KIND_COUNT);
	}
	return kind;
}

enum lease_kind kind_by_name(const char *name)
{
	enum lease_kind kind = 0;

	while (kind < LEASE_KIND_COUNT && !text_equal(name, lease_kinds[kind].name))
		kind++;
	return kind;
}
