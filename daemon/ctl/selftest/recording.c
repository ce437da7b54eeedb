/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/recording.h"

#include <sys/utsname.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/link/ethtool.h"
#include "kernel/scan/device_info.h"
#include "model/settings.h"
#include "vfplug.h"

int recording_init(struct recording *recording)
{
	*recording = (struct recording){ .devices = json_new_object(), .runs = json_new_array() };
	return recording->devices && recording->runs ? 0 : -ENOMEM;
}

/* Also the parts of "NAMESPACE/NAME", and a host's name without its domain. */
static void learn_with_parts(struct mask *mask, const char *name, const char *separators)
{
	CLEANUP(pointer_free) char *copy = strdup(name ?: "");
	char *rest = copy;

	mask->failed |= !copy;
	mask_learn_name(mask, name);
	while (rest)
		mask_learn_name(mask, strsep(&rest, separators));
}

static void learn_rows(struct mask *mask, const struct json *rows, const char *key)
{
	for (size_t i = 0; i < json_length(rows); i++)
		learn_with_parts(mask, json_get_text(json_at(rows, i), key), "/");
}

void recording_learn_names(struct recording *recording, struct netlink *host,
			   const struct json *status)
{
	static const char *const device_keys[] = { "id", "host_name", "pf", "rdma_device" };
	CLEANUP(links_clear) struct links links = { 0 };
	struct mask *mask = &recording->mask;
	struct utsname system;

	if (uname(&system) == 0)
		learn_with_parts(mask, system.nodename, ".");
	learn_with_parts(mask, json_get_text(status, "node_name"), ".");
	learn_rows(mask, json_get(status, "pools"), "name");
	learn_rows(mask, json_get(status, "workloads"), "name");
	learn_rows(mask, json_get(status, "unused_slots"), "pod");
	for (size_t i = 0; i < ARRAY_SIZE(device_keys); i++)
		learn_rows(mask, json_get(status, "devices"), device_keys[i]);
	mask->failed |= link_list(host, &links, NULL) < 0;
	for (size_t i = 0; i < links.count; i++) {
		mask_learn_name(mask, links.items[i].name);
		for (size_t j = 0; j < links.items[i].altnames.count; j++)
			mask_learn_name(mask, links.items[i].altnames.items[j]);
	}
}

static void add_driver(struct json *object, const char *driver, int ifindex)
{
	struct link_versions versions;

	json_add_text(object, "driver", driver);
	if (!ifindex || link_versions_read(ifindex, &versions) < 0)
		return;
	json_add_text(object, "driver_version", versions.driver);
	json_add_text(object, "firmware", versions.firmware);
}

static void add_device(struct json *object, const struct device_info *device)
{
	const struct hardware *hardware = &device->hardware;
	struct json *pf = hardware->is_vf ? json_add_object(object, "pf") : NULL;
	char model[16];

	add_driver(object, hardware->driver, device->ifindex);
	TEXT_FORMAT(model, "%04x:%04x", hardware->vendor, hardware->device);
	json_add_text(object, "model", hardware->pci[0] ? model : NULL);
	json_add_u64(object, "link_type", hardware->link_type);
	if (!pf)
		return;
	add_driver(pf, device->pf_driver, device->pf_ifindex);
	json_add_u64(pf, "ifindex", device->pf_ifindex);
	json_add_u64(pf, "vf", hardware->vf_index);
}

struct json *recording_add_run(struct recording *recording, const char *title,
			       const struct device_info *device, const struct settings *settings)
{
	struct mask *mask = &recording->mask;
	const struct net_text id = mask_name(mask, device->hardware.id);
	const struct hwaddr mac = mask_hwaddr(mask, &settings->mac);
	struct json *run = json_add_object(recording->runs, NULL), *asked;

	if (!json_get(recording->devices, id.text))
		add_device(json_add_object(recording->devices, id.text), device);
	json_add_text(run, "case", title);
	json_add_text(run, "device", id.text);
	asked = json_add_object(run, "settings");
	vf_settings_to_json(&settings->vf, asked);
	json_add_nonzero(asked, "mtu", settings->mtu);
	json_add_text(asked, "mac", mac.length ? hwaddr_text(&mac).text : NULL);
	json_add_text(asked, "guid",
		      settings->guid ? guid_text(mask_guid(mask, settings->guid)).text : NULL);
	json_add_array(run, "calls");
	return run;
}

int recording_decode(const char *hex, struct buffer *bytes)
{
	for (; *hex; hex += 2) {
		const char pair[] = { hex[0], hex[1], '\0' };
		uint64_t value;

		if (!hex[1] || text_to_u64(pair, 16, UINT8_MAX, &value) < 0)
			return -EINVAL;
		buffer_add(bytes, &(uint8_t){ (uint8_t)value }, 1);
	}
	return bytes->failed ? -ENOMEM : 0;
}

