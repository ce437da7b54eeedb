/* SPDX-License-Identifier: Apache-2.0 */
#include "core/briefing.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "core/workload.h"

#define DIRECTORY_FORMAT "%s/pods/%" PRIu64
#define RESOURCE_PREFIX "vfplug.io"

static void add_addresses(struct json *entry, const struct addressing *addressing)
{
	struct json *ips = json_add_array(entry, "ips"), *gateways = NULL;

	for (size_t i = 0; i < addressing->address_count; i++) {
		const struct address *address = &addressing->addresses[i];

		json_add_text(ips, NULL, ip_text(&address->prefix.ip).text);
		if (!address->gateway.family)
			continue;
		if (!gateways)
			gateways = json_add_array(entry, "gateway");
		json_add_text(gateways, NULL, ip_text(&address->gateway).text);
	}
}

static void add_network(struct json *networks, const struct lease *lease)
{
	struct json *entry = json_add_object(networks, NULL), *info, *pci;

	json_add_text(entry, "name", lease->settings.network);
	json_add_text(entry, "interface", lease->settings.name);
	add_addresses(entry, &lease->assigned);
	if (lease->delivered) {
		json_add_text(entry, "mac", hwaddr_text(&lease->pod_mac).text);
		json_add_u64(entry, "mtu", lease->pod_mtu);
	}
	json_add_bool(entry, "default", false);
	if (!lease->hardware.pci[0])
		return;
	info = json_add_object(entry, "device-info");
	json_add_text(info, "type", "pci");
	json_add_text(info, "version", "1.1.0");
	pci = json_add_object(info, "pci");
	json_add_text(pci, "pci-address", lease->hardware.pci);
	if (lease->hardware.is_vf)
		json_add_text(pci, "pf-pci-address", lease->hardware.pf_pci);
}

int briefing_publish(const struct workload *workload, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(json_free) struct json *networks = NULL;
	const char *runtime_dir = workload->core->paths.runtime_dir;
	char directory[PATH_MAX], path[PATH_MAX];
	int r;

	if (workload->owner.source != SOURCE_NRI)
		return 0;
	networks = json_new_array();
	for (size_t i = 0; i < workload->attachment_count; i++)
		add_network(networks, workload->attachments[i]->lease);
	r = json_format(networks, true, &text);
	buffer_add_text(&text, "\n");
	TEXT_FORMAT(directory, DIRECTORY_FORMAT, runtime_dir, workload->owner.netns_cookie);
	TEXT_FORMAT(path, "%s/network-status.json", directory);
	if (r == 0)
		r = directory_make(directory, 0755);
	if (r == 0)
		r = file_replace(path, buffer_text(&text), 0644, false);
	return r < 0 ? error_errno(error, r, "cannot write %s", path) : 0;
}

void briefing_withdraw(const struct workload *workload)
{
	const uint64_t cookie = workload->owner.netns_cookie;
	char path[PATH_MAX];

	if (workload->owner.source != SOURCE_NRI || workload_in_netns(workload->core, cookie))
		return;
	TEXT_FORMAT(path, DIRECTORY_FORMAT, workload->core->paths.runtime_dir, cookie);
	directory_remove(path);
}

void briefing_prune(const struct core *core)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];

	TEXT_FORMAT(path, "%s/pods", core->paths.runtime_dir);
	directory_list(path, &names);
	for (size_t i = 0; i < names.count; i++) {
		uint64_t cookie;

		if (text_to_u64(names.items[i], 10, UINT64_MAX, &cookie) < 0 ||
		    workload_in_netns(core, cookie) || workload_damaged_device(core, cookie, 0))
			continue;
		TEXT_FORMAT(path, DIRECTORY_FORMAT, core->paths.runtime_dir, cookie);
		directory_remove(path);
	}
}

static int set_variable(struct labels *environment, const char *prefix, const char *middle,
			const char *suffix, const char *value)
{
	char name[512];

	TEXT_FORMAT(name, "%s%s%s", prefix, middle, suffix);
	for (char *c = name; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
	return labels_set(environment, name, value);
}

static int set_pool_variables(struct labels *environment, const struct workload *workload,
			      const char *pool)
{
	CLEANUP(buffer_clear) struct buffer addresses = { 0 };
	CLEANUP(buffer_clear) struct buffer info_text = { 0 };
	CLEANUP(json_free) struct json *info = json_new_object();
	const char *prefix = "PCIDEVICE_" RESOURCE_PREFIX "_";

	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;
		const char *pci = lease->hardware.pci;

		if (!pci[0] || !text_equal(lease->pool, pool))
			continue;
		buffer_printf(&addresses, "%s%s", addresses.length ? "," : "", pci);
		json_add_text(json_add_object(json_add_object(info, pci), "generic"), "deviceID",
			      pci);
	}
	if (addresses.failed || json_format(info, false, &info_text) < 0 ||
	    set_variable(environment, prefix, pool, "", addresses.data) < 0)
		return -ENOMEM;
	return set_variable(environment, prefix, pool, "_INFO", info_text.data);
}

static int fill(const struct workload *workload, struct briefing *briefing)
{
	const struct core *core = workload->core;
	char directory[PATH_MAX];

	briefing->pending = workload->phase != WORKLOAD_READY;
	briefing->timeout_usec = core->config->attach_timeout_usec;
	for (size_t i = 0; i < workload->attachment_count; i++) {
		const struct lease *lease = workload->attachments[i]->lease;

		if (lease->hardware.pci[0] &&
		    (set_pool_variables(&briefing->environment, workload, lease->pool) < 0 ||
		     set_variable(&briefing->environment, "VFPLUG_", lease->settings.name, "_PCI",
				  lease->hardware.pci) < 0))
			return -ENOMEM;
	}
	TEXT_FORMAT(directory, DIRECTORY_FORMAT, core->paths.runtime_dir,
		    workload->owner.netns_cookie);
	return text_replace(&briefing->directory, directory);
}

int core_brief(struct core *core, enum source source, const char *id, const char *container,
	       struct briefing *ret, struct error *error)
{
	(void)container;
	struct workload *workload = workload_find(core, source, id);
	struct briefing briefing = { 0 };
	int r = 0;

	if (workload && workload->phase == WORKLOAD_IDLE) {
		*ret = briefing;
		return 0;
	}
	if (!workload || workload->phase == WORKLOAD_RELEASING)
		return error_set(error, -ECANCELED, "the pod's devices are being released");
	if (workload->phase == WORKLOAD_FAILED) {
		workload->deadline_usec = 0;
		core_poke(core);
	}
	/* The kubelet tries a refused container again, where a failed hook can be final. */
	if (workload->reason)
		return error_set(error, workload->failure, "%s", workload->reason);
	if (workload->phase == WORKLOAD_PLANNING || workload->phase == WORKLOAD_ROLLING_BACK)
		return error_set(error, -EAGAIN,
				 "the pod's devices are not ready to be chosen yet");

	if (!file_exists(DIRECTORY_FORMAT "/network-status.json", core->paths.runtime_dir,
			 workload->owner.netns_cookie))
		r = briefing_publish(workload, error);
	if (r < 0)
		return r;
	if (fill(workload, &briefing) < 0) {
		briefing_clear(&briefing);
		return error_no_memory(error);
	}
	workload->briefed = true;
	*ret = briefing;
	return 0;
}

void briefing_clear(struct briefing *briefing)
{
	labels_clear(&briefing->environment);
	pointer_free(&briefing->directory);
}
