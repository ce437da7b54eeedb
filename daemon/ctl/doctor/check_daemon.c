/* SPDX-License-Identifier: Apache-2.0 */
#include "base/json.h"
#include "base/text.h"
#include "ctl/client.h"
#include "ctl/doctor/doctor.h"
#include "vfplug.h"

#define ANSWER_TIMEOUT_MSEC 5000

static const char *field(const struct json *object, const char *key)
{
	return json_get_text(object, key) ?: "";
}

static void check_devices(struct doctor *doctor, const struct json *devices)
{
	struct device_list quarantined = { 0 };

	for (size_t i = 0; i < json_length(devices); i++)
		if (text_equal(field(json_at(devices, i), "state"), "quarantined"))
			device_list_add(&quarantined, field(json_at(devices, i), "id"));
	if (quarantined.count == 0)
		return;
	doctor_find(doctor, SEVERITY_WARNING, "vfplugd keeps %s in quarantine", quarantined.text);
	doctor_advise(doctor, "read the reason in `vfplugctl status`, and run `vfplugctl repair`");
}

static void report_drain(struct doctor *doctor, const struct json *pool)
{
	const char *pf = field(pool, "waits_for_pf");

	doctor_find(doctor, SEVERITY_WARNING,
		    "the numVfs of pool %s waits for %s to drain, since a change destroys its VFs",
		    field(pool, "name"), pf);
	doctor_advise(
		doctor,
		"run `vfplugctl cordon --wait %s`, end what uses its VFs, and run `vfplugctl uncordon %s`",
		pf, pf);
}

static void check_drift(struct doctor *doctor, const struct json *workloads)
{
	struct device_list drifted = { 0 }, repaired = { 0 };

	for (size_t i = 0; i < json_length(workloads); i++) {
		const struct json *interfaces = json_get(json_at(workloads, i), "interfaces");

		for (size_t j = 0; j < json_length(interfaces); j++) {
			const struct json *interface = json_at(interfaces, j);

			if (json_get(interface, "drift"))
				device_list_add(&drifted, field(interface, "device"));
			else if (json_get(interface, "drift_repairs"))
				device_list_add(&repaired, field(interface, "device"));
		}
	}
	if (drifted.count > 0) {
		doctor_find(doctor, SEVERITY_ERROR,
			    "the PF's settings for %s are not those of the lease", drifted.text);
		doctor_advise(doctor,
			      "read the reason in `vfplugctl status`, and run `vfplugctl repair`");
	}
	if (repaired.count > 0) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "vfplugd has had to put back the PF's settings for %s", repaired.text);
		doctor_advise(
			doctor,
			"find what resets the PF or configures its VFs; `journalctl -u vfplug` has the changes");
	}
}

static void check_files(struct doctor *doctor, const struct json *status)
{
	/* As after installing a package, which starts it before there is a configuration. */
	const bool empty =
		json_length(json_get(status, "pools")) == 0 && doctor->config->pool_count > 0;

	if (!json_is_true(json_get(json_get(status, "config"), "files_changed")))
		return;
	doctor_find(doctor, empty ? SEVERITY_ERROR : SEVERITY_WARNING,
		    "the configuration on disk is not the one that vfplugd has loaded%s",
		    empty ? ", which has no pools" : "");
	doctor_advise(doctor, "run `vfplugctl reload`; with --dry-run it says what would change");
}

/* Only the API client and the DRA driver give one. */
static bool check_source_reason(struct doctor *doctor, const struct json *source)
{
	const char *reason = json_get_text(source, "reason");

	if (!reason)
		return false;
	doctor_find(doctor, SEVERITY_ERROR, "the source %s of vfplugd: %s", field(source, "name"),
		    reason);
	doctor_advise(
		doctor, "%s",
		strstr(reason, "HTTP 403")
			? "apply the RBAC and the admission policy of this release, and give vfplugd credentials that name its node"
		: text_equal(field(source, "name"), "dra")
			? "check sources.dra.dir and cdiDir, and that vfplugd can write in both"
			: "check the credentials, --node-name, and the way to the API server");
	return true;
}

static void check_status(struct doctor *doctor, const struct json *status)
{
	const struct json *config = json_get(status, "config");
	const struct json *pools = json_get(status, "pools");
	const struct json *sources = json_get(status, "sources");

	if (json_get(config, "reason")) {
		doctor_find(doctor, SEVERITY_WARNING, "vfplugd runs on an old configuration: %s",
			    field(config, "reason"));
		doctor_advise(doctor, "correct that, and run `vfplugctl reload`");
	}
	check_files(doctor, status);
	for (size_t i = 0; i < json_length(pools); i++) {
		const struct json *pool = json_at(pools, i);

		if (json_get(pool, "waits_for_pf"))
			report_drain(doctor, pool);
		if (json_get(pool, "waits_for_pf") || !json_get(pool, "reason"))
			continue;
		doctor_find(doctor, SEVERITY_WARNING, "vfplugd says of pool %s: %s",
			    field(pool, "name"), field(pool, "reason"));
		doctor_advise(doctor, "see to the other findings, and run `vfplugctl reload`");
	}
	for (size_t i = 0; i < json_length(sources); i++) {
		if (check_source_reason(doctor, json_at(sources, i)) ||
		    json_is_true(json_get(json_at(sources, i), "connected")))
			continue;
		doctor_find(doctor, SEVERITY_WARNING, "the source %s of vfplugd is not connected",
			    field(json_at(sources, i), "name"));
		doctor_advise(
			doctor,
			"start its peer, or turn it off under `sources`; `journalctl -u vfplug` has any refusal");
	}
	check_devices(doctor, json_get(status, "devices"));
	check_drift(doctor, json_get(status, "workloads"));
}

struct json *doctor_ask_daemon(struct doctor *doctor)
{
	CLEANUP(json_free) struct json *request = json_new_object();
	struct json *answer = NULL;

	json_add_u64(request, "version", VFPLUG_PROTOCOL_VERSION);
	json_add_text(request, "command", "status");
	doctor->status_failure = ctl_client_call(doctor->runtime_dir, request, ANSWER_TIMEOUT_MSEC,
						 &answer, &doctor->status_error);
	doctor->status = json_get(answer, "result");
	return answer;
}

bool doctor_daemon_is_down(const struct doctor *doctor)
{
	return doctor->status_failure == -ENOENT || doctor->status_failure == -ECONNREFUSED;
}

bool check_daemon(struct doctor *doctor)
{
	if (geteuid() != 0) {
		doctor_find(doctor, SEVERITY_WARNING,
			    "only root can see the daemon, the lent devices and other managers");
		doctor_advise(doctor, "run this with sudo");
		return true;
	}
	if (doctor->status_failure == 0) {
		check_status(doctor, doctor->status);
	} else if (doctor_daemon_is_down(doctor)) {
		doctor_find(doctor, SEVERITY_WARNING, "%s", doctor->status_error.message);
		doctor_advise(doctor, "once the rest is well, run `systemctl enable --now vfplug`");
	} else {
		doctor_find(doctor, SEVERITY_ERROR, "%s", doctor->status_error.message);
		doctor_advise(doctor,
			      "read `journalctl -u vfplug`, and run `systemctl restart vfplug`");
	}
	return true;
}
