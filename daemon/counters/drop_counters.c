/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/drop_counters.h"

#include "base/clock.h"
#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/core.h"
#include "core/view.h"

/* A little less than the core's tick, so that each tick looks. */
#define MODULES_CHECK_USEC (4 * USEC_PER_SEC)

struct drops_job {
	struct drop_counters *drops;
	const char *bpf_dir; /* NULL: read the reasons alone */
	struct drops *program;
	struct reasons reasons;
};

uint64_t drop_counters_account(const struct lease *lease)
{
	uint64_t account = 0;

	text_to_u64(lease->token, 16, UINT64_MAX, &account);
	return account;
}

/* Above a bond, a packet no longer tells which leg it came by. So those count for the first.
 * Likewise, those above a VRF count for whichever of its links was watched last. */
static int watch(struct drops *program, const struct lease *lease)
{
	const uint64_t account = drop_counters_account(lease), cookie = lease->owner.netns_cookie;
	const struct bond *bond = &lease->settings.bond;
	const struct vrf *vrf = &lease->settings.options.vrf;
	int r = drops_watch(program, account, cookie, lease->pod_ifindex);

	if (r == 0 && bond->leg == BOND_FIRST_LEG)
		r = drops_watch_too(program, account, cookie, bond->ifindex);
	if (r == 0 && vrf->table)
		r = drops_watch_too(program, account, cookie, (uint32_t)vrf_ifindex(vrf));
	return r;
}

void drop_counters_watch(const struct drop_counters *drops, const struct lease *lease)
{
	const int r = drops->program && lease_has_link(lease) ? watch(drops->program, lease) : 0;

	if (r < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "cannot keep count of its drops: %s", strerror(-r));
}

void drop_counters_forget(const struct drop_counters *drops, const struct lease *lease)
{
	const int r = drops->program && lease_has_link(lease)
			      ? drops_forget(drops->program, drop_counters_account(lease))
			      : 0;

	if (r < 0)
		log_about(LOG_WARNING, NULL, lease->hardware.id,
			  "cannot remove the count of its drops: %s", strerror(-r));
}

/* Attachments have come and gone while the daemon was down, and while the program was loading. */
static void catch_up(const struct drop_counters *drops)
{
	CLEANUP(pointer_free) uint64_t *accounts = NULL;
	struct device_view device;
	size_t count = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && view_device(drops->core, i, &device); i++)
		if (device.attachment.lease)
			r = ARRAY_APPEND(accounts, count,
					 drop_counters_account(device.attachment.lease));
	if (r == 0)
		drops_retain(drops->program, accounts, count);
	for (size_t i = 0; view_device(drops->core, i, &device); i++)
		if (device.attachment.attached)
			drop_counters_watch(drops, device.attachment.lease);
}

static int run(void *data, struct error *error)
{
	struct drops_job *job = data;
	int r = reasons_read(KERNEL_BTF_DIR, &job->reasons);

	if (r == -ENOENT)
		error_set(error, r, "this kernel has no BTF");
	else if (r == -EOPNOTSUPP)
		error_set(error, r, "this kernel gives no drop reasons");
	else if (r < 0)
		error_errno(error, r, "cannot read %s/vmlinux", KERNEL_BTF_DIR);
	else if (job->bpf_dir)
		r = drops_new(job->bpf_dir, &job->reasons, &job->program, error);
	/* Nobody would read an earlier program's counts, or ever take it off. */
	if (r < 0 && job->bpf_dir)
		drops_remove(job->bpf_dir);
	return r;
}

static void done(void *data, int result, struct error *error)
{
	struct drops_job *job = data;
	struct drop_counters *drops = job->drops;

	drops->loading = false;
	if (result < 0) {
		if (job->bpf_dir)
			log_warning("drops will not be counted: %s", error->message);
		return;
	}
	reasons_clear(&drops->reasons);
	drops->reasons = TAKE_STRUCT(job->reasons);
	if (job->program) {
		drops->program = TAKE_PTR(job->program);
		catch_up(drops);
	}
}

static void clear(void *data)
{
	struct drops_job *job = data;

	drops_free(&job->program);
	reasons_clear(&job->reasons);
}

static void load(struct drop_counters *drops, const char *bpf_dir)
{
	static const struct job_type type = {
		.size = sizeof(struct drops_job),
		.run = run,
		.done = done,
		.clear = clear,
	};
	struct drops_job job = { .drops = drops, .bpf_dir = bpf_dir };

	drops->loading = job_start(core_jobs(drops->core), &type, NULL, &job);
}

void drop_counters_start(struct drop_counters *drops, struct core *core)
{
	drops->core = core;
	load(drops, view_paths(core)->bpf_dir);
}

void drop_counters_clear(struct drop_counters *drops)
{
	drops_free(&drops->program);
	reasons_clear(&drops->reasons);
}

void drop_counters_advance(struct drop_counters *drops)
{
	if (!drops->program || drops->loading || clock_now_usec() < drops->modules_due_usec)
		return;
	drops->modules_due_usec = clock_now_usec() + MODULES_CHECK_USEC;
	if (reasons_modules(KERNEL_BTF_DIR) & ~drops->reasons.modules)
		load(drops, NULL);
}
