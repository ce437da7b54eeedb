/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/nri/nri_session.h"

#include <sys/param.h>

#include "sources/nri/nri.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "core/core.h"
#include "nri_ttrpc.pb-c.h"
#include "sources/nri/nri_backlog.h"
#include "sources/nri/nri_events.h"
#include "sources/nri/nri_rpc.h"

#define RUNTIME_SERVICE "nri.pkg.api.v1alpha1.Runtime"
#define PLUGIN_SERVICE "nri.pkg.api.v1alpha1.Plugin"
#define PLUGIN_NAME "vfplug"
/* Late, so that we see the variables and mounts that other plugins add. */
#define PLUGIN_INDEX "90"
#define REGISTER_STREAM_ID 1
/* NRI's default, for the runtimes that do not tell theirs. */
#define REQUEST_TIMEOUT_MSEC 2000
#define REQUEST_TIMEOUT_MAX_MSEC 600000

enum event {
	EVENT_RUN_POD = 1,
	EVENT_STOP_POD = 2,
	EVENT_REMOVE_POD = 3,
	EVENT_CREATE_CONTAINER = 4,
};

#define EVENT_BIT(event) (1 << ((event)-1))

struct nri_session {
	struct rpc rpc;
	struct pod_events events;
	uint64_t request_timeout_usec;
	char runtime[96];
	bool registered;
	bool configured;
	bool synchronized;
	bool shut_down;
	struct error failure;
};

struct request {
	struct nri_call call;
	size_t size;
	/* A handler may take the message. */
	union {
		void *any;
		Nri__ConfigureRequest *configure;
		Nri__SyncRequest *sync;
		Nri__StateChange *change;
		Nri__PodRequest *pod;
		Nri__CreateRequest *create;
	};
};

static int on_configure(struct nri_session *session, struct request *request)
{
	Nri__ConfigureResponse response = NRI__CONFIGURE_RESPONSE__INIT;
	const Nri__ConfigureRequest *configure = request->configure;

	if (configure->request_timeout_msec > 0)
		session->request_timeout_usec =
			MIN(configure->request_timeout_msec, REQUEST_TIMEOUT_MAX_MSEC) *
			USEC_PER_MSEC;
	TEXT_FORMAT(session->runtime, "%s %s", configure->runtime_name, configure->runtime_version);
	session->configured = true;
	response.events = EVENT_BIT(EVENT_RUN_POD) | EVENT_BIT(EVENT_STOP_POD) |
			  EVENT_BIT(EVENT_REMOVE_POD) | EVENT_BIT(EVENT_CREATE_CONTAINER);
	rpc_answer(&session->rpc, request->call.stream_id, &response.base);
	return 0;
}

static int on_synchronize(struct nri_session *session, struct request *request)
{
	Nri__SyncResponse response = NRI__SYNC_RESPONSE__INIT;
	int r;

	response.more = request->sync->more;
	r = backlog_add(session->events.backlog, &request->sync, request->size);
	if (r < 0)
		return r;
	rpc_answer(&session->rpc, request->call.stream_id, &response.base);
	if (!response.more && !session->synchronized) {
		session->synchronized = true;
		core_set_connected(session->events.core, &nri_source, true);
		log_info("Connected to %s over NRI", session->runtime);
	}
	return 0;
}

static int on_shutdown(struct nri_session *session, struct request *request)
{
	session->shut_down = true;
	rpc_answer(&session->rpc, request->call.stream_id, NULL);
	return 0;
}

static int on_run_pod(struct nri_session *session, struct request *request)
{
	return pod_events_run(&session->events, &request->call, request->pod->pod);
}

static int on_stop_pod(struct nri_session *session, struct request *request)
{
	return pod_events_stop(&session->events, &request->call, request->pod->pod);
}

static int on_create_container(struct nri_session *session, struct request *request)
{
	return pod_events_create(&session->events, &request->call, &request->create);
}

static int on_state_change(struct nri_session *session, struct request *request)
{
	const Nri__StateChange *change = request->change;

	if (change->event == EVENT_RUN_POD)
		return pod_events_run(&session->events, &request->call, change->pod);
	if (change->event == EVENT_STOP_POD || change->event == EVENT_REMOVE_POD)
		return pod_events_stop(&session->events, &request->call, change->pod);
	rpc_answer(&session->rpc, request->call.stream_id, NULL);
	return 0;
}

static const struct method {
	const char *name;
	const ProtobufCMessageDescriptor *type; /* NULL: the payload is not read */
	int (*handle)(struct nri_session *session, struct request *request);
} methods[] = {
	{ "Configure", &nri__configure_request__descriptor, on_configure },
	{ "Synchronize", &nri__sync_request__descriptor, on_synchronize },
	{ "Shutdown", NULL, on_shutdown },
	{ "StateChange", &nri__state_change__descriptor, on_state_change },
	{ "RunPodSandbox", &nri__pod_request__descriptor, on_run_pod },
	{ "StopPodSandbox", &nri__pod_request__descriptor, on_stop_pod },
	{ "RemovePodSandbox", &nri__pod_request__descriptor, on_stop_pod },
	{ "CreateContainer", &nri__create_request__descriptor, on_create_container },
};

