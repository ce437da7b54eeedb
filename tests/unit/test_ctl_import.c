/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/text.h"
#include "config/config.h"
#include "core/attachment.h"
#include "core/container_edits.h"
#include "core/workload.h"
#include "ctl/import/import.h"
#include "unit.h"

#define PCI "0000:41:10.0"

/* Imports one resource, and gives a workload a device of it. Returns how many notes say that the
 * variable changes. */
static size_t assert_names(const char *fields, const char *resource, const char *variable)
{
	struct error error = { "" };
	CLEANUP(import_clear) struct import import = { .reader.error = &error };
	CLEANUP(labels_clear) struct labels environment = { 0 };
	CLEANUP(config_free) struct config *config = NULL;
	struct lease lease = { .settings.name = "net1", .hardware.pci = PCI };
	struct attachment attachment = { .lease = &lease }, *list[] = { &attachment };
	struct core core = { 0 };
	const struct workload workload = { .core = &core,
					   .attachments = list,
					   .attachment_count = 1 };
	size_t changes = 0;
	char text[256];

	TEXT_FORMAT(text, "{resourceList: [{%s, selectors: {pfNames: [ens1]}}]}", fields);
	assert_int_equal(import_add(&import, "f", text, strlen(text)), 0);
	assert_int_equal(import_finish(&import), 0);
	assert_int_equal(
		config_load_text("f", import.yaml.data, import.yaml.length, &config, &error), 0);
	assert_non_null(config->kubelet_dir);
	TEXT_FORMAT(text, "%s/%s", config->pools[0].resource_prefix, config->pools[0].name);
	assert_string_equal(text, resource);

	core.config = config;
	lease.pool = config->pools[0].name;
	assert_int_equal(container_variables(&workload, &environment), 0);
	assert_non_null(labels_get(&environment, variable));
	assert_string_equal(labels_get(&environment, variable), PCI);
	TEXT_FORMAT(text, "%s_INFO", variable);
	assert_non_null(labels_get(&environment, text));

	for (size_t i = 0; i < import.reader.notes.count; i++)
		changes += strstr(import.reader.notes.items[i], "PCIDEVICE") != NULL;
	return changes;
}

/* The SR-IOV device plugin writes PCIDEVICE_PREFIX_NAME in capitals, with '_' for each '.'. */
static void test_resources_and_variables_keep_their_names(void **state)
{
	(void)state;
	assert_int_equal(assert_names("resourceName: Edge_NIC_a", "intel.com/Edge_NIC_a",
				      "PCIDEVICE_INTEL_COM_EDGE_NIC_A"),
			 0);
	assert_int_equal(assert_names("resourceName: rail.A__0, resourcePrefix: net.example.com",
				      "net.example.com/rail.A__0",
				      "PCIDEVICE_NET_EXAMPLE_COM_RAIL_A__0"),
			 0);
	assert_int_equal(
		assert_names("resourceName: '010'", "intel.com/010", "PCIDEVICE_INTEL_COM_010"), 0);
}

/* The plugin keeps the '-'. */
static void test_a_dash_changes_the_variable_and_is_reported(void **state)
{
	(void)state;
	assert_int_equal(
		assert_names("resourceName: a-b", "intel.com/a-b", "PCIDEVICE_INTEL_COM_A_B"), 1);
	assert_int_equal(assert_names("resourceName: a, resourcePrefix: my-lab.org", "my-lab.org/a",
				      "PCIDEVICE_MY_LAB_ORG_A"),
			 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_resources_and_variables_keep_their_names),
		cmocka_unit_test(test_a_dash_changes_the_variable_and_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
