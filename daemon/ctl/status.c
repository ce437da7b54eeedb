/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/json.h"
#include "ctl/command.h"
#include "ctl/render.h"

static const struct ctl_column pool_columns[] = {
	{ "POOL", "name" }, { "MODE", "mode" },		{ "TOTAL", "total" },
	{ "FREE", "free" }, { "CORDONED", "cordoned" }, { "REASON", "reason" },
};

static const struct ctl_column device_columns[] = {
	{ "DEVICE", "id" },
	{ "POOL", "pool" },
	{ "STATE", "state" },
	{ "HOST NAME", "host_name" },
	{ "DRIVER", "driver" },
	{ "PF", "pf" },
	{ "VF", "vf" },
	{ "NUMA", "numa_node" },
	{ "WORKLOAD", "workload" },
	{ "INTERFACE", "interface" },
	{ "REASON", "reason" },
};

static const struct ctl_column workload_columns[] = {
	{ "WORKLOAD", "name" },
	{ "SOURCE", "source" },
	{ "STATE", "state" },
	{ "REASON", "reason" },
};

static const struct ctl_column interface_columns[] = {
	{ "WORKLOAD", "workload" }, { "INTERFACE", "name" },
	{ "DEVICE", "device" },	    { "POLICY", "policy" },
	{ "MAC", "mac" },	    { "MTU", "mtu" },
	{ "VLAN", "vlan" },	    { "ADDRESSES", "addresses" },
};

static const struct ctl_column source_columns[] = {
	{ "SOURCE", "name" },
	{ "CONNECTED", "connected" },
};

static void add_section(struct buffer *output, const struct json *rows,
			const struct ctl_column *columns, size_t count, const char *if_empty)
{
	if (json_length(rows) == 0 && !if_empty)
		return;
	if (output->length > 0)
		buffer_add_text(output, "\n");
	if (json_length(rows) == 0)
		buffer_printf(output, "%s\n", if_empty);
	ctl_render_table(output, rows, columns, count);
}

static void add_interface_row(struct json *rows, const char *workload, const struct json *interface,
			      bool *failed)
{
	struct json *row = json_add_object(rows, NULL);

	json_add_text(row, "workload", workload);
	for (size_t i = 1; i < ARRAY_SIZE(interface_columns); i++) {
		CLEANUP(buffer_clear) struct buffer cell = { 0 };

		ctl_render_value(&cell, json_get(interface, interface_columns[i].key));
		json_add_text(row, interface_columns[i].key, buffer_text(&cell));
		*failed |= cell.failed || !json_get(row, interface_columns[i].key);
	}
}

/* The interfaces of all workloads, as one table. */
static void add_interfaces(struct buffer *output, const struct json *workloads)
{
	CLEANUP(json_free) struct json *rows = json_new_array();

	for (size_t i = 0; i < json_length(workloads); i++) {
		const struct json *workload = json_at(workloads, i);
		const struct json *interfaces = json_get(workload, "interfaces");

		for (size_t j = 0; j < json_length(interfaces); j++)
			add_interface_row(rows, json_get_text(workload, "name"),
					  json_at(interfaces, j), &output->failed);
	}
	add_section(output, rows, interface_columns, ARRAY_SIZE(interface_columns), NULL);
}

static void print_status(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	const struct json *workloads = json_get(result, "workloads");
	const struct json *config = json_get(result, "config");

	(void)arguments;
	add_section(output, json_get(result, "pools"), pool_columns, ARRAY_SIZE(pool_columns),
		    "No pools.");
	add_section(output, json_get(result, "devices"), device_columns, ARRAY_SIZE(device_columns),
		    "No devices.");
	add_section(output, workloads, workload_columns, ARRAY_SIZE(workload_columns),
		    "No workloads.");
	add_interfaces(output, workloads);
	add_section(output, json_get(result, "sources"), source_columns, ARRAY_SIZE(source_columns),
		    NULL);
	if (config && !json_is_true(json_get(config, "ok")))
		ctl_render_line(output,
				"\nThe last reload failed, so the old configuration holds: ",
				json_get_text(config, "reason"), "");
}

const struct ctl_command ctl_status = {
	.name = "status",
	.synopsis = "",
	.summary = "Show pools, devices and workloads",
	.print = print_status,
};
