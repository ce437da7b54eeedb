/* SPDX-License-Identifier: Apache-2.0 */
#include "kube/call.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/text.h"
#include "kube/channel.h"

/* The kubelet answers a registration only when it has called back, for which it allows 10 s. */
#define CALL_TIMEOUT_USEC (15 * USEC_PER_SEC)

struct call {
	struct channel channel;
	void (*done)(void *userdata, const char *failure, struct grpc_bytes response);
	void *userdata;
	struct error failure;
	struct buffer response;
};

static void on_response(void *userdata, const char *failure, struct grpc_bytes message)
{
	struct call *call = userdata;

	call->channel.finished = true;
	if (failure)
		TEXT_COPY(call->failure.message, failure);
	else
		buffer_add(&call->response, message.data, message.length);
	if (call->response.failed)
		error_no_memory(&call->failure);
}

static void on_ended(void *userdata, const char *why)
{
	struct call *call = userdata;
	CLEANUP(buffer_clear) struct buffer response = TAKE_STRUCT(call->response);
	struct error failure = call->failure;

	if (!call->channel.finished)
		TEXT_COPY(failure.message, why);
	channel_close(&call->channel);
	call->done(call->userdata, failure.message[0] ? failure.message : NULL,
		   (struct grpc_bytes){ (const uint8_t *)buffer_text(&response), response.length });
}

int call_start(struct loop *loop, const struct call_target *target, const ProtobufCMessage *request,
	       struct call **ret)
{
	static const struct grpc_handlers handlers = { .response = on_response };
	CLEANUP(call_free) struct call *call = calloc(1, sizeof(*call));
	int r = call ? connect_unix(target->socket_path) : -ENOMEM;

	if (r >= 0)
		r = channel_open(&call->channel, loop, r, &handlers, on_ended, call);
	if (r < 0)
		return r;
	call->done = target->done;
	call->userdata = target->userdata;
	grpc_call(call->channel.grpc, target->method, request);
	watch_arm(call->channel.connection.deadline, CALL_TIMEOUT_USEC);
	*ret = TAKE_PTR(call);
	return 0;
}

void call_free(struct call **call)
{
	if (!*call)
		return;
	channel_close(&(*call)->channel);
	buffer_clear(&(*call)->response);
	pointer_free(call);
}
