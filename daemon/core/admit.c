/* SPDX-License-Identifier: Apache-2.0 */
/* Where a source's word that a workload exists or is gone comes in. */
#include "base/error.h"
#include "base/text.h"
#include "core/calls.h"
#include "core/liveness.h"
#include "core/reconcile.h"
#include "core/reservation.h"
#include "core/trial.h"
#include "kernel/ns/process.h"
#include "kernel/pci/numa.h"
#include "core/attachment.h"
#include "core/health.h"
#include "core/request.h"
#include "core/transition.h"

#include "vfplug.h"

#define HOST_REFUSAL \
	"it is in the host's network namespace, the daemon's own, which never gets a device"

/* A report, and what has been found out about it. */
struct admission {
	const struct workload_info *info;
	struct netns_path path;
	struct request request;
	struct netns netns;
	int match_result;
	struct error match_error;
};

static void admission_clear(struct admission *admission)
{
	request_clear(&admission->request);
	netns_close(&admission->netns);
}

static bool is_matched(const struct admission *admission)
{
	return admission->match_result < 0 || admission->request.policies.count > 0;
}

static int match(const struct core *core, struct admission *admission)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	const struct workload_info *info = admission->info;
	const struct subject subject = request_subject(&admission->request, core, info->namespace);

	if (info->trial)
		return strv_add(&admission->request.policies, TRIAL_POLICY);
	if (request_fill(&admission->request, info) < 0)
		return -ENOMEM;
	admission->match_result = request_match(&admission->request, core->config, &subject, &plan,
						&admission->match_error);
	return 0;
}

static bool has_flag(const struct workload_info *info, enum source_flag flag)
{
	return info->source->flags & flag;
}

static int open_path(struct admission *admission, struct error *error)
{
	const int r = netns_open(admission->path.text, &admission->netns);

	/* A runtime unmounts a namespace before it removes the file. */
	if (r == -EMEDIUMTYPE)
		return error_set(error, -ENOENT, "%s is not a network namespace",
				 admission->path.text);
	if (r < 0)
		return error_errno(error, r == -ESRCH ? -ENOENT : r, "cannot open %s",
				   admission->path.text);
	return 0;
}

/* The runtime's path may be in a mount that the daemon does not see. */
static int open_namespace(const struct core *core, struct admission *admission, struct error *error)
{
	const struct workload_info *info = admission->info;
	const bool has_path = info->netns_path && info->netns_path[0];
	int r;

	if (has_path) {
		TEXT_COPY(admission->path.text, info->netns_path);
		r = open_path(admission, error);
		if (r == 0 || !info->pid)
			return r;
	}
	TEXT_FORMAT(admission->path.text, "/proc/%d/ns/net", info->pid);
	r = open_path(admission, error);
	/* Not a pod on the host's network, but a process that is not inside the pod. */
	if (r == 0 && has_path && admission->netns.cookie == core->host.cookie)
		r = error_set(error, -ENOENT, "process %d is in the host's network namespace",
			      info->pid);
	return r < 0 && has_path
		       ? error_prefix(error, r, "the daemon does not see %s", info->netns_path)
		       : r;
}

/* One that matches no policy itself is never blocked, but leaves the workload degraded. */
static int check_nodes(struct workload *workload, const struct admission *admission,
		       struct error *error)
{
	const struct workload_info *info = admission->info;

	if (info->receipt || !workload_has_nodes(workload))
		return 0;
	if (is_matched(admission))
		return error_set(
			error, -EOPNOTSUPP,
			"it joins %s, whose devices need device nodes in the container, and its engine made it without them; that takes podman with the precreate hook, and no user namespace for vfio",
			owner_title(&workload->owner).text);
	return health_add_unedited(workload, info->id, info->pid) < 0 ? error_no_memory(error) : 0;
}

