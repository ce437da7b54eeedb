/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/ipoib.h"

#include <net/if_arp.h>

#define ADDRESS_LENGTH 20
#define KEY_AT 8
#define GUID_AT 12
#define FULL_MEMBER 0x8000
#define HEADER_SIZE 4
#define FABRIC_MTU_MIN 256
#define FABRIC_MTU_MAX 4096

uint64_t ipoib_port_guid(const struct hwaddr *address)
{
	uint64_t guid = 0;

	for (size_t i = GUID_AT; address->length == ADDRESS_LENGTH && i < ADDRESS_LENGTH; i++)
		guid = guid << 8 | address->bytes[i];
	return guid;
}

bool ipoib_lacks_port_guid(const struct hwaddr *address)
{
	return address->length == ADDRESS_LENGTH && !ipoib_port_guid(address);
}

bool ipoib_has_lowered_mtu(uint16_t link_type, uint32_t is, uint32_t set)
{
	/* A higher one is of connected mode, which the group does not limit. */
	if (link_type != ARPHRD_INFINIBAND || set > FABRIC_MTU_MAX - HEADER_SIZE)
		return false;
	for (uint32_t fabric = FABRIC_MTU_MIN; fabric - HEADER_SIZE < set; fabric *= 2)
		if (is == fabric - HEADER_SIZE)
			return true;
	return false;
}

struct hwaddr ipoib_broadcast_now(const struct hwaddr *was, const struct hwaddr *is, uint16_t key)
{
	struct hwaddr now = *was;

	if (was->length != ADDRESS_LENGTH || is->length != ADDRESS_LENGTH)
		return now;
	now.bytes[KEY_AT] = key ? (uint8_t)((key | FULL_MEMBER) >> 8) : is->bytes[KEY_AT];
	now.bytes[KEY_AT + 1] = key ? (uint8_t)key : is->bytes[KEY_AT + 1];
	return now;
}