static int call_method(struct nri_session *session, const struct method *method, uint32_t stream_id,
		       const Ttrpc__Request *envelope)
{
	struct request request = {
		.call = { stream_id, session->request_timeout_usec },
		.size = envelope->payload.len,
	};
	int r;

	if (envelope->timeout_nsec > 0)
		request.call.timeout_usec =
			MIN(request.call.timeout_usec, (uint64_t)envelope->timeout_nsec / 1000);
	if (method->type)
		request.any = rpc_unpack(method->type, envelope->payload.data, request.size);
	r = method->type && !request.any ? -EBADMSG : method->handle(session, &request);
	rpc_message_free(&request.any);
	return r < 0 ? error_errno(&session->failure, r, "cannot serve %s", method->name) : 0;
}

static int take_request(struct nri_session *session, const struct frame_message *message)
{
	CLEANUP(rpc_message_free) Ttrpc__Request *envelope = NULL;
	char text[320];

	envelope = rpc_unpack(&ttrpc__request__descriptor, message->body, message->length);
	if (!envelope)
		return -EBADMSG;
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (text_equal(envelope->method, methods[i].name) &&
		    text_equal(envelope->service, PLUGIN_SERVICE))
			return call_method(session, &methods[i], message->stream_id, envelope);
	TEXT_FORMAT(text, "no method %.128s/%.128s", envelope->service, envelope->method);
	rpc_refuse(&session->rpc, message->stream_id, RPC_UNIMPLEMENTED, text);
	return 0;
}

static int take_response(struct nri_session *session, const struct frame_message *message)
{
	CLEANUP(rpc_message_free) Ttrpc__Response *response = NULL;

	response = rpc_unpack(&ttrpc__response__descriptor, message->body, message->length);
	if (!response || message->stream_id != REGISTER_STREAM_ID)
		return -EBADMSG;
	if (response->status && response->status->code != 0)
		return error_set(&session->failure, -ECONNREFUSED,
				 "the runtime refused the plugin: %s", response->status->message);
	session->registered = true;
	return 0;
}

static int take_message(void *userdata, const struct frame_message *message)
{
	struct nri_session *session = userdata;

	return message->channel == CHANNEL_PLUGIN ? take_request(session, message)
						  : take_response(session, message);
}

int nri_session_feed(struct nri_session *session, const uint8_t *bytes, size_t length,
		     struct error *error)
{
	const int r = frames_feed(&session->rpc.frames, bytes, length, take_message, session);

	if (r == 0)
		return 0;
	if (session->failure.message[0])
		return error_set(error, r, "%s", session->failure.message);
	return error_errno(error, r, "cannot read the runtime's message");
}

int nri_session_output(struct nri_session *session, struct buffer **ret)
{
	if (session->rpc.frames.output_error < 0)
		return session->rpc.frames.output_error;
	*ret = &session->rpc.frames.output;
	return 0;
}

enum nri_phase nri_session_phase(const struct nri_session *session)
{
	if (session->shut_down)
		return NRI_SHUT_DOWN;
	if (session->synchronized)
		return NRI_SERVING;
	return session->registered && session->configured ? NRI_SYNCHRONIZING : NRI_REGISTERING;
}

int nri_session_new(const struct source_context *context, void (*wake)(void *userdata),
		    void *userdata, struct nri_session **ret)
{
	CLEANUP(nri_session_free) struct nri_session *session = malloc(sizeof(*session));
	Nri__Registration registration = NRI__REGISTRATION__INIT;
	int r;

	if (!session)
		return -ENOMEM;
	*session = (struct nri_session){
		.rpc = { .wake = wake, .userdata = userdata },
		.events = { .core = context->core, .rpc = &session->rpc, .context = context },
		.request_timeout_usec = REQUEST_TIMEOUT_MSEC * USEC_PER_MSEC,
		.runtime = "the runtime",
	};
	r = backlog_new(context->loop, context->core, &session->events.backlog);
	if (r < 0)
		return r;
	registration.name = PLUGIN_NAME;
	registration.index = PLUGIN_INDEX;
	rpc_call(&session->rpc, REGISTER_STREAM_ID, RUNTIME_SERVICE, "RegisterPlugin",
		 &registration.base);
	*ret = TAKE_PTR(session);
	return 0;
}

void nri_session_free(struct nri_session **session)
{
	if (!*session)
		return;
	pod_events_clear(&(*session)->events);
	backlog_free(&(*session)->events.backlog);
	frames_clear(&(*session)->rpc.frames);
	if ((*session)->synchronized)
		core_set_connected((*session)->events.core, &nri_source, false);
	pointer_free(session);
}