/* A container that starts in the namespace of another workload. */
static int join(struct workload *workload, const struct admission *admission, struct error *error)
{
	const struct strv *policies = &admission->request.policies;
	const struct workload_info *info = admission->info;
	int r;

	if (workload_is_pod(workload))
		return 0;
	if (admission->match_result < 0)
		return error_set(error, admission->match_result, "%s",
				 admission->match_error.message);
	for (size_t i = 0; i < policies->count; i++)
		if (!strv_contains(&workload->request.policies, policies->items[i]))
			return error_set(
				error, -EEXIST,
				"policy %s matches, but the network namespace is that of %s, which it does not match",
				policies->items[i], owner_title(&workload->owner).text);
	r = check_nodes(workload, admission, error);
	if (r < 0 || !(workload->source->flags & SOURCE_BY_PROCESS) ||
	    liveness_has_process(&workload->owner, info->id))
		return r;
	r = liveness_add_process(workload, info->id, info->pid, info->bundle);
	return r < 0 ? error_errno(error, r, "cannot watch process %d", info->pid) : 0;
}

static int fill(struct workload *workload, struct admission *admission)
{
	const struct workload_info *info = admission->info;
	const bool by_process = has_flag(info, SOURCE_BY_PROCESS);
	const pid_t pid = by_process ? info->pid : process_of_path(admission->path.text);
	struct owner *owner = &workload->owner;

	owner->netns_cookie = admission->netns.cookie;
	owner->late = info->late;
	workload->trial = trial_hold(info->trial);
	netns_close(&workload->netns);
	workload->netns = admission->netns;
	admission->netns.fd = -1;
	workload->no_device_nodes = by_process && !owner->reservation;
	if (pid && !has_flag(info, SOURCE_PODS) && numa_cpus_of_process(pid, &workload->cpus) == 0)
		numa_nodes_of_cpus(workload->cpus, &workload->numa_nodes);
	/* A reservation keeps the policies that its devices were chosen for. */
	labels_clear(&workload->request.labels);
	labels_clear(&workload->request.annotations);
	workload->request.labels = admission->request.labels;
	workload->request.annotations = admission->request.annotations;
	workload->request.relabelled = workload->request.bare = admission->request.relabelled;
	admission->request.labels = admission->request.annotations = (struct labels){ 0 };
	if (text_replace(&owner->id, info->id) < 0 ||
	    text_replace(&owner->namespace, info->namespace) < 0 ||
	    text_replace(&owner->name, info->name) < 0 ||
	    text_replace(&owner->pod_uid, info->pod_uid) < 0 ||
	    text_replace(&owner->liveness_path, by_process ? NULL : admission->path.text) < 0 ||
	    text_replace(&workload->unsupported, info->unsupported) < 0)
		return -ENOMEM;
	owner->is_pod = workload_is_pod(workload);
	workload->unreported = has_flag(info, SOURCE_CALLS);
	return pid ? liveness_add_process(workload, info->id, pid, info->bundle) : 0;
}

static int create(struct core *core, struct admission *admission, struct workload **ret,
		  struct error *error)
{
	const struct workload_info *info = admission->info;
	const bool damaged = damaged_leases_in(core, admission->netns.cookie) > 0;
	struct workload *workload, *reserved = reservation_for(core, info);
	int r;

