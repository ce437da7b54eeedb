/* SPDX-License-Identifier: Apache-2.0 */
#include <net/ethernet.h>
#include <string.h>

#include "base/json.h"
#include "ipam/block_file.h"
#include "ipam/block_lease.h"
#include "ipam/block_plan.h"
#include "ipam/builtin.h"
#include "ipam/choice.h"
#include "kernel/ip/pod_probe.h"
#include "store/address_record.h"

#include "fuzz.h"

/* Whatever is accepted gives an address of its own, and a block that lies in it. */
static void use_settings(const char *text)
{
	CLEANUP(builtin_clear) struct builtin builtin = { 0 };
	static const struct freed freed;

	if (builtin_parse(text, &builtin, NULL) < 0)
		return;
	for (size_t i = 0; i < builtin.range_count; i++) {
		CLEANUP(blocks_clear) struct blocks blocks = { 0 };
		struct demand demand = { builtin.ranges[i], builtin.block_size, .waiting = 1 };
		struct address address;
		struct chunk chunk;
		struct ip ip;

		if (!choice_in_range(&blocks, &freed, &demand.range, &ip) ||
		    block_plan(&blocks, &demand, 1, 1) < 0 || blocks.own_count != 1)
			abort();
		address = builtin_address(&builtin, &ip);
		chunk = chunk_of_block(&blocks.own[0].prefix);
		if (ip_equal(&address.gateway, &ip) ||
		    range_common(&demand.range, chunk) != chunk.bits)
			abort();
	}
}

static void use_json(const struct json *json)
{
	CLEANUP(address_record_clear) struct address_record record = { 0 };
	CLEANUP(blocks_clear) struct blocks blocks = { 0 };
	struct block_lease lease = { 0 };
	char uid[BLOCK_UID_SIZE];

	address_record_from_json(json, &record);
	block_file_from_json(json, "a", &blocks, uid);
	if (block_lease_parse(json, "default", "a", &lease) == 0)
		blocks_put_lease(&blocks, &lease, 1);
	free(lease.holder);
	blocks_observe(&blocks, 1);
	block_plan(&blocks, NULL, 0, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *text = strndup((const char *)data, size);
	CLEANUP(json_free) struct json *json = NULL;

	pod_probe_claim(ETHERTYPE_ARP, data, size);
	pod_probe_claim(ETHERTYPE_IPV6, data, size);
	if (text && json_parse(text, strlen(text), &json, NULL) == 0) {
		use_settings(text);
		use_json(json);
	}
	return 0;
}
