/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_rpc.h"

#include <errno.h>

#include "base/text.h"
#include "nri_ttrpc.pb-c.h"

/* The result is borrowed from the buffer. */
static ProtobufCBinaryData pack(struct rpc *rpc, const ProtobufCMessage *message,
				struct buffer *bytes)
{
	rpc_pack(message, bytes);
	if (bytes->failed)
		rpc->frames.output_error = -ENOMEM;
	return (ProtobufCBinaryData){ bytes->length, (uint8_t *)bytes->data };
}

static void send_envelope(struct rpc *rpc, enum frame_channel channel, uint32_t stream_id,
			  const ProtobufCMessage *envelope)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	const ProtobufCBinaryData body = pack(rpc, envelope, &bytes);

	frames_add(&rpc->frames,
		   &(struct frame_message){ channel, stream_id, body.data, body.len });
	rpc->wake(rpc->userdata);
}

void rpc_call(struct rpc *rpc, uint32_t stream_id, const char *service, const char *method,
	      const ProtobufCMessage *payload)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	Ttrpc__Request request = TTRPC__REQUEST__INIT;

	request.service = (char *)service;
	request.method = (char *)method;
	request.payload = pack(rpc, payload, &bytes);
	send_envelope(rpc, CHANNEL_RUNTIME, stream_id, &request.base);
}

void rpc_answer(struct rpc *rpc, uint32_t stream_id, const ProtobufCMessage *payload)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	Ttrpc__Response response = TTRPC__RESPONSE__INIT;
	Ttrpc__Status status = TTRPC__STATUS__INIT;

	response.status = &status;
	response.payload = pack(rpc, payload, &bytes);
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
