/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/deviceplugin/pod_list.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/pci/numa.h"
#include "sources/deviceplugin/pod_resources.h"
#include "kubelet_pods.pb-c.h"
#include "kube/rpc_message.h"

/* Far beyond any node's. They bound the look-ups, which are linear. */
#define PODS_MAX 4096U
#define RESOURCES_MAX 128U
#define DEVICE_IDS_MAX 256U

static uint64_t nodes_of(const Pods__Topology *topology)
{
	uint64_t nodes = 0;

	for (size_t i = 0; topology && i < topology->n_nodes; i++)
		if (topology->nodes[i]->id >= 0 && topology->nodes[i]->id < NUMA_NODES_MAX)
			nodes |= UINT64_C(1) << topology->nodes[i]->id;
	return nodes;
}

/* Ours are told by their ids, so that those of a pool that a reload adds are there already. */
static int read_devices(const Pods__Devices *devices, struct pod *pod)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < devices->n_ids; i++) {
		const char *id = devices->ids[i];
		struct unit unit;

		if (unit_parse(id, &unit)) {
			r = unit_lists_add(&pod->allocations, devices->resource, unit);
			continue;
		}
		pod->device_nodes |= nodes_of(devices->topology);
		if (pod->device_ids.count < DEVICE_IDS_MAX && !strv_contains(&pod->device_ids, id))
			r = strv_add(&pod->device_ids, id);
	}
	return pod->allocations.count > RESOURCES_MAX ? -E2BIG : r;
}

static int read_containers(const Pods__Pod *message, struct pod *pod)
{
	CLEANUP(buffer_clear) struct buffer cpus = { 0 };
	uint64_t cpu_nodes;
	int r = 0;

	for (size_t i = 0; i < message->n_containers; i++) {
		const Pods__Container *container = message->containers[i];

		for (size_t j = 0; r == 0 && j < container->n_devices; j++)
			r = read_devices(container->devices[j], pod);
		for (size_t j = 0; j < container->n_memory; j++)
			pod->memory_nodes |= nodes_of(container->memory[j]->topology);
		for (size_t j = 0; j < container->n_cpus; j++)
			buffer_printf(&cpus, "%s%" PRId64, cpus.length ? "," : "",
				      container->cpus[j]);
	}
	for (size_t i = 0; i < pod->allocations.count; i++)
		unit_list_sort(&pod->allocations.items[i]);
	if (r < 0 || !cpus.length || numa_nodes_of_cpus(cpus.data, &cpu_nodes) < 0)
		return r;
	pod->cpu_nodes |= cpu_nodes;
	return text_replace(&pod->cpus, cpus.data);
}

static int read_pod(const Pods__Pod *message, struct pod_resources *pods)
{
	struct pod *pod;
	char title[512];

	TEXT_FORMAT(title, "%.255s/%.255s", message->kube_namespace, message->name);
	pod = pod_resources_find(pods, title) ?: pod_resources_add(pods, title);
	return pod ? read_containers(message, pod) : -ENOMEM;
}

int pod_list_read(struct grpc_bytes response, struct pod_resources *pods, struct error *error)
{
	CLEANUP(rpc_message_free)
	Pods__List *list = rpc_unpack(&pods__list__descriptor, response.data, response.length);
	int r = 0;

	if (!list)
		return error_set(error, -EBADMSG, "the answer is not a list of pods");
	if (list->n_pods > PODS_MAX)
		return error_set(error, -E2BIG, "it lists %zu pods; the limit is %u", list->n_pods,
				 PODS_MAX);
	for (size_t i = 0; r == 0 && i < list->n_pods; i++)
		r = read_pod(list->pods[i], pods);
	if (r == -E2BIG)
		return error_set(error, r, "a pod is past the limit of %u resources",
				 RESOURCES_MAX);
	return r < 0 ? error_no_memory(error) : 0;
}
