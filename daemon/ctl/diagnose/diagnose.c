/* SPDX-License-Identifier: Apache-2.0 */
#include <poll.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "ctl/command.h"
#include "ctl/diagnose/checks.h"
#include "ctl/render.h"
#include "kernel/bpf/drops_reasons.h"

/* Long enough to tell what is rising, and for the daemon to read the hardware again. */
#define WATCH_MSEC 1100

static int validate(const struct ctl_arguments *arguments, struct error *error)
{
	return arguments->operand ? 0 : error_set(error, -EINVAL, "diagnose needs a workload");
}

static int watch(const char *runtime_dir, struct diagnosis *diagnosis, struct error *error)
{
	const uint64_t began_usec = clock_now_usec();
	int r = series_fetch(runtime_dir, &diagnosis->before, error);

	if (r < 0)
		return r;
	poll(NULL, 0, WATCH_MSEC);
	r = series_fetch(runtime_dir, &diagnosis->now, error);
	diagnosis->seconds = (double)(clock_now_usec() - began_usec) / (double)USEC_PER_SEC;
	return r;
}

static int run_diagnose(const struct ctl_arguments *arguments, struct ctl_result *result,
			struct error *error)
{
	CLEANUP(ctl_result_clear) struct ctl_result status = { 0 };
	struct ctl_arguments asked = *arguments;
	struct diagnosis diagnosis = { 0 };
	struct error unwatched;
	int r;

	asked.command = &ctl_status;
	r = ctl_status.run(&asked, &status, error);
	if (r < 0)
		return r;
	diagnosis.workload = json_get(status.value, "workload");
	if (json_length(json_get(diagnosis.workload, "interfaces")) > 0 &&
	    watch(arguments->runtime_dir, &diagnosis, &unwatched) < 0)
		diagnosis.no_series = unwatched.message;
	diagnosis.no_btf = !file_exists(KERNEL_BTF_DIR "/vmlinux");
	result->value = result->owner = diagnose_workload(&diagnosis);
	result->unwell = !json_is_true(json_get(result->value, "ok"));
	series_clear(&diagnosis.before);
	series_clear(&diagnosis.now);
	return json_is_complete(result->owner) ? 0 : error_no_memory(error);
}

static void print_interface(struct buffer *output, const struct json *entry)
{
	if (!json_get(entry, "interface"))
		return;
	ctl_render_value(output, json_get(entry, "interface"));
	buffer_add_text(output, ": ");
}

static void print_diagnosis(const struct ctl_arguments *arguments, const struct json *result,
			    struct buffer *output)
{
	const struct json *findings = json_get(result, "findings");
	const struct json *unchecked = json_get(result, "unchecked");

	(void)arguments;
	ctl_render_value(output, json_get(result, "workload"));
	ctl_render_line(output, " is ", json_get_text(result, "state"),
			json_length(findings) > 0 ? ".\n" : ", and nothing was found.");
	for (size_t i = 0; i < json_length(findings); i++) {
		const struct json *finding = json_at(findings, i);

		buffer_printf(output, "%-9s", diagnosis_text(finding, "severity"));
		print_interface(output, finding);
		ctl_render_line(output, "", json_get_text(finding, "message"), "");
		ctl_render_line(output, "         fix: ", json_get_text(finding, "fix"), "");
	}
	if (json_length(unchecked) > 0)
		buffer_add_text(output, "\nNot checked:\n");
	for (size_t i = 0; i < json_length(unchecked); i++) {
		const struct json *entry = json_at(unchecked, i);

		buffer_add_text(output, "  ");
		print_interface(output, entry);
		ctl_render_value(output, json_get(entry, "what"));
		ctl_render_line(output, " (", json_get_text(entry, "why"), ")");
	}
}

const struct ctl_command ctl_diagnose = {
	.name = "diagnose",
	.synopsis = "[NAMESPACE/]NAME",
	.summary = "Say what is wrong with a workload's network, and what to do",
	.operand = "workload",
	.validate = validate,
	.run = run_diagnose,
	.print = print_diagnosis,
};