/* One that cannot be masked is left out. */
static void add_message(struct recording *recording, struct json *call, const char *key,
			const char *raw_hex)
{
	CLEANUP(buffer_clear) struct buffer raw = { 0 };
	CLEANUP(buffer_clear) struct buffer masked = { 0 };
	CLEANUP(buffer_clear) struct buffer hex = { 0 };
	struct strv *messages = &recording->messages;
	size_t index = 0;

	if (!raw_hex || recording_decode(raw_hex, &raw) < 0 ||
	    mask_link_message(&recording->mask, (const void *)raw.data, raw.length, &masked) < 0)
		return;
	for (size_t i = 0; i < masked.length; i++)
		buffer_printf(&hex, "%02x", (uint8_t)masked.data[i]);
	while (index < messages->count && !text_equal(messages->items[index], buffer_text(&hex)))
		index++;
	if (hex.failed || (index == messages->count && strv_add(messages, hex.data) < 0))
		recording->mask.failed = true;
	json_add_u64(call, key, index);
}

void recording_add_calls(struct recording *recording, struct json *run, const struct json *answer)
{
	static const char *const plain_keys[] = { "step", "in_workload", "errno", "usec" };
	struct json *calls = (struct json *)json_get(run, "calls");
	const struct json *jobs = json_get(answer, "calls");

	for (size_t i = 0; i < json_length(jobs); i++)
		for (size_t j = 0; j < json_length(json_at(jobs, i)); j++) {
			const struct json *given = json_at(json_at(jobs, i), j);
			struct json *call = json_add_object(calls, NULL);

			for (size_t k = 0; k < ARRAY_SIZE(plain_keys); k++)
				if (json_get(given, plain_keys[k]))
					json_add_shared(call, plain_keys[k],
							json_get(given, plain_keys[k]));
			add_message(recording, call, "request", json_get_text(given, "request"));
			add_message(recording, call, "reply", json_get_text(given, "reply"));
		}
}

static void add_check(struct mask *mask, struct json *row, const struct json *given)
{
	CLEANUP(buffer_clear) struct buffer reason = { 0 };
	const struct json *devices = json_get(given, "devices");
	const char *pool = json_get_text(given, "pool"), *check = json_get_text(given, "check");
	const char *result = json_get_text(given, "result");
	struct json *masked_devices;

	json_add_text(row, "pool", pool ? mask_name(mask, pool).text : NULL);
	json_add_text(row, "case", json_get_text(given, "case"));
	json_add_text(row, "check", check);
	masked_devices = json_add_array(row, "devices");
	for (size_t i = 0; i < json_length(devices); i++)
		json_add_text(masked_devices, NULL,
			      mask_name(mask, json_text(json_at(devices, i)) ?: "").text);
	json_add_text(row, "result", result);
	/* Why a device was not to be had can name a pod that no status has shown. */
	if (text_equal(check ?: "", "attach") && text_equal(result ?: "", "skipped"))
		return;
	mask_text(mask, json_get_text(given, "reason") ?: "", &reason);
	mask->failed |= reason.failed;
	json_add_text(row, "reason", reason.data);
}

/* An entry to a line keeps the file short, and lets diff and grep work on it. */
static void add_lines(struct buffer *output, const char *key, const struct json *array)
{
	buffer_printf(output, ",\n\"%s\":[", key);
	for (size_t i = 0; i < json_length(array); i++) {
		buffer_add_text(output, i ? ",\n" : "\n");
		output->failed |= json_format(json_at(array, i), false, output) < 0;
	}
	buffer_add_text(output, "]");
	output->failed |= !json_is_complete(array);
}

int recording_format(struct recording *recording, const struct json *checks, struct buffer *output)
{
	CLEANUP(json_free) struct json *versions = json_new_object();
	CLEANUP(json_free) struct json *rows = json_new_array();
	struct utsname system;

	json_add_text(versions, "vfplugctl", VFPLUG_VERSION);
	if (uname(&system) == 0) {
		json_add_text(versions, "kernel", system.release);
		json_add_text(versions, "machine", system.machine);
	}
	for (size_t i = 0; i < json_length(checks); i++)
		add_check(&recording->mask, json_add_object(rows, NULL), json_at(checks, i));

	buffer_printf(output, "{\"version\":%d,\n\"versions\":", RECORDING_VERSION);
	output->failed |= json_format(versions, false, output) < 0;
	buffer_add_text(output, ",\n\"devices\":");
	output->failed |= json_format(recording->devices, false, output) < 0;
	add_lines(output, "checks", rows);
	add_lines(output, "runs", recording->runs);
	buffer_add_text(output, ",\n\"messages\":[");
	for (size_t i = 0; i < recording->messages.count; i++)
		buffer_printf(output, "%s\n\"%s\"", i ? "," : "", recording->messages.items[i]);
	buffer_add_text(output, "]}\n");
	return output->failed || recording->mask.failed ? -ENOMEM : 0;
}

void recording_clear(struct recording *recording)
{
	mask_clear(&recording->mask);
	json_free(&recording->devices);
	json_free(&recording->runs);
	strv_clear(&recording->messages);
}
