/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/interfaces.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/render.h"

static const struct ctl_column link_columns[] = {
	{ "WORKLOAD", "workload" }, { "INTERFACE", "name" },
	{ "KIND", "kind" },	    { "DEVICE", "device" },
	{ "POOL", "pool" },	    { "POLICY", "policy" },
	{ "MAC", "mac" },	    { "MTU", "mtu" },
	{ "VLAN", "vlan" },	    { "ADDRESSES", "addresses" },
};

static const struct ctl_column node_columns[] = {
	{ "WORKLOAD", "workload" }, { "INTERFACE", "name" }, { "RDMA", "rdma_device" },
	{ "PORT", "port" },	    { "STATE", "state" },    { "GUID", "guid" },
	{ "NODES", "nodes" },
};

static void add_cell(struct json *row, const char *key, const struct json *value)
{
	CLEANUP(buffer_clear) struct buffer cell = { 0 };

	ctl_render_value(&cell, value);
	if (cell.failed)
		json_add(row, key, NULL);
	else if (cell.length > 0)
		json_add_text(row, key, cell.data);
}

static void add_cells(struct json *row, const struct json *source, const struct ctl_column *columns,
		      size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_cell(row, columns[i].key, json_get(source, columns[i].key));
}

static bool is_worth_a_cell(const char *key, const struct json *value, bool in_status)
{
	if (text_equal(key, "kind"))
		return json_text(value) && !text_equal(json_text(value), "link");
	/* There, the table of devices has the pool. */
	return !in_status || !text_equal(key, "pool");
}

void ctl_interfaces_add(struct json *rows, const struct json *workload, const char *title)
{
	const struct json *interfaces = json_get(workload, "interfaces");

	for (size_t i = 0; i < json_length(interfaces); i++) {
		const struct json *interface = json_at(interfaces, i);
		const struct json *rdma = json_get(interface, "rdma");
		struct json *row = json_add_object(rows, NULL);

		json_add_text(row, "workload", title);
		for (size_t j = 0; j < ARRAY_SIZE(link_columns); j++) {
			const char *key = link_columns[j].key;

			if (is_worth_a_cell(key, json_get(interface, key), title))
				add_cell(row, key, json_get(interface, key));
		}
		add_cells(row, rdma, node_columns, ARRAY_SIZE(node_columns));
		add_cell(row, "rdma_device", json_get(rdma, "device"));
		add_cell(row, "nodes", json_get(interface, "nodes"));
	}
}

void ctl_interfaces_print(struct buffer *output, const struct json *rows)
{
	CLEANUP(json_free) struct json *with_nodes = json_new_array();

	ctl_render_table(output, rows, link_columns, ARRAY_SIZE(link_columns));
	for (size_t i = 0; i < json_length(rows); i++) {
		const struct json *row = json_at(rows, i);

		if (json_get(row, "rdma_device") || json_get(row, "nodes"))
			add_cells(json_add_object(with_nodes, NULL), row, node_columns,
				  ARRAY_SIZE(node_columns));
	}
	if (json_length(with_nodes) > 0)
		buffer_add_text(output, "\n");
	ctl_render_table(output, with_nodes, node_columns, ARRAY_SIZE(node_columns));
	output->failed |= !json_is_complete(rows) || !json_is_complete(with_nodes);
}
