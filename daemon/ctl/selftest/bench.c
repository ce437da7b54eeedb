/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/bench.h"

#include "base/json.h"
#include "base/text.h"
#include "ctl/client.h"
#include "ctl/command.h"
#include "kernel/netlink/netlink.h"
#include "vfplug.h"

#define ANSWER_TIMEOUT_MSEC 10000

int bench_call(const struct bench *bench, const char *command, struct json *request,
	       struct ctl_result *result, struct error *error)
{
	int r;

	ctl_result_clear(result);
	json_add_u64(request, "version", VFPLUG_PROTOCOL_VERSION);
	json_add_text(request, "command", command);
	r = ctl_client_call(bench->runtime_dir, request, ANSWER_TIMEOUT_MSEC, &result->owner,
			    error);
	if (r == -EREMOTEIO && text_after(error->message, "unknown command"))
		return ctl_daemon_too_old(error);
	result->value = json_get(result->owner, "result");
	return r;
}

int bench_list(const struct bench *bench, struct ctl_result *result, struct error *error)
{
	CLEANUP(json_free) struct json *request = json_new_object();

	json_add_text(request, "action", "list");
	return bench_call(bench, "selftest", request, result, error);
}

struct tested_device *bench_device(struct bench *bench, const struct json *row)
{
	CLEANUP(pointer_free) struct tested_device *device = NULL;
	const char *id = json_get_text(row, "id") ?: "", *pool = json_get_text(row, "pool") ?: "";

	for (size_t i = 0; i < bench->device_count; i++)
		if (text_equal(bench->devices[i]->id, id) &&
		    text_equal(bench->devices[i]->pool, pool))
			return bench->devices[i];
	device = calloc(1, sizeof(*device));
	if (!device || ARRAY_APPEND(bench->devices, bench->device_count, device) < 0)
		return NULL;
	TEXT_COPY(device->id, id);
	TEXT_COPY(device->card, json_get_text(row, "card") ?: "");
	if (text_replace(&device->pool, pool) == 0)
		return TAKE_PTR(device);
	bench->device_count--;
	return NULL;
}

/* Adds the daemon's view to an outcome of reading the device. */
static int consult_daemon(const struct bench *bench, const char *id, int result,
			  struct error *error)
{
	CLEANUP(ctl_result_clear) struct ctl_result status = { 0 };
	const struct json *devices;
	struct error own;

	if (ctl_command_ask(bench->runtime_dir, "status", &status, &own) < 0)
		return error_set(error, CHECK_SKIPPED, "%s", own.message);
	devices = json_get(status.value, "devices");
	for (size_t i = 0; i < json_length(devices); i++) {
		const struct json *row = json_at(devices, i);

		if (!text_equal(json_get_text(row, "id") ?: "", id))
			continue;
		if (json_get(row, "workload"))
			return error_set(error, CHECK_SKIPPED, "a workload has it by now");
		if (result == 0 && text_equal(json_get_text(row, "state") ?: "", "quarantined"))
			return error_set(error, -EIO, "it is quarantined: %s",
					 json_get_text(row, "reason") ?: "");
	}
	return result;
}

static void forget_baseline(struct tested_device *device)
{
	snapshot_clear(&device->baseline);
	device->has_baseline = false;
}

bool bench_admit(struct bench *bench, struct tested_device *device)
{
	const struct device_info *info = &device->baseline.info;
	struct outcome outcome = { 0 };

	if (device->has_baseline)
		return true;
	outcome.result = snapshot_take(bench->host, device->id, &device->baseline, &outcome.error);
	/* The host would be without that address meanwhile. */
	if (outcome.result == 0 && info->ifindex && info->in_use &&
	    !hardware_hca_of(device->id).text[0])
		outcome.result = error_set(&outcome.error, CHECK_SKIPPED,
					   "it has an address on the host, so it is left alone");
	outcome.result = consult_daemon(bench, device->id, outcome.result, &outcome.error);
	device->has_baseline = outcome.result == 0;
	if (device->has_baseline)
		return true;
	forget_baseline(device);
	device->left_alone = true;
	checks_add(&bench->checks, "baseline", device->id, NULL, &outcome);
	return false;
}

int bench_compare(struct bench *bench, struct tested_device *device, struct error *error)
{
	int r = -EUCLEAN;

	/* A workload may have had it just for the first reading. */
	for (int try = 0; r < 0 && try < 2; try++)
		r = consult_daemon(bench, device->id,
				   snapshot_verify(bench->host, &device->baseline, error), error);
	/* So that one fault is not blamed on every later case. */
	if (r < 0)
		forget_baseline(device);
	return r != 0 ? r : error_set(error, 0, "%s", "");
}

void bench_clear(struct bench *bench)
{
	for (size_t i = 0; i < SIDES; i++)
		scratch_dismiss(&bench->scratches[i]);
	for (size_t i = 0; i < SIDES; i++)
		scratch_close(&bench->scratches[i]);
	for (size_t i = 0; i < bench->device_count; i++) {
		snapshot_clear(&bench->devices[i]->baseline);
		free(bench->devices[i]->pool);
		free(bench->devices[i]);
	}
	pointer_free(&bench->devices);
	netlink_free(&bench->host);
}
