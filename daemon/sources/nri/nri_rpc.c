/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_rpc.h"

#include <errno.h>

#include "base/text.h"
#include "nri_ttrpc.pb-c.h"

/* Two bytes on the wire can stand for a struct of a hundred. */
#define UNPACKED_EXTRA_MAX (64U * 1024 * 1024)

static void bytes_clear(ProtobufCBinaryData *bytes)
{
	pointer_free(&bytes->data);
}

static void pack(struct rpc *rpc, const ProtobufCMessage *message, ProtobufCBinaryData *ret)
{
	if (!message)
		return;
	ret->data = malloc(protobuf_c_message_get_packed_size(message) + 1);
	if (ret->data)
		ret->len = protobuf_c_message_pack(message, ret->data);
	else
		rpc->frames.output_error = -ENOMEM;
}

static void send_envelope(struct rpc *rpc, enum frame_channel channel, uint32_t stream_id,
			  const ProtobufCMessage *envelope)
{
	CLEANUP(bytes_clear) ProtobufCBinaryData body = { 0 };

	pack(rpc, envelope, &body);
	frames_add(&rpc->frames,
		   &(struct frame_message){ channel, stream_id, body.data, body.len });
	rpc->wake(rpc->userdata);
}

void rpc_call(struct rpc *rpc, uint32_t stream_id, const char *service, const char *method,
	      const ProtobufCMessage *payload)
{
	CLEANUP(bytes_clear) ProtobufCBinaryData bytes = { 0 };
	Ttrpc__Request request = TTRPC__REQUEST__INIT;

	pack(rpc, payload, &bytes);
	request.service = (char *)service;
	request.method = (char *)method;
	request.payload = bytes;
	send_envelope(rpc, CHANNEL_RUNTIME, stream_id, &request.base);
}

void rpc_answer(struct rpc *rpc, uint32_t stream_id, const ProtobufCMessage *payload)
{
	CLEANUP(bytes_clear) ProtobufCBinaryData bytes = { 0 };
	Ttrpc__Response response = TTRPC__RESPONSE__INIT;
	Ttrpc__Status status = TTRPC__STATUS__INIT;

	pack(rpc, payload, &bytes);
	response.status = &status;
	response.payload = bytes;
	send_envelope(rpc, CHANNEL_PLUGIN, stream_id, &response.base);
}

void rpc_refuse(struct rpc *rpc, uint32_t stream_id, enum rpc_code code, const char *message)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	Ttrpc__Response response = TTRPC__RESPONSE__INIT;
	Ttrpc__Status status = TTRPC__STATUS__INIT;

	/* Go rejects a whole message over one string that is not UTF-8. */
	buffer_add_text(&text, "vfplug: ");
	text_add_utf8(&text, message);
	status.code = code;
	status.message = (char *)buffer_text(&text);
	response.status = &status;
	send_envelope(rpc, CHANNEL_PLUGIN, stream_id, &response.base);
}

static void *allocate(void *userdata, size_t size)
{
	size_t *budget = userdata;

	if (size > *budget)
		return NULL;
	*budget -= size;
	return malloc(size);
}

static void release(void *userdata, void *pointer)
{
	(void)userdata;
	free(pointer);
}

void *rpc_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t length)
{
	size_t budget = length + UNPACKED_EXTRA_MAX;
	ProtobufCAllocator allocator = { allocate, release, &budget };

	return protobuf_c_message_unpack(type, &allocator, length, bytes);
}

void rpc_message_free(void *address)
{
	ProtobufCAllocator allocator = { .free = release };
	ProtobufCMessage **message = address;

	if (*message)
		protobuf_c_message_free_unpacked(*message, &allocator);
	*message = NULL;
}
