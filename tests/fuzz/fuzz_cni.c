/* SPDX-License-Identifier: Apache-2.0 */
/* The input as each answer of an IPAM plugin, and as its configuration. */
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "ipam/cni_network.h"
#include "ipam/cni_result.h"
#include "ipam/cni_version.h"
#include "kernel/ip/pod_routing.h"
#include "model/settings.h"

#include "fuzz.h"

/* Addresses that a pod chose stay as they are, and get no gateway of the other family. */
static void apply_network(const uint8_t *data, size_t size)
{
	static const char chosen[] =
		"{\"ips\":[{\"address\":\"192.0.2.9/24\"},{\"address\":\"2001:db8::9/64\"}]}";
	CLEANUP(pointer_free) char *ipam = strndup((const char *)data, size);
	CLEANUP(addressing_clear) struct addressing addressing = { 0 };
	struct error error = { "" };

	if (!ipam || cni_result_parse(chosen, strlen(chosen), &addressing, &error) < 0)
		abort();
	if ((cni_network_apply(ipam, &addressing, &error) < 0 && !error.message[0]) ||
	    addressing.address_count != 2)
		abort();
	for (size_t i = 0; i < addressing.address_count; i++) {
		const struct address *address = &addressing.addresses[i];

		if (address->gateway.family && address->gateway.family != address->prefix.ip.family)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(addressing_clear) struct addressing addressing = { 0 };
	CLEANUP(buffer_clear) struct buffer message = { 0 };
	CLEANUP(addressing_clear) struct addressing list = { 0 };
	const struct settings settings = { .source_routing = true };
	const struct pod_routing routing = { .settings = &settings, .assigned = &addressing };
	struct error error;
	const int r = cni_result_parse((const char *)data, size, &addressing, &error);

	if ((r == 0) != (addressing.address_count > 0))
		abort();
	cni_result_message((const char *)data, size, &message);
	cni_result_refuses_version((const char *)data, size);
	cni_version_choose((const char *)data, size);
	pod_routes_prune(&addressing);
	pod_tables_list(&routing, &list);
	apply_network(data, size);
	return 0;
}
