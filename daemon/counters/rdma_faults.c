/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/rdma_faults.h"

#include <inttypes.h>

#include "base/jobs.h"
#include "base/log.h"
#include "base/text.h"
#include "core/core.h"
#include "core/view.h"

#define PROBES_OF_USE                                                             \
	(RDMA_PROBE(REGISTRATIONS) | RDMA_PROBE(MEMLOCK) | RDMA_PROBE(RDMA_MAX) | \
	 RDMA_PROBE(OBJECT_EVENTS))

struct entry {
	struct rdma_account account;
	bool added;
};

struct load_job {
	struct rdma_faults *faults;
	const char *bpf_dir;
	struct rdma_probes probes;
};

static bool is_enabled(const struct rdma_faults *faults)
{
	return view_config(faults->core)->metrics_rdma_tracing;
}

/* A lease in quarantine must not keep the driver from being unloaded. */
static bool uses_rdma(const struct attachment_view *attachment)
{
	return attachment->workload && lease_has_rdma(attachment->lease);
}

static struct entry *need_entry(struct rdma_faults *faults, uint64_t netns_cookie, uint32_t device)
{
	char key[TABLE_KEY_SIZE];
	struct entry *entry;

	TEXT_FORMAT(key, "%016" PRIx64 "%08" PRIx32, netns_cookie, device);
	entry = table_need(&faults->accounts, key, sizeof(*entry));
	if (entry)
		entry->account = (struct rdma_account){ netns_cookie, device, 0 };
	return entry;
}

static void need_account(struct rdma_faults *faults, uint64_t netns_cookie, uint32_t device)
{
	struct entry *entry = need_entry(faults, netns_cookie, device);

	if (entry && !entry->added)
		entry->added = rdma_account_add(faults->counts_fd, &entry->account) == 0;
}

static bool remove_account(void *userdata, const char *key, void *value)
{
	const struct rdma_faults *faults = userdata;
	const struct entry *entry = value;

	(void)key;
	return !faults->has_counts || rdma_account_remove(faults->counts_fd, &entry->account) == 0;
}

/* Accounts begin after the attach, whose moving of the link raises events. */
static void update_accounts(struct rdma_faults *faults)
{
	struct device_view device;

	for (size_t i = 0; faults->has_counts && view_device(faults->core, i, &device); i++) {
		const struct lease *lease = device.attachment.lease;

		if (!uses_rdma(&device.attachment) ||
		    !(device.attachment.attached || lease->was_attached))
			continue;
		need_account(faults, lease->owner.netns_cookie, lease->rdma.device.index);
		need_account(faults, lease->owner.netns_cookie, RDMA_NO_DEVICE);
		need_account(faults, RDMA_NO_NAMESPACE, lease->rdma.device.index);
	}
	table_sweep(&faults->accounts, remove_account, faults);
}

/* Workloads have ended while the daemon was down. The second sweep takes their accounts. */
static int open_counts(struct rdma_faults *faults)
{
	struct rdma_account account;

	faults->counts_fd = rdma_accounts_open(view_paths(faults->core)->bpf_dir);
	faults->has_counts = faults->counts_fd >= 0;
	if (!faults->has_counts)
		return faults->counts_fd;
	for (bool first = true;
	     rdma_account_next(faults->counts_fd, first ? NULL : &account, &account); first = false)
		need_entry(faults, account.netns_cookie, account.device);
	update_accounts(faults);
	update_accounts(faults);
	return 0;
}

static void close_counts(struct rdma_faults *faults)
{
	if (faults->has_counts)
		fd_close(&faults->counts_fd);
	faults->has_counts = false;
	faults->attached = 0;
	table_sweep(&faults->accounts, remove_account, faults);
}

static int run(void *data, struct error *error)
{
	struct load_job *job = data;

	(void)error;
	rdma_probes_attach(job->bpf_dir, &job->probes);
	return 0;
}

static void done(void *data, int result, struct error *error)
{
	struct load_job *job = data;
	struct rdma_faults *faults = job->faults;
	const uint64_t *modules = job->probes.modules;

	close_counts(faults);
	if (result == 0 && job->probes.attached && (result = open_counts(faults)) < 0)
		error_errno(error, result, "cannot open the counts");
	faults->attached = result < 0 ? 0 : job->probes.attached;
	for (enum rdma_probe probe = 0; probe < RDMA_PROBE_COUNT; probe++)
		if (!(faults->attached & 1U << probe) && modules[probe] &&
		    modules[probe] != faults->modules[probe])
			log_warning("%s will not be counted: %s", rdma_probe_subject(probe),
				    (result < 0 ? error : &job->probes.reasons[probe])->message);
	faults->loading = false;
	faults->state = RDMA_FAULTS_ON;
	memcpy(faults->modules, modules, sizeof(faults->modules));
}

