/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/dra.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/core.h"
#include "kube/sandbox.h"
#include "sources/dra/cdi.h"
#include "sources/dra/pairing.h"
#include "sources/dra/publisher.h"
#include "sources/dra/service.h"
#include "sources/dra/shape.h"

#define TICK_USEC USEC_PER_SEC
/* Lets a burst of changes make one update. */
#define UPDATE_DELAY_USEC (10 * USEC_PER_MSEC)
/* With thousands of devices, updates still get only a part of the loop's time, and less of it while
 * neither the kubelet nor the scheduler waits for one. */
#define REST_FACTOR 10
#define UNHURRIED_REST_FACTOR 40
/* A pod waits for each step of a prepare, so those do not wait for an update. */
#define PREPARE_DELAY_USEC USEC_PER_MSEC

struct dra {
	const struct source_context *context;
	struct claims claims;
	struct service service;
	struct shape shape;
	struct publisher publisher;
	struct allocator allocator;
	struct observer observer;
	struct api_listener *listener;
	struct watch *tick_timer;
	struct watch *update_timer;
	struct watch *prepare_timer;
	uint64_t update_cost_usec;
	struct error cdi_problem;
	struct error problem; /* as last told */
	bool running; /* false in one that a failed reload has made */
	bool ending; /* with the daemon */
};

static bool is_ready(void *userdata, const struct owner *owner)
{
	(void)userdata, (void)owner;
	return true;
}

static void forget(void *userdata, const struct owner *owner)
{
	(void)userdata, (void)owner;
}

static int constrain(void *userdata, const struct owner *owner, struct plan *plan,
		     struct candidates *candidates, struct error *error)
{
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };
	const struct dra *dra = userdata;

	if (claims_settle(&dra->claims, candidates, &ledger) < 0)
		return error_no_memory(error);
	return pairing_constrain(&ledger, owner, plan, candidates, error);
}

static int withhold(void *userdata, struct candidates *candidates)
{
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };
	const struct dra *dra = userdata;

	return claims_settle(&dra->claims, candidates, &ledger)
		       ?: pairing_withhold(&ledger, candidates);
}

static int count_unused(const char *pod, const struct pool *pool, struct unused_slots *unused)
{
	for (size_t i = 0; i < unused->count; i++)
		if (unused->items[i].pool == pool && text_equal(unused->items[i].pod, pod)) {
			unused->items[i].count++;
			return 0;
		}
	return ARRAY_APPEND(unused->items, unused->count, (struct unused_slot){ pod, pool, 1 });
}

static int list_unused(void *userdata, struct unused_slots *unused)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };
	const struct claims *claims = &((const struct dra *)userdata)->claims;
	int r = candidates_list(claims->core, &candidates)
			?: claims_settle(claims, &candidates, &ledger);

	for (size_t i = 0; r == 0 && i < ledger.promise_count; i++) {
		const struct promise *promise = &ledger.promises[i];
		const struct pool *pool =
			config_pool(view_config(claims->core), promise->grant->pool);

		if (pool && !promise->held)
			r = count_unused(claims_find(claims, promise->claim->uid)->pod_title, pool,
					 unused);
	}
	return r;
}

static void describe(void *userdata, struct json *status)
{
	const struct dra *dra = userdata;
	struct json *object = json_add_object(status, "dra");
	struct json *rows = json_add_array(object, "claims");

	if (dra->shape.chosen != DRA_SHAPE_AUTO) {
		json_add_text(object, "shape", dra_shape_name(dra->shape.chosen));
		json_add_text(object, "reason", dra->shape.reason.message);
	}
	json_add_u64(object, "slices", dra->publisher.wanted);
	json_add_bool(object, "published", dra->publisher.settled);
	for (size_t i = 0; i < dra->claims.count; i++) {
		const struct claim *claim = &dra->claims.items[i]->claim;
		struct json *row = json_add_object(rows, NULL);
		struct json *devices = json_add_array(row, "devices");

		json_add_text(row, "name", claim->name);
		json_add_text(row, "pod", dra->claims.items[i]->pod_title);
		for (size_t j = 0; j < claim->grant_count; j++)
			json_add_text(devices, NULL, claim->grants[j].device);
	}
}

static void report(struct dra *dra)
{
	const bool api_works = api_is_connected(dra->context->api);
	const char *const problems[] = {
		dra->service.problem.message,
		dra->cdi_problem.message,
		api_works ? dra->shape.problem.message : "",
		api_works ? dra->publisher.problem.message : "",
	};
	const char *problem = "";

	for (size_t i = 0; !problem[0] && i < ARRAY_SIZE(problems); i++)
		problem = problems[i];
	if (problem[0] && !text_equal(problem, dra->problem.message))
		log_warning("DRA: %s; retrying", problem);
	TEXT_COPY(dra->problem.message, problem);
	core_set_source_problem(dra->context->core, &dra_source, problem);
	core_set_connected(dra->context->core, &dra_source,
			   service_is_connected(&dra->service) &&
				   api_watch_is_current(dra->publisher.watch));
}

