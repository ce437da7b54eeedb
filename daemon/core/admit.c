/* SPDX-License-Identifier: Apache-2.0 */
#include "core/admit.h"

#include "base/error.h"
#include "base/text.h"
#include "core/ahead.h"
#include "core/anchor.h"
#include "core/progress.h"
#include "core/workload.h"
#include "kernel/numa.h"
#include "kernel/process.h"
#include "plan/plan.h"

#include "vfplug.h"

/* A sighting, and what has been found out about it. */
struct arrival {
	const struct sighting *sighting;
	struct anchor_path path;
	struct labels labels;
	struct labels annotations;
	struct netns netns;
	struct plan plan;
	int plan_result;
	struct error plan_error;
};

static void arrival_clear(struct arrival *arrival)
{
	labels_clear(&arrival->labels);
	labels_clear(&arrival->annotations);
	netns_close(&arrival->netns);
	plan_clear(&arrival->plan);
}

static bool is_matched(const struct arrival *arrival)
{
	return arrival->plan_result < 0 || arrival->plan.count > 0;
}

static int match(const struct core *core, struct arrival *arrival)
{
	const struct sighting *sighting = arrival->sighting;
	const struct subject subject = { .namespace = sighting->namespace,
					 .labels = &arrival->labels,
					 .annotations = &arrival->annotations };

	if ((sighting->labels && labels_copy(&arrival->labels, sighting->labels) < 0) ||
	    (sighting->annotations &&
	     labels_copy(&arrival->annotations, sighting->annotations) < 0))
		return -ENOMEM;
	if (sighting->source != SOURCE_NAMED_NETNS)
		labels_remove(&arrival->labels, VFPLUG_NETNS_LABEL);
	arrival->plan_result =
		plan_match(core->config, &subject, NULL, &arrival->plan, &arrival->plan_error);
	return 0;
}

static int open_path(struct arrival *arrival, struct error *error)
{
	const int r = netns_open(arrival->path.text, &arrival->netns);

	/* A runtime unmounts a namespace before it removes the file. */
	if (r == -EMEDIUMTYPE)
		return error_set(error, -ENOENT, "%s is not a network namespace",
				 arrival->path.text);
	if (r < 0)
		return error_errno(error, r == -ESRCH ? -ENOENT : r, "cannot open %s",
				   arrival->path.text);
	return 0;
}

/* The runtime's path may be in a mount that the daemon does not see. */
static int open_namespace(const struct core *core, struct arrival *arrival, struct error *error)
{
	const struct sighting *sighting = arrival->sighting;
	const bool has_path = sighting->netns_path && sighting->netns_path[0];
	int r;

	if (has_path) {
		TEXT_COPY(arrival->path.text, sighting->netns_path);
		r = open_path(arrival, error);
		if (r == 0 || !sighting->pid)
			return r;
	}
	TEXT_FORMAT(arrival->path.text, "/proc/%d/ns/net", sighting->pid);
	r = open_path(arrival, error);
	/* Not a pod on the host's network, but a process that is not inside the pod. */
	if (r == 0 && has_path && arrival->netns.cookie == core->host.cookie)
		r = error_set(error, -ENOENT, "process %d is in the host's network namespace",
			      sighting->pid);
	return r < 0 && has_path
		       ? error_prefix(error, r, "the daemon does not see %s", sighting->netns_path)
		       : r;
}

static bool will_have_policy(const struct workload *workload, const char *policy)
{
	const struct subject subject = workload_subject(workload);
	CLEANUP(plan_clear) struct plan plan = { 0 };

	plan_match(workload->core->config, &subject, NULL, &plan, NULL);
	for (size_t i = 0; i < plan.count; i++)
		if (text_equal(plan.wants[i].policy->name, policy))
			return true;
	return false;
}

static bool has_policy(const struct workload *workload, const char *policy)
{
	if (workload->phase == WORKLOAD_PLANNING || workload->phase == WORKLOAD_ROLLING_BACK)
		return will_have_policy(workload, policy);
	for (size_t i = 0; i < workload->attachment_count; i++)
		if (text_equal(workload->attachments[i]->lease->policy, policy))
			return true;
	return false;
}

/* One that matches no policy itself is never blocked, but leaves the workload degraded. */
static int check_nodes(struct workload *workload, const struct arrival *arrival,
		       struct error *error)
{
	const struct sighting *sighting = arrival->sighting;

