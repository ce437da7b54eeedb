/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/pods/pods.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/core.h"
#include "core/label_source.h"
#include "core/view.h"
#include "sources/pods/annotator.h"
#include "sources/pods/events.h"
#include "sources/pods/news.h"

/* Lets a burst of changes make one look at the workloads. */
#define REPORT_DELAY_USEC (100 * USEC_PER_MSEC)
/* With thousands of pods, those looks still get only a part of the loop's time. */
#define REST_FACTOR 20
/* After a start, pods wait this long for the namespaces before they are refused. */
#define FIRST_LIST_USEC (3 * USEC_PER_SEC)

struct cluster {
	const struct source_context *context;
	struct observer observer;
	struct label_source label_source;
	struct watch *report_timer;
	uint64_t report_cost_usec;

	struct api_watch *pod_watch; /* NULL: the client is off */
	struct objects pods;
	bool pods_whole; /* they have been listed with the annotations that are kept now */
	struct annotator annotator;
	struct news news;

	struct api_watch *namespace_watch; /* NULL: no policy has a namespaceSelector */
	struct objects namespaces;
	bool namespaces_expected;
	struct watch *first_list_timer;
};

static bool pods_are_current(const struct cluster *cluster)
{
	return cluster->pods_whole && api_watch_is_current(cluster->pod_watch);
}

static bool labels_of_workload(void *userdata, const struct owner *owner,
			       struct current_labels *ret)
{
	const struct cluster *cluster = userdata;
	const struct object *pod = owner->pod_uid && pods_are_current(cluster)
					   ? objects_find(&cluster->pods, owner->pod_uid)
					   : NULL;

	if (pod)
		*ret = (struct current_labels){ &pod->labels, &pod->annotations, pod->revision };
	return pod;
}

static struct namespace_labels labels_of_namespace(void *userdata, const char *name)
{
	const struct cluster *cluster = userdata;
	const struct object *namespace = objects_find(&cluster->namespaces, name);
	struct namespace_labels known = { .labels = namespace ? &namespace->labels : NULL,
					  .expected = cluster->namespaces_expected };

	if (!cluster->namespace_watch)
		return known;
	if (!api_watch_is_current(cluster->namespace_watch))
		known.doubt = api_watch_problem(cluster->namespace_watch);
	else if (!namespace)
		known.doubt = "the API server does not list it";
	return known;
}

static void report(void *userdata)
{
	const uint64_t begun_usec = clock_thread_usec();
	struct cluster *cluster = userdata;

	if (!cluster->pod_watch)
		return;
	news_advance(&cluster->news);
	if (pods_are_current(cluster))
		annotator_advance(&cluster->annotator);
	cluster->report_cost_usec = clock_thread_usec() - begun_usec;
}

static void report_soon(void *userdata)
{
	const struct cluster *cluster = userdata;

	if (cluster->pod_watch)
		watch_arm_within(cluster->report_timer,
				 MAX(REPORT_DELAY_USEC, REST_FACTOR * cluster->report_cost_usec));
}

static void on_released(void *userdata, const struct lease *lease)
{
	struct cluster *cluster = userdata;

	news_note_release(&cluster->news, lease);
}

static bool has_live_policy(const struct config *config)
{
	for (size_t i = 0; i < config->policy_count; i++)
		if (config->policies[i].live)
			return true;
	return false;
}

static void on_pod(void *userdata, enum api_change change, const struct json *object)
{
	struct cluster *cluster = userdata;
	const int r = objects_take(&cluster->pods, change, object);

	cluster->pods_whole |= change == API_LIST_END;
	if (r < 0)
		api_watch_restart(cluster->pod_watch);
	if ((r != 0 || !object) && has_live_policy(view_config(cluster->context->core)))
		core_schedule(cluster->context->core);
	report_soon(cluster);
}

static void on_namespace(void *userdata, enum api_change change, const struct json *object)
{
	struct cluster *cluster = userdata;
	const int r = objects_take(&cluster->namespaces, change, object);

	cluster->namespaces_expected &= change != API_LIST_END;
	if (r < 0)
		api_watch_restart(cluster->namespace_watch);
	else if (api_watch_is_current(cluster->namespace_watch) && (r > 0 || !object))
		core_namespace_changed(cluster->context->core,
				       json_get_text(json_get(object, "metadata"), "name"));
}

static void on_first_list_overdue(void *userdata)
{
	struct cluster *cluster = userdata;

	cluster->namespaces_expected = false;
	core_schedule(cluster->context->core);
}

