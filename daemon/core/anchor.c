/* SPDX-License-Identifier: Apache-2.0 */
#include "core/anchor.h"

#include <errno.h>

#include "base/array.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment.h"
#include "core/progress.h"
#include "kernel/process.h"

struct member_watch {
	struct workload *workload;
	struct member member;
	bool has_namesake; /* now or at any time before: that one's poststop may be yet to come */
	int pidfd;
	struct watch *watch;
};

static bool means_gone(int code)
{
	return code == -ENOENT || code == -ESRCH || code == -ENOTDIR || code == -EMEDIUMTYPE;
}

static struct anchor_path process_path(pid_t pid)
{
	struct anchor_path path;

	TEXT_FORMAT(path.text, "/proc/%d/ns/net", pid);
	return path;
}

struct anchor_path anchor_path(const struct workload *workload)
{
	struct anchor_path path = { "" };
	uint64_t inode;

	if (workload->owner.anchor_path)
		TEXT_COPY(path.text, workload->owner.anchor_path);
	else if (workload->member_watch_count > 0)
		path = process_path(workload->member_watches[0]->member.pid);
	if (netns_inode(path.text, &inode) < 0 || inode != workload->netns.inode)
		path.text[0] = '\0';
	return path;
}

static void member_watch_free(struct member_watch **watch)
{
	if (!*watch)
		return;
	watch_free(&(*watch)->watch);
	fd_close(&(*watch)->pidfd);
	pointer_free(watch);
}

static void drop_member(struct workload *workload, const char *id);

static void member_ended(void *userdata, uint32_t events)
{
	const struct member_watch *watch = userdata;
	const struct member member = watch->member;

	(void)events;
	drop_member(watch->workload, member.id);
}

static void mark_namesakes(const struct core *core, struct member_watch *newcomer)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		const struct workload *workload = core->workloads[i];

		for (size_t j = 0; j < workload->member_watch_count; j++) {
			struct member_watch *other = workload->member_watches[j];

			if (text_equal(other->member.id, newcomer->member.id) &&
			    !process_has_ended(other->pidfd))
				other->has_namesake = newcomer->has_namesake = true;
		}
	}
}

static int watch_member(struct workload *workload, struct member *member)
{
	CLEANUP(member_watch_free) struct member_watch *watch = calloc(1, sizeof(*watch));
	int r;

	if (!watch)
		return -ENOMEM;
	watch->workload = workload;
	watch->pidfd = process_open(member->pid, &member->start_ticks);
	if (watch->pidfd < 0)
		return watch->pidfd;
	watch->member = *member;
	mark_namesakes(workload->core, watch);
	r = watch_new_fd(workload->core->loop, watch->pidfd, EPOLLIN, member_ended, watch,
			 &watch->watch);
	if (r < 0)
		return r;
	if (!ARRAY_ADD(workload->member_watches, workload->member_watch_count))
		return -ENOMEM;
	workload->member_watches[workload->member_watch_count - 1] = TAKE_PTR(watch);
	return 0;
}

static void owner_changed(struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		workload->attachments[i]->save_wanted = true;
	core_poke(workload->core);
}

static uint32_t hash_of(const char *bundle)
{
	return bundle && bundle[0] ? text_hash(TEXT_HASH_START, bundle) : 0;
}

int anchor_add_member(struct workload *workload, const char *id, pid_t pid, const char *bundle)
{
	struct owner *owner = &workload->owner;
	struct member *member = ARRAY_ADD(owner->members, owner->member_count);
	int r;

	if (!member)
		return -ENOMEM;
	TEXT_COPY(member->id, id);
	member->pid = pid;
	member->bundle_hash = hash_of(bundle);
	r = watch_member(workload, member);
	if (r < 0) {
		owner->member_count--;
		return r;
	}
	owner_changed(workload);
	return 0;
}

void anchor_save_members(const struct workload *workload)
{
	for (size_t i = 0; i < workload->attachment_count; i++)
		attachment_save_owner(workload->attachments[i]);
}

bool anchor_has_member(const struct owner *owner, const char *id)
{
	for (size_t i = 0; i < owner->member_count; i++)
		if (text_equal(owner->members[i].id, id))
			return true;
	return false;
}

static void drop_member(struct workload *workload, const char *id)
{
	struct owner *owner = &workload->owner;

	for (size_t i = workload->member_watch_count; i-- > 0;)
		if (text_equal(workload->member_watches[i]->member.id, id)) {
			member_watch_free(&workload->member_watches[i]);
			ARRAY_REMOVE(workload->member_watches, workload->member_watch_count, i);
		}
	/* The last one stays listed, so that its poststop finds the release to wait for. */
	if (workload->member_watch_count == 0) {
		progress_end(workload, false);
		return;
	}
	for (size_t i = owner->member_count; i-- > 0;)
		if (text_equal(owner->members[i].id, id))
			ARRAY_REMOVE(owner->members, owner->member_count, i);
	owner_changed(workload);
}

bool anchor_stop_member(struct workload *workload, const char *id, const char *bundle,
			bool ambiguous)
{
	const uint32_t hash = hash_of(bundle);

	if (!anchor_has_member(&workload->owner, id))
		return false;
	for (size_t i = 0; i < workload->member_watch_count; i++) {
		const struct member_watch *watch = workload->member_watches[i];
		const uint32_t own_hash = watch->member.bundle_hash;

		if (text_equal(watch->member.id, id) &&
		    (ambiguous || watch->has_namesake || (hash && own_hash && hash != own_hash)) &&
		    !process_has_ended(watch->pidfd))
			return false;
	}
	drop_member(workload, id);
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

int anchor_resume(struct workload *workload)
{
	struct owner *owner = &workload->owner;
	const bool had_members = owner->member_count > 0;
	int r = -ESRCH;

	for (size_t i = 0; i < owner->member_count;) {
		const int watched = watch_member(workload, &owner->members[i]);

		if (watched == -ESRCH)
			ARRAY_REMOVE(owner->members, owner->member_count, i);
		else if (watched < 0)
			return watched;
		else
			i++;
	}
	if (had_members && owner->member_count == 0)
		return -ESRCH;
	if (owner->anchor_path)
		return reopen(workload, owner->anchor_path);
	for (size_t i = 0; r == -ESRCH && i < owner->member_count; i++)
		r = reopen(workload, process_path(owner->members[i].pid).text);
	return r;
}

void anchor_clear(struct workload *workload)
{
	for (size_t i = 0; i < workload->member_watch_count; i++)
		member_watch_free(&workload->member_watches[i]);
	pointer_free(&workload->member_watches);
	workload->member_watch_count = 0;
}

void anchors_check(struct core *core)
{
	for (size_t i = 0; i < core->workload_count; i++) {
		struct workload *workload = core->workloads[i];
		uint64_t inode = 0;
		int r;

		if (!workload->owner.anchor_path)
			continue;
		r = netns_inode(workload->owner.anchor_path, &inode);
		if (r < 0 ? means_gone(r) : inode != workload->netns.inode)
			progress_end(workload, false);
	}
}