	if (sighting->receipt || !workload_has_nodes(workload))
		return 0;
	if (is_matched(arrival))
		return error_set(
			error, -EOPNOTSUPP,
			"it joins %s, whose devices need device nodes in the container, and its engine made it without them; that takes podman with the precreate hook, and no user namespace for vfio",
			owner_title(&workload->owner).text);
	if (!strv_contains(&workload->bare, sighting->id) &&
	    strv_add(&workload->bare, sighting->id) < 0)
		return error_no_memory(error);
	return 0;
}

/* A container that starts in the namespace of another workload. */
static int join(struct workload *workload, const struct arrival *arrival, struct error *error)
{
	const struct sighting *sighting = arrival->sighting;
	int r;

	if (workload->owner.source == SOURCE_NRI)
		return 0;
	if (arrival->plan_result < 0)
		return error_set(error, arrival->plan_result, "%s", arrival->plan_error.message);
	for (size_t i = 0; i < arrival->plan.count; i++)
		if (!has_policy(workload, arrival->plan.wants[i].policy->name))
			return error_set(
				error, -EEXIST,
				"policy %s matches, but the network namespace is that of %s, which it does not match",
				arrival->plan.wants[i].policy->name,
				owner_title(&workload->owner).text);
	r = check_nodes(workload, arrival, error);
	if (r < 0 || workload->owner.source != SOURCE_HOOK ||
	    anchor_has_member(&workload->owner, sighting->id))
		return r;
	r = anchor_add_member(workload, sighting->id, sighting->pid, sighting->bundle);
	return r < 0 ? error_errno(error, r, "cannot watch process %d", sighting->pid) : 0;
}

static int fill(struct workload *workload, struct arrival *arrival)
{
	const struct sighting *sighting = arrival->sighting;
	const bool by_process = sighting->source == SOURCE_HOOK;
	const pid_t pid = by_process ? sighting->pid : process_of_path(arrival->path.text);
	struct owner *owner = &workload->owner;

	owner->source = sighting->source;
	owner->netns_cookie = arrival->netns.cookie;
	owner->late = sighting->late;
	netns_close(&workload->netns);
	workload->netns = arrival->netns;
	arrival->netns.fd = -1;
	workload->nodeless = by_process && !owner->reservation;
	if (pid && sighting->source != SOURCE_NRI)
		numa_nodes_of_process(pid, &workload->numa_nodes);
	labels_clear(&workload->labels);
	labels_clear(&workload->annotations);
	workload->labels = arrival->labels;
	workload->annotations = arrival->annotations;
	arrival->labels = arrival->annotations = (struct labels){ 0 };
	if (text_replace(&owner->id, sighting->id) < 0 ||
	    text_replace(&owner->namespace, sighting->namespace) < 0 ||
	    text_replace(&owner->name, sighting->name) < 0 ||
	    text_replace(&owner->pod_uid, sighting->pod_uid) < 0 ||
	    text_replace(&owner->anchor_path, by_process ? NULL : arrival->path.text) < 0 ||
	    text_replace(&workload->unsupported, sighting->unsupported) < 0)
		return -ENOMEM;
	return pid ? anchor_add_member(workload, sighting->id, pid, sighting->bundle) : 0;
}

static int create(struct core *core, struct arrival *arrival, struct workload **ret,
		  struct error *error)
{
	const struct sighting *sighting = arrival->sighting;
	const bool damaged = workload_damaged_device(core, arrival->netns.cookie, 0);
	struct workload *workload, *reserved = ahead_for(core, sighting);
	int r;

	if (strlen(sighting->id) >= OWNER_TEXT_SIZE || strlen(sighting->name) >= OWNER_TEXT_SIZE ||
	    strlen(sighting->namespace) >= OWNER_TEXT_SIZE)
		return error_set(error, -ENAMETOOLONG,
				 "its name or id is past the limit of %d bytes",
				 OWNER_TEXT_SIZE - 1);
	if (sighting->refusable && arrival->plan_result < 0)
		return error_set(error, arrival->plan_result, "%s", arrival->plan_error.message);
	if (sighting->receipt && !reserved)
		return error_set(
			error, -ESTALE,
			"no devices are reserved under its annotation " VFPLUG_RECEIPT_ANNOTATION
			": attachTimeout has passed, the daemon was restarted, or the annotation is another container's; start it again");
	workload = reserved ? reserved : workload_new(core);
	r = workload ? fill(workload, arrival) : -ENOMEM;
	if (r < 0) {
		if (reserved)
			progress_end(reserved, false);
		else if (workload)
			workload_free(workload);
		return error_errno(error, r == -ESRCH ? -ENOENT : r, "cannot follow the workload");
	}
	if (reserved) {
		progress_restart_clock(workload);
	} else if (damaged) {
		/* It still has the device whose lease was lost, and must not get a second. */
		workload->phase = WORKLOAD_READY;
		workload->owner.interface_count = 1;
	} else {
		progress_begin(workload);
	}
	*ret = workload;
	return 0;
}

