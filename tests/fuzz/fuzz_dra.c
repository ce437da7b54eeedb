/* SPDX-License-Identifier: Apache-2.0 */
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/rpc_message.h"
#include "kubelet_dra.pb-c.h"
#include "model/owner.h"
#include "sources/dra/allocation.h"
#include "sources/dra/pairing.h"
#include "sources/dra/shape.h"

#include "fuzz.h"

static const char config_text[] =
	"sources: {dra: true, api: true}\n"
	"pools: [{name: fast, selectors: {pfNames: a}}]\n"
	"policies: [{name: p, match: {namespaces: ml}, interfaces: [{pool: fast, minTxRate: 300M, count: 2}]}]";

/* Whatever the claim says, the planner gives its pod only devices that it stands for. */
static void place(const struct config *config, struct claim *claim)
{
	static const struct hardware vfs[] = {
		{ "0000:41:10.0", .is_vf = true, .pf_pci = "0000:41:00.0" },
		{ "0000:41:10.1", .is_vf = true, .pf_pci = "0000:41:00.0" },
		{ "0000:81:10.0", .is_vf = true, .pf_pci = "0000:81:00.0" },
	};
	const struct owner owner = { .is_pod = true, .pod_uid = claim->pod_uid };
	struct candidate items[ARRAY_SIZE(vfs)];
	struct candidates candidates = { items, .count = ARRAY_SIZE(items) };
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		items[i] = (struct candidate){ &vfs[i], "fast", .pf_speed_mbps = 1000 };
	if (ledger_add_claim(&ledger, claim) < 0 ||
	    ledger_settle(&ledger, items, candidates.count) < 0 ||
	    plan_match(config, &(struct subject){ .namespace = "ml" }, NULL, &plan, &error) < 0 ||
	    pairing_constrain(&ledger, &owner, &plan, &candidates, &error) < 0 ||
	    plan_choose(&plan, items, candidates.count, NULL, &error) < 0)
		return;
	for (size_t i = 0; i < plan.count; i++) {
		bool granted = false;

		for (size_t j = 0; j < claim->grant_count; j++)
			granted |= ledger_device_fits(&ledger.devices[plan.ifaces[i].candidate],
						      &claim->grants[j]);
		if (!granted)
			abort();
	}
}

static void read_objects(const struct json *json)
{
	CLEANUP(config_free) struct config *config = NULL;
	CLEANUP(claim_clear) struct claim stored = { 0 };
	CLEANUP(claim_clear) struct claim claim = { 0 };
	char *names[] = { claim.name };
	struct error error;

	if (config_load_text("f", config_text, strlen(config_text), &config, &error) < 0)
		abort();
	if (claim_from_json(json, &stored) == 0)
		place(config, &stored);
	if (allocation_read(json_at(json, 0), config, "worker", "old", &claim, &error) < 0)
		return;
	allocation_check_pod(json_at(json, 1), config, &claim, &(struct strv){ names, 1 }, &error);
	place(config, &claim);
}

/* The input is a stored claim, an array of a ResourceClaim and its Pod, a quantity, a release, a
 * device's name, and a request of the kubelet. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) char *text = strndup((const char *)data, size);
	void *request = rpc_unpack(&dra__request__descriptor, data, size);
	CLEANUP(json_free) struct json *json = NULL;
	const struct dns_label label = dns_label(text);
	uint32_t mbps;

	rpc_message_free(&request);
	if (label.text[strspn(label.text, "abcdefghijklmnopqrstuvwxyz0123456789-")])
		abort();
	quantity_to_mbps(text, &mbps);
	shape_release_can_share(text);
	if (json_parse((const char *)data, size, &json, NULL) == 0)
		read_objects(json);
	return 0;
}
