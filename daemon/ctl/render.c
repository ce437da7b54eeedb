/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/render.h"

#include <assert.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"

#define GAP 2

static const struct ctl_column link_columns[] = {
	{ "WORKLOAD", "workload" }, { "INTERFACE", "name" },
	{ "KIND", "kind" },	    { "DEVICE", "device" },
	{ "POOL", "pool" },	    { "POLICY", "policy" },
	{ "MAC", "mac" },	    { "MTU", "mtu" },
	{ "VLAN", "vlan" },	    { "ADDRESSES", "addresses" },
	{ "MODIFIED", "modified" },
};

static const struct ctl_column node_columns[] = {
	{ "WORKLOAD", "workload" },   { "INTERFACE", "name" }, { "RDMA", "rdma_device" },
	{ "PORT", "port" },	      { "STATE", "state" },    { "GUID", "guid" },
	{ "GID INDEX", "gid_index" }, { "NODES", "nodes" },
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

void ctl_outdated_print(struct buffer *output, const struct json *result, const char *verb)
{
	static const struct ctl_column columns[] = {
		{ "WORKLOAD", "workload" },
		{ "POLICY", "policy" },
		{ "REASON", "reason" },
	};
	const struct json *rows = json_get(result, "outdated");

	if (json_length(rows) > 0)
		buffer_printf(output, "\nThese %s on an older policy until they are made anew:\n",
			      verb);
	ctl_render_table(output, rows, columns, ARRAY_SIZE(columns));
	rows = json_get(result, "live_changes");
	if (json_length(rows) > 0)
		buffer_add_text(output, "\nThese would follow a live policy at once:\n");
	ctl_render_table(output, rows, columns, ARRAY_SIZE(columns));
}

struct layout {
	const struct ctl_column *columns;
	size_t count; /* up to the last column that is shown */
	size_t widths[CTL_COLUMNS_MAX]; /* 0: not shown */
};

static void render_scalar(struct buffer *output, const struct json *value)
{
	CLEANUP(buffer_clear) struct buffer written = { 0 };

	if (!value || json_is_object(value) || json_is_array(value))
		return;
	if (json_text(value)) {
		text_add_printable(output, json_text(value));
		return;
	}
	if (json_format(value, false, &written) < 0)
		output->failed = true;
	else if (json_is_true(value))
		buffer_add_text(output, "yes");
	else if (text_equal(buffer_text(&written), "false"))
		buffer_add_text(output, "no");
	else
		text_add_printable(output, buffer_text(&written));
}

void ctl_render_value(struct buffer *output, const struct json *value)
{
	render_scalar(output, value);
	for (size_t i = 0; i < json_length(value); i++) {
		if (i > 0)
			buffer_add_text(output, ",");
		render_scalar(output, json_at(value, i));
	}
}

/* In characters, of what was appended since `start`. */
static size_t width_since(const struct buffer *buffer, size_t start)
{
	size_t width = 0;

	for (size_t i = start; i < buffer->length; i++)
		width += (buffer->data[i] & 0xc0) != 0x80;
	return width;
}

static size_t column_width(const struct json *rows, const struct ctl_column *column, bool *failed)
{
	CLEANUP(buffer_clear) struct buffer cells = { 0 };
	size_t widest = 0;

	for (size_t i = 0; i < json_length(rows); i++) {
		const size_t start = cells.length;

		ctl_render_value(&cells, json_get(json_at(rows, i), column->key));
		if (width_since(&cells, start) > widest)
			widest = width_since(&cells, start);
	}
	*failed |= cells.failed;
	return widest > 0 && widest < strlen(column->title) ? strlen(column->title) : widest;
}

static void render_row(struct buffer *output, const struct layout *layout, const struct json *row,
		       bool titles)
{
	for (size_t i = 0; i < layout->count; i++) {
		const size_t start = output->length;

		if (layout->widths[i] == 0)
			continue;
		if (titles)
			buffer_add_text(output, layout->columns[i].title);
		else
			ctl_render_value(output, json_get(row, layout->columns[i].key));
		if (output->length == start)
			buffer_add_text(output, "-");
		if (i + 1 < layout->count)
			buffer_printf(output, "%*s",
				      (int)(layout->widths[i] + GAP - width_since(output, start)),
				      "");
	}
	buffer_add_text(output, "\n");
}

void ctl_render_table(struct buffer *output, const struct json *rows,
		      const struct ctl_column *columns, size_t count)
{
	struct layout layout = { .columns = columns };

	assert(count <= CTL_COLUMNS_MAX);
	for (size_t i = 0; i < count; i++) {
		layout.widths[i] = column_width(rows, &columns[i], &output->failed);
		if (layout.widths[i] > 0)
			layout.count = i + 1;
	}
	if (layout.count == 0 || output->failed)
		return;
	render_row(output, &layout, NULL, true);
	for (size_t i = 0; i < json_length(rows); i++)
		render_row(output, &layout, json_at(rows, i), false);
}

void ctl_render_line(struct buffer *output, const char *before, const char *text, const char *after)
{
	buffer_add_text(output, before);
	if (text)
		text_add_printable(output, text);
	buffer_printf(output, "%s\n", after);
}

void ctl_render_lines(struct buffer *output, const char *before, const struct json *texts,
		      const char *after)
{
	for (size_t i = 0; i < json_length(texts); i++)
		ctl_render_line(output, before, json_text(json_at(texts, i)), after);
}

void ctl_render_json(struct buffer *output, const struct json *value, bool pretty)
{
	CLEANUP(buffer_clear) struct buffer written = { 0 };
	const char *at;

	if (json_format(value, pretty, &written) < 0)
		output->failed = true;
	for (at = buffer_text(&written); *at;) {
		const size_t length = text_utf8_length(at);
		/* Those of C0 are escaped already, but for the line ends of the layout. */
		const uint32_t hidden = *at == '\n' ? 0 : text_hidden_character(at);

		if (length == 0)
			buffer_add_text(output, "\\ufffd");
		else if (hidden > 0xffff)
			buffer_printf(output, "\\u%04x\\u%04x", 0xd7c0 + (hidden >> 10),
				      0xdc00 + (hidden & 0x3ff));
		else if (hidden)
			buffer_printf(output, "\\u%04x", hidden);
		else
			buffer_add(output, at, length);
		at += length ? length : 1;
	}
	buffer_add_text(output, "\n");
}

void ctl_report(const char *prefix, const char *text)
{
	CLEANUP(buffer_clear) struct buffer line = { 0 };

	ctl_render_line(&line, prefix, text, "");
	fputs(line.failed ? CTL_PREFIX "out of memory\n" : buffer_text(&line), stderr);
}