static void close_pods(struct cluster *cluster)
{
	api_watch_free(&cluster->pod_watch);
	cluster->pods_whole = false;
	annotator_cancel(&cluster->annotator);
	objects_clear(&cluster->pods);
	news_clear(&cluster->news);
	events_free(&cluster->news.events);
}

static int open_pods(struct cluster *cluster)
{
	const struct source_context *context = cluster->context;
	char selector[300];
	const struct api_target target = { .resource = &api_pods,
					   .field_selector = selector,
					   .metadata_only = true };

	TEXT_FORMAT(selector, "spec.nodeName=%s", api_node_name(context->api));
	/* What the pods have by now is no news. */
	news_advance(&cluster->news);
	return events_new(context->loop, context->api, &cluster->news.events)
		       ?: api_watch_new(context->api, &target, on_pod, cluster,
					&cluster->pod_watch);
}

/* Annotations can be large, or secret, so only those that live policies read are kept. */
static int keep_annotations(struct cluster *cluster, const struct config *config)
{
	struct strv *kept = &cluster->pods.kept_annotations;
	const size_t count_before = kept->count;

	for (size_t i = 0; i < config->policy_count; i++) {
		const struct policy *policy = &config->policies[i];

		for (size_t j = 0; policy->live && j < policy->interface_count; j++) {
			const char *key = policy->interfaces[j].request.annotation;

			if (key && !strv_contains(kept, key) && strv_add(kept, key) < 0)
				return -ENOMEM;
		}
	}
	if (cluster->pod_watch && kept->count > count_before) {
		cluster->pods_whole = false;
		api_watch_restart(cluster->pod_watch);
	}
	return 0;
}

static int follow_namespaces(struct cluster *cluster, const struct config *config)
{
	static const struct api_target target = { .resource = &api_namespaces,
						  .metadata_only = true };
	bool wanted = false;

	for (size_t i = 0; i < config->policy_count; i++)
		wanted |= config->policies[i].namespace_labels.count > 0;
	if (!wanted) {
		api_watch_free(&cluster->namespace_watch);
		objects_clear(&cluster->namespaces);
	}
	if (!wanted || cluster->namespace_watch)
		return 0;
	cluster->namespaces_expected = true;
	watch_arm(cluster->first_list_timer, FIRST_LIST_USEC);
	return api_watch_new(cluster->context->api, &target, on_namespace, cluster,
			     &cluster->namespace_watch);
}

/* What fails is made up for at the next rescan. */
static void follow_config(void *source, const struct config *config)
{
	struct cluster *cluster = source;
	int r = keep_annotations(cluster, config);

	if (r == 0 && config->api_credentials && !cluster->pod_watch)
		r = open_pods(cluster);
	if (r < 0 || !config->api_credentials)
		close_pods(cluster);
	if (follow_namespaces(cluster, config) < 0 || r < 0)
		log_warning("cannot follow the cluster's pods and namespaces yet: out of memory");
}

static void stop(void *source)
{
	struct cluster *cluster = source;

	core_set_label_source(cluster->context->core, NULL);
	view_stop_observing(&cluster->observer);
	close_pods(cluster);
	api_watch_free(&cluster->namespace_watch);
	objects_clear(&cluster->namespaces);
	watch_free(&cluster->report_timer);
	watch_free(&cluster->first_list_timer);
	free(cluster);
}

static int start(const struct source_context *context, const struct config *config, void **ret,
		 struct error *error)
{
	struct cluster *cluster = malloc(sizeof(*cluster));

	if (!cluster)
		return error_no_memory(error);
	*cluster = (struct cluster){
		.context = context,
		.observer = { .released = on_released,
			      .reconciled = report_soon,
			      .userdata = cluster },
		.label_source = { labels_of_namespace, labels_of_workload, cluster },
		.pods.are_pods = true,
		.annotator = { .api = context->api, .core = context->core, .pods = &cluster->pods },
		.news.context = context,
	};
	if (watch_new_timer(context->loop, report, cluster, &cluster->report_timer) < 0 ||
	    watch_new_timer(context->loop, on_first_list_overdue, cluster,
			    &cluster->first_list_timer) < 0) {
		stop(cluster);
		return error_no_memory(error);
	}
	cluster->annotator.timer = cluster->report_timer;
	view_observe(context->core, &cluster->observer);
	core_set_label_source(context->core, &cluster->label_source);
	follow_config(cluster, config);
	*ret = cluster;
	return 0;
}

const struct source_type pods_source = {
	.name = "pods",
	.start = start,
	.rescan = follow_config,
	.stop = stop,
};
