/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/error.h"
#include "sources/deviceplugin/checkpoint.h"
#include "sources/deviceplugin/plugin_service.h"
#include "sources/deviceplugin/pod_list.h"

#include "fuzz.h"

/* The first byte says what the rest is: the bytes that a plugin receives, those that a call
 * receives, the answer to List, or the request of Allocate. */

#define RESOURCE "vfplug.io/fast"
#define READ_SIZE 61

struct slots {
	struct pod_resources pods;
	struct grpc *grpc;
	unsigned responses;
};

/* Stands in for the real one, whose struct slots needs a core. */
int slots_grant(struct slots *slots, const char *resource, const struct unit *units, size_t count,
		struct error *error);

int slots_grant(struct slots *slots, const char *resource, const struct unit *units, size_t count,
		struct error *error)
{
	if (count > 64)
		return error_set(error, -ENOSPC, "too many");
	return pod_resources_grant(&slots->pods, resource, units, count, 2);
}

static void on_request(void *userdata, int32_t stream_id, const char *method,
		       struct grpc_bytes message)
{
	struct unit units[] = { { 0, 0, true, false }, { ZONE_ANY, 1, false, true } };
	const struct unit_list list = { .units = units, .count = ARRAY_SIZE(units) };
	struct slots *slots = userdata;

	if (plugin_service_answer(slots, RESOURCE, slots->grpc, stream_id, method, message))
		for (int i = 0; i < 2; i++)
			plugin_service_publish(&list, slots->grpc, stream_id);
}

static void on_closed(void *userdata, int32_t stream_id)
{
	(void)userdata, (void)stream_id;
}

static void on_response(void *userdata, const char *failure, struct grpc_bytes message)
{
	static const struct pod_list_info update = { 1, 3, 10, 10, false };
	CLEANUP(pod_resources_clear) struct pod_resources list = { 0 };
	struct slots *slots = userdata;
	struct error error;

	if (++slots->responses > 1)
		abort();
	slots_grant(slots, RESOURCE, &(struct unit){ 0 }, 1, &error);
	if (!failure && pod_list_read(message, &list, &error) == 0)
		pod_resources_update(&slots->pods, &list, &update);
}

static void converse(struct grpc *grpc, struct grpc_bytes wire)
{
	struct buffer *output;
	struct error error;

	while (grpc_output(grpc, &output, &error) == 0 && wire.length > 0) {
		const size_t length = wire.length < READ_SIZE ? wire.length : READ_SIZE;

		buffer_consume(output, output->length);
		if (grpc_feed(grpc, wire.data, length, &error) < 0)
			return;
		wire = (struct grpc_bytes){ wire.data + length, wire.length - length };
	}
}

static void merge_checkpoint(const uint8_t *data, size_t size)
{
	CLEANUP(unit_lists_clear) struct unit_lists known = { 0 };
	CLEANUP(unit_lists_clear) struct unit_lists lists = { 0 };
	struct error error;

	unit_lists_get(&lists, "a/b");
	if (checkpoint_parse((const char *)data, size, &known, &error) == 0)
		checkpoint_merge(&lists, &known);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct grpc_handlers server = { .request = on_request, .closed = on_closed };
	static const struct grpc_handlers client = { .response = on_response };
	struct slots slots = { 0 };
	struct grpc_bytes rest;

	if (size > 0 && data[0] == '{')
		merge_checkpoint(data, size);
	if (size == 0 || grpc_new(data[0] % 4 == 1 ? &client : &server, &slots, &slots.grpc) < 0)
		return 0;
	rest = (struct grpc_bytes){ data + 1, size - 1 };
	if (data[0] % 4 == 1)
		grpc_call(slots.grpc, POD_LIST_METHOD, NULL);
	if (data[0] % 4 < 2)
		converse(slots.grpc, rest);
	else if (data[0] % 4 == 2)
		on_response(&slots, NULL, rest);
	else
		on_request(&slots, 1, "/v1beta1.DevicePlugin/Allocate", rest);
	grpc_free(&slots.grpc);
	pod_resources_clear(&slots.pods);
	return 0;
}