/* An id that is seen in another namespace has been started again, or is being reused. */
static int displace(struct workload *known, const struct arrival *arrival, struct error *error)
{
	const struct sighting *sighting = arrival->sighting;

	if (sighting->source == SOURCE_CONTROL && anchor_path(known).text[0])
		return error_set(error, -EEXIST, "%s exists already, in another network namespace",
				 owner_title(&known->owner).text);
	core_workload_gone(known->core, sighting->source, sighting->id);
	return 0;
}

static int place(struct core *core, struct arrival *arrival, struct workload *known,
		 struct workload **ret, struct error *error)
{
	const struct sighting *sighting = arrival->sighting;
	struct workload *there = workload_in_netns(core, arrival->netns.cookie);
	int r = known && known != there ? displace(known, arrival, error) : 0;

	if (r < 0)
		return r;
	if (there && sighting->source == SOURCE_HOOK) {
		r = join(there, arrival, error);
		*ret = there;
		return r;
	}
	if (there && there == known) {
		*ret = there;
		return 0;
	}
	if (!is_matched(arrival) && (there || sighting->source != SOURCE_NRI))
		return 0;
	if (there)
		return error_set(error, -EEXIST, "the network namespace belongs to %s already",
				 owner_title(&there->owner).text);
	/* A pod is kept even if nothing matches: its labels are read once, and the annotations of
	 * its containers must never be taken for labels. */
	return create(core, arrival, ret, error);
}

int admit_workload(struct core *core, const struct sighting *sighting, struct workload **ret,
		   struct error *error)
{
	CLEANUP(arrival_clear)
	struct arrival arrival = { .sighting = sighting, .netns = NETNS_NONE };
	struct workload *known = workload_find(core, sighting->source, sighting->id);
	int r;

	*ret = NULL;
	/* Containers of two runtime roots can share an id. Their processes tell when they end. */
	if (known && (workload_is_ending(known) || sighting->source == SOURCE_HOOK))
		known = NULL;
	if (known && sighting->source == SOURCE_NRI) {
		*ret = known;
		return 0;
	}
	if (match(core, &arrival) < 0)
		return error_no_memory(error);
	/* Most containers on a node end here. */
	if (sighting->source == SOURCE_HOOK && !is_matched(&arrival) &&
	    !workload_of_process(core, sighting->pid))
		return 0;
	r = open_namespace(core, &arrival, error);
	/* The process of a sandbox with a kernel of its own may be anywhere, or unknown. */
	if (sighting->unsupported && (r < 0 || arrival.netns.cookie == core->host.cookie))
		r = error_set(error, r < 0 ? r : -EOPNOTSUPP, "%s", sighting->unsupported);
	if (r == 0 && arrival.netns.cookie == core->host.cookie) {
		if (sighting->source == SOURCE_NRI)
			return 0;
		r = error_set(
			error, -EINVAL,
			"it is in the host's network namespace, the daemon's own, which never gets a device");
	}
	if (r == 0)
		r = place(core, &arrival, known, ret, error);
	/* What matches no policy is never blocked. */
	return is_matched(&arrival) || sighting->source == SOURCE_CONTROL ? r : 0;
}

int core_workload_exists(struct core *core, const struct sighting *sighting, struct error *error)
{
	struct workload *workload;
	const int r = admit_workload(core, sighting, &workload, error);

	if (r < 0)
		return r;
	return workload && workload->phase != WORKLOAD_IDLE &&
	       workload->phase != WORKLOAD_RELEASING;
}

void core_workload_gone(struct core *core, enum source source, const char *id)
{
	struct workload *workload = workload_find(core, source, id);

	if (workload)
		progress_end(workload, false);
}

void core_workloads_retain(struct core *core, enum source source, const struct strv *ids)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->owner.source == source && !strv_contains(ids, workload->owner.id))
			progress_end(workload, false);
	}
}
