/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "ipam/cni_result.h"
#include "ipam/cni_version.h"
#include "kernel/ip/pod_routing.h"
#include "model/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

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
	return 0;
}
