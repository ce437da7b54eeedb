/* SPDX-License-Identifier: Apache-2.0 */
#include "core/liveness.h"

#include <errno.h>

#include "base/array.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/workload.h"
#include "kernel/ns/process.h"

struct process_watch {
	struct workload *workload;
	struct process_ref process;
	bool has_namesake; /* now or at any time before: that one's poststop may be yet to come */
	int pidfd;
	struct watch *watch;
};

static bool means_gone(int code)
{
	return code == -ENOENT || code == -ESRCH || code == -ENOTDIR || code == -EMEDIUMTYPE;
}

static struct netns_path process_path(pid_t pid)
{
	struct netns_path path;

	TEXT_FORMAT(path.text, "/proc/%d/ns/net", pid);
	return path;
}

static void process_watch_free(struct process_watch **watch)
{
	if (!*watch)
		return;
	watch_free(&(*watch)->watch);
	fd_close(&(*watch)->pidfd);
	pointer_free(watch);
}

static void drop_process(struct workload *workload, const char *id);

static void process_ended(void *userdata, uint32_t events)
{
	const struct process_watch *watch = userdata;
	const struct process_ref process = watch->process;

	(void)events;
	drop_process(watch->workload, process.id);
}

static void mark_namesakes(const struct core *core, struct process_watch *newcomer)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		for (size_t j = 0; j < workload->process_watch_count; j++) {
			struct process_watch *other = workload->process_watches[j];

			if (text_equal(other->process.id, newcomer->process.id) &&
			    !process_has_ended(other->pidfd))
				other->has_namesake = newcomer->has_namesake = true;
		}
	}
}

static int watch_process(struct workload *workload, struct process_ref *process)
{
	CLEANUP(process_watch_free) struct process_watch *watch = calloc(1, sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	watch->workload = workload;
	watch->pidfd = process_open(process->pid, &process->start_ticks);
	if (watch->pidfd < 0)
		return watch->pidfd;
	watch->process = *process;
	mark_namesakes(workload->core, watch);
	r = watch_new_fd(workload->core->loop, watch->pidfd, EPOLLIN, process_ended, watch,
			 &watch->watch);
	if (r < 0)
		return r;
	if (!ARRAY_ADD(workload->process_watches, workload->process_watch_count))
		return -ENOMEM;
	workload->process_watches[workload->process_watch_count - 1] = TAKE_PTR(watch);
	return 0;
}

static void owner_changed(struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		workload->attachments[i]->save_wanted = true;
	core_schedule(workload->core);
}

static uint32_t hash_of(const char *bundle)
{
	return bundle && bundle[0] ? text_hash(TEXT_HASH_START, bundle) : 0;
}

int liveness_add_process(struct workload *workload, const char *id, pid_t pid, const char *bundle)
{
	struct owner *owner = &workload->owner;
	struct process_ref *process = ARRAY_ADD(owner->processes, owner->process_count);
	int r;

	if (!process)
		return -ENOMEM;
	TEXT_COPY(process->id, id);
	process->pid = pid;
	process->bundle_hash = hash_of(bundle);
	r = watch_process(workload, process);
	if (r < 0) {
		owner->process_count--;
		return r;
	}
	owner_changed(workload);
	return 0;
}

void liveness_save_processes(const struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		attachment_save_owner(workload->attachments[i]);
}

bool liveness_has_process(const struct owner *owner, const char *id)
{
	for (size_t i = 0; i < owner->process_count; i++)
		if (text_equal(owner->processes[i].id, id))
			return true;
	return false;
}

static void drop_process(struct workload *workload, const char *id)
{
	struct owner *owner = &workload->owner;

	for (size_t i = workload->process_watch_count; i-- > 0;)
		if (text_equal(workload->process_watches[i]->process.id, id)) {
			process_watch_free(&workload->process_watches[i]);
			ARRAY_REMOVE(workload->process_watches, workload->process_watch_count, i);
		}
	/* The last one stays listed, so that its poststop finds the release to wait for. */
	if (workload->process_watch_count == 0) {
		workload_end(workload);
		return;
	}
	for (size_t i = owner->process_count; i-- > 0;)
		if (text_equal(owner->processes[i].id, id))
			ARRAY_REMOVE(owner->processes, owner->process_count, i);
	owner_changed(workload);
}

bool liveness_stop_process(struct workload *workload, const char *id, const char *bundle,
			   bool ambiguous)
{
	const uint32_t hash = hash_of(bundle);

	if (!liveness_has_process(&workload->owner, id))
		return false;
	for (size_t i = 0; i < workload->process_watch_count; i++) {
		const struct process_watch *watch = workload->process_watches[i];
		const uint32_t own_hash = watch->process.bundle_hash;

		if (text_equal(watch->process.id, id) &&
		    (ambiguous || watch->has_namesake || (hash && own_hash && hash != own_hash)) &&
		    !process_has_ended(watch->pidfd))
			return false;
	}
	drop_process(workload, id);
	return true;
}

static int reopen(struct workload *workload, const char *path)
{
	const int r = netns_open(path, &workload->netns);

	if (r < 0)
		return means_gone(r) ? -ESRCH : r;
	if (workload->netns.cookie == workload->owner.netns_cookie)
		return 0;
	netns_close(&workload->netns);
	return -ESRCH;
}

int liveness_reopen(struct workload *workload)
{
	return reopen(workload, workload->owner.liveness_path ?: "");
}

int liveness_resume(struct workload *workload)
{
	struct owner *owner = &workload->owner;
	const bool had_processes = owner->process_count > 0;
	int r = -ESRCH;

	for (size_t i = 0; i < owner->process_count;) {
		const int watched = watch_process(workload, &owner->processes[i]);

		if (watched == -ESRCH)
			ARRAY_REMOVE(owner->processes, owner->process_count, i);
		else if (watched < 0)
			return watched;
		else
			i++;
	}
	if (had_processes && owner->process_count == 0)
		return -ESRCH;
	if (owner->liveness_path)
		return reopen(workload, owner->liveness_path);
	for (size_t i = 0; r == -ESRCH && i < owner->process_count; i++)
		r = reopen(workload, process_path(owner->processes[i].pid).text);
	return r;
}

void liveness_clear(struct workload *workload)
{
	for (size_t i = 0; i < workload->process_watch_count; i++)
		process_watch_free(&workload->process_watches[i]);
	pointer_free(&workload->process_watches);
	workload->process_watch_count = 0;
}

void liveness_check(struct core *core, bool with_idle)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];
		uint64_t inode = 0;
		int r;

		if (!workload->owner.liveness_path ||
		    (!with_idle && workload->phase == WORKLOAD_IDLE))
			continue;
		r = netns_inode(workload->owner.liveness_path, &inode);
		if (r < 0 ? means_gone(r) : inode != workload->netns.inode)
			workload_end(workload);
	}
}
