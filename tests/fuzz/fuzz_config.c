/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "config/scalar.h"
#include "config/written.h"
#include "fuzz.h"
#include "vfplug.h"

/* What the rest of the daemon relies on. */
static void check_interface(const struct config *config, const struct interface *interface)
{
	const struct settings *settings = &interface->settings;

	require(config_pool(config, interface->pool) && settings->network);
	require(interface->count >= 1 && interface->count <= interface->request.max_count &&
		interface->request.max_count <= VFPLUG_INTERFACES_MAX);
	for (size_t i = 0; i < settings->sysctls.count; i++)
		require(!strchr(settings->sysctls.items[i].key, '.'));
	if (settings->ipam) {
		CLEANUP(json_free) struct json *json = NULL;
		const char *type;

		require(json_parse(settings->ipam, strlen(settings->ipam), &json, NULL) == 0);
		type = json_get_text(json, "type");
		require(type && !strchr(type, '/'));
	}
}

/* What is kept of a config can be read back, and differs from itself in nothing. */
static void check_written(const struct config *config)
{
	CLEANUP(json_free) struct json *changes = json_new_array();

	require(written_compare(config->written, config->written, changes) == 0 &&
		json_length(changes) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(config_free) struct config *config = NULL;
	struct error error = { "" };

	if (config_load_text("f", (const char *)data, size, &config, &error) < 0) {
		require(text_after(error.message, "f:") && strstr(error.message, "; ") &&
			!scalar_has_control_character(error.message));
		return 0;
	}
	check_written(config);
	for (size_t i = 0; i < config->policy_count; i++)
		for (size_t j = 0; j < config->policies[i].interface_count; j++)
			check_interface(config, &config->policies[i].interfaces[j]);
	return 0;
}
