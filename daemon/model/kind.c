/* SPDX-License-Identifier: Apache-2.0 */
#include "model/kind.h"

#include <assert.h>
#include <net/if_arp.h>

#include "base/text.h"
#include "model/hardware.h"

#define KIND_ROW(constant, name, ...) { #name, __VA_ARGS__ },
const struct kind lease_kinds[LEASE_KIND_COUNT] = { KINDS(KIND_ROW) };

bool kind_is_for(enum lease_kind kind, enum device_type device_type, bool shared)
{
	return lease_kinds[kind].device_type == device_type &&
	       (bool)(lease_kinds[kind].flags & KIND_SHARED) == shared;
}

enum lease_kind kind_select(enum device_type device_type, bool shared, uint16_t link_type)
{
	enum lease_kind for_any = LEASE_KIND_COUNT;

	for (enum lease_kind kind = 0; kind < LEASE_KIND_COUNT; kind++) {
		if (!kind_is_for(kind, device_type, shared))
			continue;
		if (lease_kinds[kind].link_type == link_type)
			return kind;
		if (!lease_kinds[kind].link_type && for_any == LEASE_KIND_COUNT)
			for_any = kind;
	}
	assert(for_any < LEASE_KIND_COUNT);
	return for_any;
}

enum lease_kind kind_variant(enum lease_kind kind, enum kind_flag flag)
{
	const struct kind *plain = &lease_kinds[kind];

	for (enum lease_kind other = 0; other < LEASE_KIND_COUNT; other++)
		if (lease_kinds[other].device_type == plain->device_type &&
		    lease_kinds[other].link_type == plain->link_type &&
		    lease_kinds[other].flags == (plain->flags | flag))
			return other;
	return kind;
}

enum lease_kind kind_by_name(const char *name)
{
	enum lease_kind kind = 0;

	while (kind < LEASE_KIND_COUNT && !text_equal(name, lease_kinds[kind].name))
		kind++;
	return kind;
}
