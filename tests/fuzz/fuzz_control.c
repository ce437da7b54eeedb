/* SPDX-License-Identifier: Apache-2.0 */
#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/core.h"
#include "sources/control/control_request.h"
#include "sources/oci/oci_spec.h"
#include "sources/oci/oci_request.h"

#include "fuzz.h"
#include "vfplug.h"

/* The input is a request line. One that is refused has a reason, and one that is accepted has all
 * that its command will use. */

static bool is_filled(const char *text)
{
	return text && text[0];
}

static bool is_name(const char *text)
{
	return is_filled(text) && !strchr(text, '/');
}

/* A spec is either refused with a reason, or comes back with the receipt and the same wishes. */
static bool takes_container_edits(const struct json *spec)
{
	struct label variable = { "NCCL_IB_HCA", "=rxe0:1" };
	struct device_node node = { "/dev/vfio/7", 240, 0 };
	const struct container_edits edits = { .environment = { &variable, 1 },
					       .directory = "/run/vfplug/pods/1",
					       .nodes = &node,
					       .node_count = 1,
					       .memlock_bytes = OCI_UNLIMITED,
					       .receipt = "r" };
	CLEANUP(json_free) struct json *edited = NULL;
	struct error error = { "" };
	const char *receipt;

	if (oci_spec_edit(spec, &edits, &edited, &error) < 0)
		return error.message[0] != '\0';
	receipt = json_get_text(json_get(edited, "annotations"), VFPLUG_RECEIPT_ANNOTATION);
	return receipt && text_equal(receipt, "r") &&
	       oci_spec_wishes(edited).own_network == oci_spec_wishes(spec).own_network;
}

static bool is_complete_or_refused_hook(const struct json *json)
{
	CLEANUP(oci_request_clear) struct oci_request request = { 0 };
	struct error error = { "" };

	if (oci_request_parse(json, &request, &error) < 0)
		return error.message[0] != '\0';
	if (!is_filled(request.engine) || request.labels.count > LABELS_MAX ||
	    request.annotations.count > LABELS_MAX)
		return false;
	if (request.spec)
		return !request.poststop && takes_container_edits(request.spec);
	return is_filled(request.id) && (request.poststop || request.pid > 0);
}

static bool is_complete(const struct control_request *request)
{
	switch (request->command) {
	case CONTROL_ATTACH:
		return is_name(request->name) && request->netns && request->netns[0] == '/' &&
		       strlen(request->netns) < PATH_MAX;
	case CONTROL_DETACH:
		return request->all != is_filled(request->name);
	case CONTROL_CORDON:
	case CONTROL_UNCORDON:
		return is_filled(request->target);
	case CONTROL_OTHER:
		return is_complete_or_refused_hook(request->json);
	default:
		return true;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(control_request_clear) struct control_request request = { 0 };
	struct error error = { "" };

	if (control_request_parse((const char *)data, size, &request, &error) < 0) {
		if (!error.message[0])
			abort();
		return 0;
	}
	if (!is_name(request.namespace) || !is_complete(&request) ||
	    request.labels.count > LABELS_MAX || request.annotations.count > LABELS_MAX)
		abort();
	return 0;
}
