/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/shape.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "sources/dra/slices.h"

#define FIRST_SOUND_MINOR 35
#define AGAIN_USEC (600 * USEC_PER_SEC)

bool shape_release_can_share(const char *version)
{
	const char *rest = text_after(version, "v1.");
	char digits[8];
	uint64_t minor;

	return rest && TEXT_FORMAT(digits, "%.*s", (int)strspn(rest, "0123456789"), rest) &&
	       text_to_u64(digits, 10, UINT32_MAX, &minor) == 0 && minor >= FIRST_SOUND_MINOR;
}

/* The reason has been written. */
static void choose(struct shape *shape, enum dra_shape chosen)
{
	if (chosen != shape->chosen)
		log_info("Offering devices through DRA in the shape %s: %s", dra_shape_name(chosen),
			 shape->reason.message);
	api_call_free(&shape->call);
	shape->chosen = chosen;
	shape->failures = 0;
	shape->problem.message[0] = '\0';
	shape->due_usec = clock_now_usec() + AGAIN_USEC;
	shape->changed(shape->userdata);
}

/* The last choice holds meanwhile. */
static bool has_failed(struct shape *shape, const struct api_reply *reply)
{
	if (reply->result == 0)
		return false;
	error_write(&shape->problem, 0, "%s%s", reply->message,
		    reply->status == 404 ? "; DRA needs Kubernetes 1.34, and this Node" : "");
	shape->due_usec = clock_now_usec() + api_backoff_usec(++shape->failures);
	api_call_free(&shape->call);
	shape->changed(shape->userdata);
	return true;
}

static void ask(struct shape *shape, struct api_request request)
{
	request.userdata = shape;
	api_call_free(&shape->call);
	api_send(shape->api, &request, &shape->call);
}

/* With its feature gate off, the server drops the field without a word. */
static void on_tried(void *userdata, const struct api_reply *reply)
{
	const struct json *device = json_at(json_get(json_get(reply->body, "spec"), "devices"), 0);
	const bool kept = json_is_true(json_get(device, "allowMultipleAllocations"));
	struct shape *shape = userdata;

	if (has_failed(shape, reply))
		return;
	TEXT_COPY(shape->reason.message,
		  !kept ? "the cluster has the feature gate DRAConsumableCapacity off"
		  : shape->wanted == DRA_SHAPE_AUTO ? "the cluster can share a device"
						    : "sources.dra.shape says so");
	choose(shape, kept ? DRA_SHAPE_SHARED : DRA_SHAPE_PER_VF);
}

static void try_slice(struct shape *shape)
{
	CLEANUP(json_free) struct json *devices = json_new_array();
	CLEANUP(json_free) struct json *slice = NULL;
	struct json *device = json_add_object(devices, NULL);
	char pool[2 * KUBE_NAME_SIZE];

	json_add_text(device, "name", "probe");
	json_add_bool(device, "allowMultipleAllocations", true);
	TEXT_FORMAT(pool, "%s/probe", api_node_name(shape->api));
	slice = slice_new(api_node_name(shape->api), pool, 1, devices, NULL);
	ask(shape, (struct api_request){ API_CREATE,
					 { .resource = &api_slices },
					 slice,
					 .dry_run = true,
					 .callback = on_tried });
}

static bool is_too_old(struct shape *shape, const char *what, const char *version)
{
	if (version && shape_release_can_share(version))
		return false;
	error_write(&shape->reason, 0,
		    "%s is %.64s, and before 1.35 a shared device can crash the scheduler", what,
		    version && version[0] ? version : "of an unknown release");
	choose(shape, DRA_SHAPE_PER_VF);
	return true;
}

/* An upgrade takes the API server first, then the scheduler, and the kubelets last. */
static void on_node(void *userdata, const struct api_reply *reply)
{
	const struct json *info = json_get(json_get(reply->body, "status"), "nodeInfo");

	if (!has_failed(userdata, reply) &&
	    !is_too_old(userdata, "the kubelet", json_get_text(info, "kubeletVersion")))
		try_slice(userdata);
}

static void on_version(void *userdata, const struct api_reply *reply)
{
	struct shape *shape = userdata;

	if (!has_failed(shape, reply) &&
	    !is_too_old(shape, "the API server", json_get_text(reply->body, "gitVersion")))
		ask(shape, (struct api_request){ API_GET,
						 { &api_nodes, .name = api_node_name(shape->api) },
						 .callback = on_node });
}

void shape_advance(struct shape *shape, enum dra_shape wanted)
{
	if (wanted != shape->wanted || !api_is_connected(shape->api)) {
		api_call_free(&shape->call);
		shape->wanted = wanted;
		shape->due_usec = 0;
	}
	if (shape->call || clock_now_usec() < shape->due_usec || !api_is_connected(shape->api))
		return;
	if (wanted == DRA_SHAPE_AUTO) {
		ask(shape, (struct api_request){
				   API_GET, { .resource = &api_version }, .callback = on_version });
	} else if (wanted == DRA_SHAPE_SHARED) {
		try_slice(shape);
	} else {
		TEXT_COPY(shape->reason.message, "sources.dra.shape says so");
		choose(shape, DRA_SHAPE_PER_VF);
	}
}

void shape_close(struct shape *shape)
{
	api_call_free(&shape->call);
}