static void advance_api(struct dra *dra)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	CLEANUP(ledger_clear) struct ledger ledger = { 0 };
	const struct config *config = view_config(dra->context->core);

	shape_advance(&dra->shape, config->dra_shape);
	if (candidates_list(dra->context->core, &candidates) < 0 ||
	    claims_settle(&dra->claims, &candidates, &ledger) < 0)
		return;
	/* Without a kubelet that knows the driver, a slice would draw pods that cannot start. */
	if (dra->shape.chosen != DRA_SHAPE_AUTO)
		publisher_advance(&dra->publisher,
				  &(struct slices){ config, &ledger,
						    api_node_name(dra->context->api), "",
						    dra->shape.chosen },
				  service_is_connected(&dra->service));
	claims_advance(&dra->claims, &ledger);
}

static void update(void *userdata)
{
	const uint64_t begun_usec = clock_thread_usec();
	struct dra *dra = userdata;

	advance_api(dra);
	dra->update_cost_usec = clock_thread_usec() - begun_usec;
	preparer_advance(&dra->service.preparer, dra->publisher.settled);
	health_feed_advance(&dra->service.health, &dra->claims, &dra->service.driver);
	report(dra);
}

static void advance_prepares(void *userdata)
{
	preparer_advance_prepares(&((struct dra *)userdata)->service.preparer);
}

static bool is_awaited(const struct dra *dra)
{
	return !dra->publisher.settled || dra->service.preparer.count > 0;
}

static void on_changed(void *userdata)
{
	const struct dra *dra = userdata;
	const uint64_t factor = is_awaited(dra) ? REST_FACTOR : UNHURRIED_REST_FACTOR;

	if (dra->ending)
		return;
	watch_arm_within(dra->update_timer, MAX(UPDATE_DELAY_USEC, factor * dra->update_cost_usec));
	if (dra->service.preparer.count > 0)
		watch_arm_within(dra->prepare_timer, PREPARE_DELAY_USEC);
}

/* At rest, the core's own passes are updates enough. */
static void tick(void *userdata)
{
	struct dra *dra = userdata;

	dra->running = true;
	watch_arm(dra->tick_timer, TICK_USEC);
	if (cdi_write(dra->context, view_config(dra->context->core), &dra->cdi_problem) == 0)
		dra->cdi_problem.message[0] = '\0';
	service_listen(&dra->service);
	if (is_awaited(dra))
		update(dra);
	else
		report(dra);
}

/* The slices stay, so that a restart disturbs no scheduling. */
static bool drain(void *source)
{
	struct dra *dra = source;

	dra->ending = true;
	watch_stop(dra->tick_timer);
	watch_stop(dra->update_timer);
	watch_stop(dra->prepare_timer);
	service_close(&dra->service);
	return true;
}

static void stop(void *source)
{
	struct dra *dra = source;
	struct core *core = dra->context->core;

	if (dra->running) {
		core_set_connected(core, &dra_source, false);
		core_set_source_problem(core, &dra_source, "");
	}
	/* A reload has turned it off, and the device plugin may take the pools over. */
	if (dra->running && !dra->ending)
		publisher_withdraw(&dra->publisher);
	service_close(&dra->service);
	publisher_close(&dra->publisher);
	shape_close(&dra->shape);
	claims_close(&dra->claims);
	api_listener_free(&dra->listener);
	watch_free(&dra->tick_timer);
	watch_free(&dra->update_timer);
	watch_free(&dra->prepare_timer);
	view_stop_observing(&dra->observer);
	allocator_remove(core, &dra->allocator);
	free(dra);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	struct dra *dra = calloc(1, sizeof(*dra));
	struct api *api = context->api;
	int r;

	if (!dra)
		return error_no_memory(error);
	dra->context = context;
	dra->claims = (struct claims){ context->core, api, on_changed, .userdata = dra };
	dra->shape = (struct shape){ api, on_changed, .userdata = dra };
	dra->publisher = (struct publisher){ api, on_changed, .userdata = dra };
	dra->observer = (struct observer){ .reconciled = on_changed, .userdata = dra };
	dra->allocator = (struct allocator){
		.source = &dra_source,
		.ready = is_ready,
		.constrain = constrain,
		.withhold = withhold,
		.list_unused = list_unused,
		.describe = describe,
		.forget = forget,
		.userdata = dra,
	};
	service_open(&dra->service, context, &dra->claims, config->dra_dir);
	allocator_add(context->core, &dra->allocator);
	view_observe(context->core, &dra->observer);
	if (watch_new_timer(context->loop, tick, dra, &dra->tick_timer) < 0 ||
	    watch_new_timer(context->loop, update, dra, &dra->update_timer) < 0 ||
	    watch_new_timer(context->loop, advance_prepares, dra, &dra->prepare_timer) < 0 ||
	    api_listen(api, on_changed, dra, &dra->listener) < 0 ||
	    publisher_open(&dra->publisher) < 0)
		r = error_no_memory(error);
	else
		r = claims_load(&dra->claims, error);
	if (r < 0) {
		stop(dra);
		return error_prefix(error, r, "sources.dra");
	}
	watch_arm(dra->tick_timer, 0);
	*ret = dra;
	return 0;
}

static const char *configured_directory(const struct config *config)
{
	return config->dra_dir;
}

const struct source_type dra_source = {
	.name = "dra",
	.path = configured_directory,
	.init = sandbox_note_kubelet_directory,
	.start = start,
	.drain = drain,
	.stop = stop,
};
