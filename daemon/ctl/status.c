/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/diagnose/shortage.h"
#include "ctl/render.h"
#include "ctl/status_workload.h"

static const struct ctl_column pool_columns[] = {
	{ "POOL", "name" },
	{ "MODE", "mode" },
	{ "TOTAL", "total" },
	{ "FREE", "free" },
	{ "UNUSED SLOTS", "unused_slots" },
	{ "RESERVED MBIT/S", "reserved_mbps" },
	{ "CORDONED", "cordoned" },
	{ "REASON", "reason" },
};

static const struct ctl_column device_columns[] = {
	{ "DEVICE", "id" },
	{ "POOL", "pool" },
	{ "STATE", "state" },
	{ "HOST NAME", "host_name" },
	{ "DRIVER", "driver" },
	{ "RDMA", "rdma_device" },
	{ "FREE SHARES", "free_shares" },
	{ "PF", "pf" },
	{ "VF", "vf" },
	{ "NUMA", "numa_node" },
	{ "WORKLOAD", "workload" },
	{ "INTERFACE", "interface" },
	{ "CORDONED", "cordoned" },
	{ "CORDONED IN", "cordoned_in" },
	{ "REASON", "reason" },
};

static const struct ctl_column range_columns[] = {
	{ "ADDRESS RANGE", "range" }, { "SPACE", "space" },	 { "SIZE", "size" },
	{ "USED HERE", "used" },      { "SPARE HERE", "spare" }, { "BLOCKS HERE", "blocks" },
	{ "FREE", "free" },	      { "REASON", "reason" },
};

static const struct ctl_column cordon_columns[] = {
	{ "CORDON", "name" },	  { "KIND", "kind" },		{ "HOST NAME", "host_name" },
	{ "DRAINED", "drained" }, { "WORKLOADS", "workloads" },
};

static const struct ctl_column workload_columns[] = {
	{ "WORKLOAD", "name" },
	{ "SOURCE", "source" },
	{ "STATE", "state" },
	{ "REASON", "reason" },
};

static const struct ctl_column unused_slot_columns[] = {
	{ "POD", "pod" },
	{ "POOL", "pool" },
	{ "SLOTS HELD WITHOUT A DEVICE", "slots" },
};

static const struct ctl_column source_columns[] = {
	{ "SOURCE", "name" },
	{ "CONNECTED", "connected" },
	{ "REASON", "reason" },
};

static const struct ctl_column claim_columns[] = {
	{ "CLAIM", "name" },
	{ "POD", "pod" },
	{ "ALLOCATED", "devices" },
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

/* The interfaces of all workloads, as one table. */
static void add_interfaces(struct buffer *output, const struct json *workloads)
{
	CLEANUP(json_free) struct json *rows = json_new_array();

	for (size_t i = 0; i < json_length(workloads); i++)
		ctl_interfaces_add(rows, json_at(workloads, i),
				   json_get_text(json_at(workloads, i), "name"));
	if (json_length(rows) > 0)
		buffer_add_text(output, "\n");
	ctl_interfaces_print(output, rows);
}

static void add_shortages(struct buffer *output, const struct json *shortages)
{
	for (size_t i = 0; i < json_length(shortages); i++) {
		CLEANUP(buffer_clear) struct buffer text = { 0 };

		shortage_describe(json_at(shortages, i), &text);
		ctl_render_line(output, i ? "" : "\n", buffer_text(&text), ".");
	}
}

static void print_status(const struct ctl_arguments *arguments, const struct json *result,
			 struct buffer *output)
{
	const struct json *workloads = json_get(result, "workloads");
	const struct json *config = json_get(result, "config");
	const struct json *dra = json_get(result, "dra");
	const char *rdma_mode = json_get_text(result, "rdma_mode");

	(void)arguments;
	if (json_get(result, "workload")) {
		ctl_print_workload(output, json_get(result, "workload"));
		return;
	}
	add_section(output, json_get(result, "pools"), pool_columns, ARRAY_SIZE(pool_columns),
		    "No pools.");
	ctl_render_lines(output, "The pool ", json_get(result, "cordoned_absent_pools"),
			 " is cordoned, but is not in the configuration.");
	add_section(output, json_get(result, "devices"), device_columns, ARRAY_SIZE(device_columns),
		    "No devices.");
	add_section(output, json_get(result, "address_ranges"), range_columns,
		    ARRAY_SIZE(range_columns), NULL);
	add_section(output, json_get(result, "cordons"), cordon_columns, ARRAY_SIZE(cordon_columns),
		    NULL);
	add_section(output, workloads, workload_columns, ARRAY_SIZE(workload_columns),
		    "No workloads.");
	add_interfaces(output, workloads);
	add_section(output, json_get(result, "unused_slots"), unused_slot_columns,
		    ARRAY_SIZE(unused_slot_columns), NULL);
	add_section(output, json_get(dra, "claims"), claim_columns, ARRAY_SIZE(claim_columns),
		    NULL);
	add_section(output, json_get(result, "sources"), source_columns, ARRAY_SIZE(source_columns),
		    NULL);
	if (json_get(dra, "shape")) {
		ctl_render_line(output, "\nDRA's slices have the shape ",
				json_get_text(dra, "shape"), ",");
		ctl_render_line(output, "since ", json_get_text(dra, "reason"), ".");
	}
	if (rdma_mode && !text_equal(rdma_mode, "absent"))
		ctl_render_line(output, "\nThe kernel's RDMA namespace mode is ", rdma_mode, ".");
	add_shortages(output, json_get(result, "short_hcas"));
	ctl_outdated_print(output, result, "stay");
	if (json_is_true(json_get(config, "files_changed")))
		buffer_add_text(
			output,
			"\nThe configuration on disk is not the loaded one; see 'vfplugctl reload --dry-run'.\n");
	if (config && !json_is_true(json_get(config, "ok")))
		ctl_render_line(output,
				"\nThe last reload failed, so the old configuration holds: ",
				json_get_text(config, "reason"), "");
}

static int run_status(const struct ctl_arguments *arguments, struct ctl_result *result,
		      struct error *error)
{
	const int r = ctl_command_send(arguments, result, error);
	struct error unread;

	/* An older daemon ignores the name, and answers for the whole node. */
	if (r == 0 && arguments->operand && !json_get(result->value, "workload"))
		return ctl_daemon_too_old(error);
	if (r == 0 && shortages_add_to_status(arguments->runtime_dir, (struct json *)result->value,
					      &unread) < 0)
		return strv_add(&result->warnings, unread.message) < 0 ? error_no_memory(error) : 0;
	return r;
}

const struct ctl_command ctl_status = {
	.name = "status",
	.synopsis = "[[NAMESPACE/]NAME]",
	.summary = "Show pools, devices and workloads, or one workload live",
	.operand = "workload",
	.run = run_status,
	.print = print_status,
};