static void load(struct rdma_faults *faults)
{
	static const struct job_type type = {
		.size = sizeof(struct load_job),
		.run = run,
		.done = done,
	};
	struct load_job job = { .faults = faults, .bpf_dir = view_paths(faults->core)->bpf_dir };

	/* A VF can change hands during the load, and its events must not go along. */
	if (!faults->has_counts)
		open_counts(faults);
	faults->loading = job_start(core_jobs(faults->core), &type, NULL, &job);
}

static void unload(struct rdma_faults *faults)
{
	const int r = rdma_probes_remove(view_paths(faults->core)->bpf_dir);

	if (r < 0)
		log_warning("cannot take the eBPF programs off the RDMA modules: %s", strerror(-r));
	close_counts(faults);
	faults->state = RDMA_FAULTS_OFF;
}

static bool are_wanted(const struct rdma_faults *faults)
{
	struct device_view device;

	for (size_t i = 0; is_enabled(faults) && view_device(faults->core, i, &device); i++)
		if (uses_rdma(&device.attachment))
			return true;
	return false;
}

static bool has_new_module(const struct rdma_faults *faults)
{
	for (enum rdma_probe probe = 0; probe < RDMA_PROBE_COUNT; probe++) {
		const uint64_t module =
			faults->attached & 1U << probe ? 0 : rdma_probe_module(probe);

		if (module && module != faults->modules[probe])
			return true;
	}
	return false;
}

static void follow(void *userdata)
{
	struct rdma_faults *faults = userdata;

	update_accounts(faults);
	if (faults->loading)
		return;
	if (!are_wanted(faults)) {
		if (faults->state != RDMA_FAULTS_OFF)
			unload(faults);
	} else if (faults->state != RDMA_FAULTS_ON || has_new_module(faults)) {
		load(faults);
	}
}

static void on_lease(void *userdata, const struct lease *lease)
{
	if (lease_has_rdma(lease))
		update_accounts(userdata);
}

static bool is_settled(void *userdata)
{
	return !((const struct rdma_faults *)userdata)->loading;
}

/* A job's first registration is the likeliest to fail. */
static bool is_preparing(void *userdata, const struct lease *lease)
{
	return lease_has_rdma(lease) && !is_settled(userdata);
}

void rdma_faults_start(struct rdma_faults *faults, struct core *core)
{
	*faults = (struct rdma_faults){
		.core = core,
		.state = RDMA_FAULTS_UNKNOWN,
		.observer = { .attached = on_lease,
			      .released = on_lease,
			      .reconciled = follow,
			      .is_settled = is_settled,
			      .is_preparing = is_preparing,
			      .userdata = faults },
	};
	view_observe(core, &faults->observer);
	follow(faults);
}

void rdma_faults_clear(struct rdma_faults *faults)
{
	view_stop_observing(&faults->observer);
	close_counts(faults);
}

static struct rdma_faults_reading read_account(const struct rdma_faults *faults, unsigned probes,
					       uint64_t netns_cookie, uint32_t device)
{
	const struct rdma_account account = { netns_cookie, device, 0 };
	struct rdma_faults_reading reading = { 0 };

	if (faults->attached & probes &&
	    rdma_account_read(faults->counts_fd, &account, &reading.counts) == 0)
		reading.probes = faults->attached & probes;
	return reading;
}

static bool is_first_on_device(const struct attachment_view *attachment)
{
	const struct lease *own = attachment->lease, *other;

	for (size_t i = 0; (other = view_workload_lease(attachment->workload, i)) && other != own;
	     i++)
		if (lease_has_rdma(other) && other->rdma.device.index == own->rdma.device.index)
			return false;
	return true;
}

struct rdma_faults_reading rdma_faults_read(const struct rdma_faults *faults,
					    const struct device_view *device)
{
	const struct lease *lease = device->attachment.lease;
	struct rdma_faults_reading reading = { 0 }, events;

	if (device->is_hca && device->info->rdma.name[0])
		return read_account(faults, RDMA_PROBE(DEVICE_EVENTS), RDMA_NO_NAMESPACE,
				    device->info->rdma.index);
	if (!uses_rdma(&device->attachment) || !is_first_on_device(&device->attachment))
		return reading;
	reading = read_account(faults, PROBES_OF_USE, lease->owner.netns_cookie,
			       lease->rdma.device.index);
	if (lease_is_share(lease))
		return reading;
	events = read_account(faults, RDMA_PROBE(DEVICE_EVENTS), RDMA_NO_NAMESPACE,
			      lease->rdma.device.index);
	reading.probes |= events.probes;
	for (size_t i = 0; i < RDMA_EVENTS_MAX; i++)
		reading.counts.async_events[i] += events.counts.async_events[i];
	return reading;
}

struct rdma_faults_reading rdma_faults_read_connections(const struct rdma_faults *faults,
							uint64_t netns_cookie)
{
	return read_account(faults, RDMA_PROBE(CONNECTIONS), netns_cookie, RDMA_NO_DEVICE);
}
