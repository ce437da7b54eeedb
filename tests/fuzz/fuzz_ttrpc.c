/* SPDX-License-Identifier: Apache-2.0 */
#include "../unit/nri_fake_core.h"
#include "base/loop.h"
#include "sources/nri/nri.h"
#include "sources/nri/nri_session.h"

#include "fuzz.h"

/* The first byte sets how the core behaves, the second how the rest is cut into reads. With its top
 * bit set, the rest is one request's payload, which spares the fuzzer three nested lengths. */

static void ignore(void *userdata)
{
	(void)userdata;
}

static void stop_loop(void *userdata)
{
	loop_exit(userdata);
}

/* Long enough for the pods of a Synchronize to start being reported. */
static void run_briefly(struct loop *loop)
{
	CLEANUP(watch_free) struct watch *timer = NULL;

	if (watch_new_timer(loop, stop_loop, loop, &timer) < 0)
		abort();
	watch_arm(timer, 1);
	loop_run(loop);
}

static void add_field(struct buffer *buffer, uint8_t field, const void *bytes, size_t size)
{
	const uint8_t head[] = { field << 3 | 2, 128 | size, 128 | size >> 7, size >> 14 & 127 };

	buffer_add(buffer, head, sizeof(head));
	buffer_add(buffer, bytes, size);
}

static void wrap(uint8_t choice, const uint8_t *payload, size_t size, struct buffer *wire)
{
	static const char *const methods[] = {
		"Configure",	 "Synchronize",	   "StateChange",
		"RunPodSandbox", "StopPodSandbox", "CreateContainer"
	};
	static const char service[] = "nri.pkg.api.v1alpha1.Plugin";
	const char *method = methods[choice % ARRAY_SIZE(methods)];
	CLEANUP(buffer_clear) struct buffer body = { 0 };

	add_field(&body, 1, service, strlen(service));
	add_field(&body, 2, method, strlen(method));
	add_field(&body, 3, payload, size);
	buffer_add(wire,
		   (uint32_t[]){ htobe32(1), htobe32(body.length + 10), htobe32(body.length),
				 htobe32(1) },
		   16);
	buffer_add(wire, "\1\0", 2);
	buffer_add(wire, body.data, body.length);
}

static void converse(struct loop *loop, struct core *core, const struct buffer *wire, size_t step,
		     int wait_result)
{
	const struct source_context context = {
		.loop = loop, .core = core, .hook_path = "hook", .runtime_dir = "directory"
	};
	CLEANUP(nri_session_free) struct nri_session *session = NULL;

	if (nri_session_new(&context, ignore, NULL, &session) < 0)
		abort();
	for (size_t used = 0; used < wire->length; used += step) {
		const size_t left = wire->length - used;
		struct error error;

		if (nri_session_feed(session, (const uint8_t *)wire->data + used,
				     left < step ? left : step, &error) < 0)
			return;
		if (core->waiter_count)
			fake_core_wake(core, 0, wait_result);
	}
	if (core->connected)
		run_briefly(loop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const int results[] = { 1, 0, -ENOENT, -ENOSPC };
	CLEANUP(fake_core_clear) struct core core = { .message = "no luck" };
	CLEANUP(buffer_clear) struct buffer wire = { 0 };
	CLEANUP(loop_free) struct loop *loop = NULL;

	if (size < 2 || loop_new(&loop) < 0)
		return 0;
	core.exists_result = results[data[0] & 3];
	core.edits_result = data[0] & 4 ? -EIO : 0;
	core.pending = data[0] & 8;
	if (data[1] & 128)
		wrap(data[1] & 127, data + 2, size - 2, &wire);
	else
		buffer_add(&wire, data + 2, size - 2);
	converse(loop, &core, &wire, data[1] ? data[1] : size, data[0] & 16 ? -EIO : 0);
	if (core.waiter_count || core.connected)
		abort();
	return 0;
}