	if (strlen(info->id) >= OWNER_TEXT_SIZE || strlen(info->name) >= OWNER_TEXT_SIZE ||
	    strlen(info->namespace) >= OWNER_TEXT_SIZE)
		return error_set(error, -ENAMETOOLONG,
				 "its name or id is past the limit of %d bytes",
				 OWNER_TEXT_SIZE - 1);
	if (!has_flag(info, SOURCE_RETRIES) && admission->match_result < 0)
		return error_set(error, admission->match_result, "%s",
				 admission->match_error.message);
	if (info->receipt && !reserved)
		return error_set(
			error, -ESTALE,
			"no devices are reserved under its annotation " VFPLUG_RECEIPT_ANNOTATION
			": attachTimeout has passed, the daemon was restarted, or the annotation is another container's; start it again");
	workload = reserved ? reserved : workload_new(core, info->source);
	r = workload ? 0 : -ENOMEM;
	if (r == 0 && damaged && !reserved)
		r = strv_add(&workload->request.policies, "");
	if (r == 0)
		r = fill(workload, admission);
	if (r < 0) {
		if (reserved)
			workload_end(reserved);
		else if (workload)
			workload_free(workload);
		return error_errno(error, r == -ESRCH ? -ENOENT : r, "cannot follow the workload");
	}
	if (!workload->unreported)
		request_warn_unserved(workload, info->annotations, NULL);
	if (reserved)
		reconcile_place(workload);
	else if (damaged) /* It still has that lease's device, and must not get a second. */
		workload_step(workload, WORKLOAD_ON_RECOVERED);
	else if (!workload->unreported)
		reconcile_begin(workload);
	if (workload->request.relabelled)
		workload_store(workload);
	*ret = workload;
	return 0;
}

/* An id that is seen in another namespace has been started again, or is being reused. */
static int displace(struct workload *known, const struct admission *admission, struct error *error)
{
	const struct workload_info *info = admission->info;

	if (has_flag(info, SOURCE_STRICT) && workload_netns_path(known).text[0])
		return error_set(error, -EEXIST, "%s exists already, in another network namespace",
				 owner_title(&known->owner).text);
	workload_end(known);
	return 0;
}

/* The report of a pod that has had only calls. What they have given it is not given again. */
static int take_over(struct workload *workload, struct admission *admission, struct error *error)
{
	const struct workload_info *info = admission->info;
	CLEANUP(strv_clear) struct strv held = { 0 };
	CLEANUP(plan_clear) struct plan plan = { 0 };
	struct request *request = &workload->request;
	struct subject subject;
	bool more;

	calls_interrupt(workload);
	labels_clear(&request->labels);
	labels_clear(&request->annotations);
	if (request_fill(request, info) < 0 || request_list_held(workload, &held) < 0 ||
	    text_replace(&workload->unsupported, info->unsupported) < 0)
		return error_no_memory(error);
	request->labels_partial = workload->unreported = false;
	workload->source = info->source;
	TEXT_COPY(workload->owner.source, info->source->name);
	workload->owner.is_pod = workload_is_pod(workload);
	workload->file_stale = true;
	for (size_t i = 0; i < workload->attachment_count; i++)
		workload->attachments[i]->save_wanted = true;
	core_schedule(workload->core);
	request_warn_unserved(workload, info->annotations, NULL);
	/* That lease may be of the very policy that matches. */
	if (damaged_leases_in(workload->core, workload->owner.netns_cookie) > 0)
		return 0;
	subject = request_subject(request, workload->core, workload->owner.namespace);
	subject.held = &held;
	more = request_match(request, workload->core->config, &subject, &plan, NULL) < 0 ||
	       plan.count > 0;
	strv_clear(&request->policies);
	workload->owner.late = more && info->late;
	if (!more)
		return 0;
	netns_close(&workload->netns);
	workload->netns = admission->netns;
	admission->netns.fd = -1;
	reconcile_begin_reported(workload);
	return 0;
}

static int place(struct core *core, struct admission *admission, struct workload *known,
		 struct workload **ret, struct error *error)
{
	const struct workload_info *info = admission->info;
	struct workload *there = workload_in_netns(core, admission->netns.cookie);
	int r = known && known != there ? displace(known, admission, error) : 0;

