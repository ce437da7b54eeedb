/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/plugin_service.h"

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/deviceplugin/slots.h"
#include "kubelet_plugin.pb-c.h"
#include "kube/rpc_message.h"

#define SERVICE "/v1beta1.DevicePlugin/"

static int grant(struct slots *slots, const char *resource, const Plugin__AllocateRequest *request,
		 struct error *error)
{
	CLEANUP(pointer_free) struct unit *units = NULL;
	size_t count = 0;

	for (size_t i = 0; i < request->n_containers; i++)
		for (size_t j = 0; j < request->containers[i]->n_ids; j++) {
			const char *id = request->containers[i]->ids[j];
			struct unit *unit = ARRAY_ADD(units, count);

			if (!unit)
				return error_no_memory(error);
			if (!unit_parse(id, unit))
				return error_set(error, -EINVAL, "%s has no device \"%.64s\"",
						 resource, id);
		}
	return count ? slots_grant(slots, resource, units, count, error) : 0;
}

/* The answer is empty: a container gets its variables and nodes through NRI, once the pod's devices
 * have been chosen. */
static void allocate(struct slots *slots, const char *resource, struct grpc *grpc,
		     int32_t stream_id, struct grpc_bytes bytes)
{
	CLEANUP(rpc_message_free)
	Plugin__AllocateRequest *request =
		rpc_unpack(&plugin__allocate_request__descriptor, bytes.data, bytes.length);
	Plugin__AllocateResponse response = PLUGIN__ALLOCATE_RESPONSE__INIT;
	CLEANUP(pointer_free) Plugin__Empty **containers = NULL;
	Plugin__Empty nothing = PLUGIN__EMPTY__INIT;
	struct error error;
	int r;

	if (!request) {
		grpc_refuse(grpc, stream_id, GRPC_INVALID_ARGUMENT, "that is no AllocateRequest");
		return;
	}
	containers = calloc(request->n_containers + 1, sizeof(*containers));
	r = containers ? grant(slots, resource, request, &error) : error_no_memory(&error);
	if (r < 0) {
		grpc_refuse(grpc, stream_id,
			    r == -EINVAL ? GRPC_INVALID_ARGUMENT : GRPC_RESOURCE_EXHAUSTED,
			    error.message);
		return;
	}
	for (size_t i = 0; i < request->n_containers; i++)
		containers[i] = &nothing;
	response.containers = containers;
	response.n_containers = request->n_containers;
	grpc_answer(grpc, stream_id, &response.base);
}

bool plugin_service_answer(struct slots *slots, const char *resource, struct grpc *grpc,
			   int32_t stream_id, const char *method, struct grpc_bytes request)
{
	if (text_equal(method, SERVICE "ListAndWatch"))
		return true;
	if (text_equal(method, SERVICE "Allocate"))
		allocate(slots, resource, grpc, stream_id, request);
	else if (text_equal(method, SERVICE "GetDevicePluginOptions"))
		grpc_answer(grpc, stream_id, NULL);
	else
		grpc_refuse(grpc, stream_id, GRPC_UNIMPLEMENTED, "there is no such method");
	return false;
}

struct entry {
	Plugin__Device device;
	Plugin__Topology topology;
	Plugin__Node node;
	Plugin__Node *nodes[1];
	struct unit_id id;
};

static void describe(const struct unit *unit, struct entry *entry)
{
	plugin__device__init(&entry->device);
	entry->id = unit_id(*unit);
	entry->device.id = entry->id.text;
	entry->device.health = unit->healthy ? "Healthy" : "Unhealthy";
	if (unit->zone == ZONE_ANY)
		return;
	plugin__topology__init(&entry->topology);
	plugin__node__init(&entry->node);
	entry->node.id = unit->zone;
	entry->nodes[0] = &entry->node;
	entry->topology.nodes = entry->nodes;
	entry->topology.n_nodes = 1;
	entry->device.topology = &entry->topology;
}

int plugin_service_publish(const struct unit_list *advertised, struct grpc *grpc, int32_t stream_id)
{
	CLEANUP(pointer_free)
	struct entry *entries = calloc(advertised->count + 1, sizeof(*entries));
	CLEANUP(pointer_free)
	Plugin__Device **devices = calloc(advertised->count + 1, sizeof(*devices));
	Plugin__DeviceList list = PLUGIN__DEVICE_LIST__INIT;

	if (!entries || !devices)
		return -ENOMEM;
	for (size_t i = 0; i < advertised->count; i++) {
		describe(&advertised->units[i], &entries[i]);
		devices[i] = &entries[i].device;
	}
	list.devices = devices;
	list.n_devices = advertised->count;
	grpc_publish(grpc, stream_id, &list.base);
	return 0;
}
