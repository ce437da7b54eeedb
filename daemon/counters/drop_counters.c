/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/drop_counters.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/jobs.h"
#include "core/device.h"
#include "core/attachment.h"

struct drops_job {
	struct core *core;
	const char *bpf_dir; /* NULL: read the reasons alone */
	struct drops *drops;
	struct reasons reasons;
};

uint64_t counting_drops_account(const struct lease *lease)
{
	uint64_t account = 0;

	text_to_u64(lease->token, 16, UINT64_MAX, &account);
	return account;
}

static struct drops *drops_for(const struct attachment *attachment)
{
	const struct counting *counting = attachment->core->counting;

	return counting && lease_has_link(attachment->lease) ? counting->drops : NULL;
}

void counting_drops_watch(const struct attachment *attachment)
{
	const struct lease *lease = attachment->lease;
	struct drops *drops = drops_for(attachment);
	const int r = drops ? drops_watch(drops, counting_drops_account(lease),
					  lease->owner.netns_cookie, lease->pod_ifindex)
			    : 0;

	if (r < 0)
		log_about(LOG_WARNING, owner_title(&lease->owner).text, lease->hardware.id,
			  "cannot keep count of its drops: %s", strerror(-r));
}

void counting_drops_forget(const struct attachment *attachment)
{
	struct drops *drops = drops_for(attachment);
	const int r = drops ? drops_forget(drops, counting_drops_account(attachment->lease)) : 0;

	if (r < 0)
		log_about(LOG_WARNING, NULL, attachment->lease->hardware.id,
			  "cannot remove the count of its drops: %s", strerror(-r));
}

/* Attachments have come and gone while the daemon was down, and while the program was loading. */
static void catch_up(struct core *core)
{
	CLEANUP(pointer_free)
	uint64_t *accounts = calloc(core->device_count + 1, sizeof(*accounts));
	size_t count = 0;

	for (size_t i = 0; accounts && i < core->device_count; i++)
		if (core->devices[i]->attachment)
			accounts[count++] =
				counting_drops_account(core->devices[i]->attachment->lease);
	if (accounts)
		drops_retain(core->counting->drops, accounts, count);
	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = core->devices[i]->attachment;

		if (attachment && attachment_status(attachment) == DEVICE_ATTACHED)
			counting_drops_watch(attachment);
	}
}

static int load(struct drops_job *own, struct error *error)
{
	const int r = reasons_read(KERNEL_BTF_DIR, &own->reasons);

	if (r == -ENOENT)
		return error_set(error, r, "this kernel has no BTF");
	if (r == -EOPNOTSUPP)
		return error_set(error, r, "this kernel gives no drop reasons");
	if (r < 0)
		return error_errno(error, r, "cannot read %s/vmlinux", KERNEL_BTF_DIR);
	if (!own->bpf_dir)
		return 0;
	return drops_new(own->bpf_dir, &own->reasons, &own->drops, error);
}

static int run(void *data, struct error *error)
{
	struct drops_job *own = data;
	const int r = load(own, error);

	/* Nobody would read an earlier program's counts, or ever take it off. */
	if (r < 0 && own->bpf_dir)
		drops_remove(own->bpf_dir);
	return r;
}

static void done(void *data, int result, struct error *error)
{
	struct drops_job *own = data;
	struct counting *counting = own->core->counting;

	counting->loading = false;
	if (result < 0) {
		if (own->bpf_dir)
			log_warning("drops will not be counted: %s", error->message);
		reasons_clear(&own->reasons);
		return;
	}
	reasons_clear(&counting->reasons);
	counting->reasons = own->reasons;
	if (own->drops) {
		counting->drops = own->drops;
		catch_up(own->core);
	}
}

static const struct job_type drops_job = {
	.size = sizeof(struct drops_job),
	.run = run,
	.done = done,
};

static void submit(struct core *core, const char *bpf_dir)
{
	struct drops_job job = { .core = core, .bpf_dir = bpf_dir };

	core->counting->loading = job_start(core->jobs, &drops_job, NULL, &job);
}

void counting_drops_start(struct core *core)
{
	core->counting = calloc(1, sizeof(*core->counting));
	if (core->counting)
		submit(core, core->paths.bpf_dir);
}

void counting_drops_stop(struct core *core)
{
	if (!core->counting)
		return;
	drops_free(&core->counting->drops);
	reasons_clear(&core->counting->reasons);
	pointer_free(&core->counting);
}

void counting_drops_advance(struct core *core)
{
	struct counting *counting = core->counting;

	if (!counting || !counting->drops || counting->loading ||
	    counting->modules_checked_tick == core->ticks)
		return;
	counting->modules_checked_tick = core->ticks;
	if (reasons_modules(KERNEL_BTF_DIR) & ~counting->reasons.modules)
		submit(core, NULL);
}