	if (r < 0)
		return r;
	if (there && has_flag(info, SOURCE_BY_PROCESS)) {
		r = join(there, admission, error);
		*ret = there;
		return r;
	}
	if (there && there->unreported && has_flag(info, SOURCE_PODS) &&
	    text_equal(there->owner.id, info->id)) {
		*ret = there;
		return take_over(there, admission, error);
	}
	if (there && there == known) {
		*ret = there;
		return 0;
	}
	if (!is_matched(admission) && (there || !has_flag(info, SOURCE_PODS)))
		return 0;
	if (there)
		return error_set(error, -EEXIST, "the network namespace belongs to %s already",
				 owner_title(&there->owner).text);
	/* A pod is kept even if nothing matches: its labels are read once, and the annotations of
	 * its containers must never be taken for labels. */
	return create(core, admission, ret, error);
}

static int admit(struct core *core, const struct workload_info *info, struct workload **ret,
		 struct error *error)
{
	CLEANUP(admission_clear)
	struct admission admission = { .info = info, .netns = NETNS_NONE };
	struct workload *known = workload_find(core, info->source, info->id);
	int r;

	*ret = NULL;
	/* Containers of two runtime roots can share an id. Their processes tell when they end. */
	if (known && (workload_is_ending(known) || has_flag(info, SOURCE_BY_PROCESS)))
		known = NULL;
	if (known && known->awaits_report) {
		admission.request.relabelled = true;
		workload_end(TAKE_PTR(known));
	}
	if (known && has_flag(info, SOURCE_PODS) && !known->unreported) {
		*ret = known;
		return 0;
	}
	if (match(core, &admission) < 0)
		return error_no_memory(error);
	/* Most containers on a node end here. */
	if (has_flag(info, SOURCE_BY_PROCESS) && !is_matched(&admission) &&
	    !workload_of_process(core, info->pid))
		return 0;
	r = open_namespace(core, &admission, error);
	/* The process of a sandbox with a kernel of its own may be anywhere, or unknown. */
	if (info->unsupported && (r < 0 || admission.netns.cookie == core->host.cookie))
		r = error_set(error, r < 0 ? r : -EOPNOTSUPP, "%s", info->unsupported);
	if (r == 0 && admission.netns.cookie == core->host.cookie) {
		if (has_flag(info, SOURCE_PODS))
			return 0;
		r = error_set(error, -EINVAL, HOST_REFUSAL);
	}
	if (r == 0)
		r = place(core, &admission, known, ret, error);
	/* What matches no policy is never blocked. */
	return is_matched(&admission) || has_flag(info, SOURCE_STRICT) ? r : 0;
}

int core_workload_add(struct core *core, const struct workload_info *info, struct workload **ret,
		      struct error *error)
{
	const int r = admit(core, info, ret, error);

	if (*ret && (workload_is_idle(*ret) || workload_is_releasing(*ret)))
		*ret = NULL;
	return r;
}

int core_workload_open(struct core *core, const struct workload_info *info, struct workload *known,
		       struct workload **ret, struct error *error)
{
	CLEANUP(admission_clear)
	struct admission admission = { .info = info, .netns = NETNS_NONE };
	const int r = open_namespace(core, &admission, error);
	struct workload *there = r == 0 ? workload_in_netns(core, admission.netns.cookie) : NULL;

	if (r < 0)
		return r;
	if (admission.netns.cookie == core->host.cookie)
		return error_set(error, -EINVAL, HOST_REFUSAL);
	if (there && there != known)
		return error_set(error, -EEXIST, "the network namespace belongs to %s already",
				 owner_title(&there->owner).text);
	if (there) {
		/* Its report would end it, calls and all. */
		there->unreported |= there->awaits_report;
		there->awaits_report = false;
		*ret = there;
		return 0;
	}
	if (known)
		workload_end(known);
	return create(core, &admission, ret, error);
}

void core_workload_remove(struct core *core, const struct source_type *source, const char *id)
{
	struct workload *workload = workload_find(core, source, id);

	if (workload && !calls_outlast_report(workload))
		workload_end(workload);
}

void core_workloads_retain(struct core *core, const struct source_type *source,
			   const struct strv *ids)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];

		if (workload->source == source && !strv_contains(ids, workload->owner.id))
			workload_end(workload);
	}
}
