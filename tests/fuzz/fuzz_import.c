/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "ctl/import/import.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error error = { "" };
	CLEANUP(import_clear)
	struct import import = { .reader.error = &error,
				 .match = size % (IMPORT_THROUGH_MULTUS + 1) };
	CLEANUP(config_free) struct config *config = NULL;

	if (import_add(&import, "f", (const char *)data, size) < 0 || import_finish(&import) < 0) {
		require(text_after(error.message, "f:"));
		return 0;
	}
	/* No text has left its comment or its quotes, or granted more than one namespace. */
	for (const char *c = import.yaml.data; *c; c++)
		require(*c == '\n' || (*c >= ' ' && *c <= '~'));
	require(config_load_text("out", import.yaml.data, import.yaml.length, &config, NULL) == 0);
	/* Without the node's labels, the loader keeps one pool of each name. */
	require(config->pool_count + config->undecided_pool_count ==
		json_length(json_get(import.config, "pools")));
	require(config->policy_count == json_length(json_get(import.config, "policies")));
	for (size_t i = 0; i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		require(policy->labels.count == (import.match == IMPORT_BY_LABEL) &&
			policy->namespaces.count == 1 &&
			!strpbrk(policy->namespaces.items[0], "*?[_"));
	}
	return 0;
}
