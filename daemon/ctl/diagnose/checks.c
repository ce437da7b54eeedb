/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/diagnose/checks.h"

#include "base/json.h"
#include "base/text.h"

/* The reason names one interface's trouble, which that interface's own check says better. */
static bool is_told_by_an_interface(const struct json *workload, const char *reason)
{
	const struct json *interfaces = json_get(workload, "interfaces");

	for (size_t i = 0; i < json_length(interfaces); i++) {
		const struct json *interface = json_at(interfaces, i);
		const char *rest = text_after(reason, diagnosis_text(interface, "name")) ?: "";

		if (json_get(interface, "live") &&
		    (text_after(rest, " has no carrier") || text_after(rest, " has drifted")))
			return true;
	}
	return false;
}

static void check_state(struct diagnosis *diagnosis)
{
	const char *state = diagnosis_text(diagnosis->workload, "state");
	const char *reason = diagnosis_text(diagnosis->workload, "reason");

	if (text_equal(state, "failed")) {
		diagnosis_find(diagnosis, GRAVITY_ERROR, "state", "its attach has failed: %s",
			       reason);
		diagnosis_advise(
			diagnosis,
			"remove that cause, and it is tried again; 'vfplugctl status' shows what is free");
	} else if (text_equal(state, "degraded")) {
		if (is_told_by_an_interface(diagnosis->workload, reason))
			return;
		diagnosis_find(diagnosis, GRAVITY_ERROR, "state", "it is degraded: %s", reason);
		diagnosis_advise(diagnosis, "remove that cause, or make the workload anew");
	} else if (!text_equal(state, "ready")) {
		diagnosis_find(diagnosis, GRAVITY_WARNING, "state", "it is still %s", state);
		diagnosis_advise(diagnosis,
				 "ask again in a moment; the daemon's log has each step");
	}
}

static void check_policies(struct diagnosis *diagnosis)
{
	const struct json *outdated = json_get(diagnosis->workload, "outdated");

	for (size_t i = 0; i < json_length(outdated); i++) {
		diagnosis_find(diagnosis, GRAVITY_NOTE, "policy",
			       "it started under another configuration of the policy %s (%s)",
			       diagnosis_text(json_at(outdated, i), "policy"),
			       diagnosis_text(json_at(outdated, i), "reason"));
		diagnosis_advise(diagnosis, "make the workload anew to bring it up to date");
	}
}

static void check_interface(struct diagnosis *diagnosis, const struct json *interface)
{
	diagnosis->interface = interface;
	diagnosis->live = json_get(interface, "live");
	diagnosis->device = diagnosis_text(interface, "device");
	if (!diagnosis->live) {
		diagnosis_skip(diagnosis, "anything", "it is not attached");
	} else {
		diagnose_link(diagnosis);
		diagnose_rdma(diagnosis);
		diagnose_traffic(diagnosis);
	}
	diagnosis->interface = diagnosis->live = NULL;
}

struct json *diagnose_workload(struct diagnosis *diagnosis)
{
	const struct json *interfaces = json_get(diagnosis->workload, "interfaces");
	struct json *result = json_new_object(), *findings;

	json_add_text(result, "workload", diagnosis_text(diagnosis->workload, "name"));
	json_add_text(result, "state", diagnosis_text(diagnosis->workload, "state"));
	findings = json_add_array(result, "findings");
	diagnosis->unchecked = json_add_array(result, "unchecked");
	for (enum gravity i = 0; i < GRAVITY_COUNT; i++)
		diagnosis->findings[i] = json_new_array();

	if (diagnosis->no_series)
		diagnosis_skip(diagnosis, "drops, rates, bonds' failovers and RDMA's events",
			       diagnosis->no_series);
	check_state(diagnosis);
	for (size_t i = 0; i < json_length(interfaces); i++)
		check_interface(diagnosis, json_at(interfaces, i));
	diagnose_rdma_workload(diagnosis);
	check_policies(diagnosis);

	json_add_bool(result, "ok", json_length(diagnosis->findings[GRAVITY_ERROR]) == 0);
	for (enum gravity i = 0; i < GRAVITY_COUNT; i++) {
		for (size_t k = 0; k < json_length(diagnosis->findings[i]); k++)
			json_add_shared(findings, NULL, json_at(diagnosis->findings[i], k));
		if (!json_is_complete(diagnosis->findings[i]))
			json_add(findings, NULL, NULL);
		json_free(&diagnosis->findings[i]);
	}
	return result;
}
