/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/service.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/rpc_message.h"
#include "kube/sandbox.h"
#include "kubelet_dra.pb-c.h"

#define REGISTRATION "/pluginregistration.Registration/"
#define PLUGIN "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
#define HEALTH "/v1alpha1.DRAResourceHealth/"

static void wake(const struct service *service)
{
	const struct claims *claims = service->preparer.claims;

	claims->changed(claims->userdata);
}

static void introduce(struct service *service, struct grpc *grpc, int32_t stream_id)
{
	static char *versions[] = { "v1.DRAPlugin", "v1alpha1.DRAResourceHealth" };
	Dra__Info info = DRA__INFO__INIT;

	info.type = "DRAPlugin";
	info.name = DRA_DRIVER;
	info.endpoint = service->driver.path;
	info.versions = versions;
	info.n_versions = ARRAY_SIZE(versions);
	grpc_answer(grpc, stream_id, &info.base);
}

static void note_outcome(struct service *service, struct grpc *grpc, int32_t stream_id,
			 struct grpc_bytes bytes)
{
	CLEANUP(rpc_message_free)
	Dra__Outcome *outcome = rpc_unpack(&dra__outcome__descriptor, bytes.data, bytes.length);

	if (!outcome) {
		grpc_refuse(grpc, stream_id, GRPC_INVALID_ARGUMENT,
			    "that is no RegistrationStatus");
		return;
	}
	service->registered = outcome->registered;
	service->problem.message[0] = '\0';
	if (outcome->registered)
		log_info("The kubelet has registered the DRA driver " DRA_DRIVER);
	else
		error_write(&service->problem, 0, "the kubelet has refused the driver: %.900s",
			    outcome->error);
	grpc_answer(grpc, stream_id, NULL);
	wake(service);
}

static void on_registration(void *userdata, struct server_peer *peer, int32_t stream_id,
			    const char *method, struct grpc_bytes message)
{
	struct grpc *grpc = peer->channel.grpc;

	if (text_equal(method, REGISTRATION "GetInfo"))
		introduce(userdata, grpc, stream_id);
	else if (text_equal(method, REGISTRATION "NotifyRegistrationStatus"))
		note_outcome(userdata, grpc, stream_id, message);
	else
		grpc_refuse(grpc, stream_id, GRPC_UNIMPLEMENTED, "there is no such method");
}

static void on_request(void *userdata, struct server_peer *peer, int32_t stream_id,
		       const char *method, struct grpc_bytes message)
{
	struct service *service = userdata;
	const bool unprepare = text_equal(method, PLUGIN "NodeUnprepareResources");

	if (unprepare || text_equal(method, PLUGIN "NodePrepareResources")) {
		preparer_take(&service->preparer, peer, stream_id, unprepare, message);
	} else if (!text_equal(method, HEALTH "NodeWatchResources")) {
		grpc_refuse(peer->channel.grpc, stream_id, GRPC_UNIMPLEMENTED,
			    "there is no such method");
	} else if (server_accept_watch(peer, stream_id)) {
		service->health.due_usec = 0;
		wake(service);
	}
}

static void on_closed(void *userdata, const struct server_peer *peer, int32_t stream_id)
{
	struct service *service = userdata;

	preparer_cancel(&service->preparer, peer, stream_id);
}

void service_open(struct service *service, const struct source_context *context,
		  struct claims *claims, const char *directory)
{
	service->preparer = (struct preparer){ .context = context, .claims = claims };
	service->registration =
		(struct server){ context->loop, .request = on_registration, .userdata = service };
	service->driver = (struct server){ context->loop, .request = on_request,
					   .closed = on_closed, .userdata = service };
	TEXT_COPY(service->directory, directory);
	TEXT_FORMAT(service->registration.path, "%s/" DRA_REGISTRATION_SOCKET, directory);
	TEXT_FORMAT(service->driver.path, "%s/" DRA_SOCKET, directory);
}

static int listen_both(struct service *service)
{
	char path[PATH_MAX];
	int r;

	/* The kubelet makes this one, so the rest is not made where there is no kubelet. */
	TEXT_FORMAT(path, "%s/plugins_registry", service->directory);
	r = access(path, W_OK) < 0 ? -errno : 0;
	if (r == -EROFS)
		sandbox_restart_for_kubelet_directory();
	if (r < 0)
		return error_errno(&service->problem, r, "cannot use the kubelet's %.900s", path);
	TEXT_FORMAT(path, "%s/plugins/" DRA_DRIVER, service->directory);
	if (!server_is_there(&service->driver))
		r = directory_make(path, 0750);
	if (r == 0)
		r = server_listen(&service->driver);
	if (r == 0)
		r = server_listen(&service->registration);
	return r < 0 ? error_errno(&service->problem, r, "cannot listen below %.900s",
				   service->directory)
		     : 0;
}

void service_listen(struct service *service)
{
	/* A new socket has the kubelet register the driver anew. */
	if (!server_is_there(&service->driver) || !server_is_there(&service->registration)) {
		server_close(&service->registration);
		service->registered = false;
		service->problem.message[0] = '\0';
	}
	listen_both(service);
}

bool service_is_connected(const struct service *service)
{
	for (size_t i = 0; i < SERVER_PEERS_MAX; i++)
		if (service->driver.peers[i].accepted_usec)
			return service->registered;
	return false;
}

void service_close(struct service *service)
{
	server_close(&service->registration);
	server_close(&service->driver);
	preparer_close(&service->preparer);
}
