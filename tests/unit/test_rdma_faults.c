/* SPDX-License-Identifier: Apache-2.0 */
/* Whose counts a VF shows when it changes hands while the programs load. The core and the pinned
 * map are played, since a real load cannot be held up. */
#include "unit.h"

#include "base/jobs.h"
#include "config/config.h"
#include "core/core.h"
#include "counters/rdma_faults.h"

#define DEVICE 3
#define PORT_ERR 10

static struct {
	struct jobs *jobs;
	struct observer *observer;
	struct lease *lease;
	struct pinned {
		struct rdma_account account;
		struct rdma_counts counts;
	} pinned[8];
	size_t count;
} node;

struct jobs *core_jobs(struct core *core)
{
	(void)core;
	return node.jobs;
}

const struct config *view_config(const struct core *core)
{
	static const struct config config = { .metrics_rdma_tracing = true };

	(void)core;
	return &config;
}

const struct paths *view_paths(const struct core *core)
{
	static const struct paths paths;

	(void)core;
	return &paths;
}

void view_observe(struct core *core, struct observer *observer)
{
	(void)core;
	node.observer = observer;
}

void view_stop_observing(struct observer *observer)
{
	(void)observer;
	node.observer = NULL;
}

bool view_device(const struct core *core, size_t index, struct device_view *ret)
{
	(void)core;
	*ret = (struct device_view){ .attachment = { .lease = node.lease,
						     .attached = true,
						     .workload = (const void *)&node } };
	return index == 0 && node.lease;
}

const struct lease *view_workload_lease(const struct workload *workload, size_t index)
{
	(void)workload;
	return index == 0 ? node.lease : NULL;
}

const char *rdma_probe_subject(enum rdma_probe probe)
{
	(void)probe;
	return "";
}

uint64_t rdma_probe_module(enum rdma_probe probe)
{
	(void)probe;
	return 0;
}

void rdma_probes_attach(const char *bpf_dir, struct rdma_probes *ret)
{
	(void)bpf_dir;
	*ret = (struct rdma_probes){ .attached = RDMA_PROBES_ALL };
}

int rdma_probes_remove(const char *bpf_dir)
{
	(void)bpf_dir;
	node.count = 0;
	return 0;
}

int rdma_accounts_open(const char *bpf_dir)
{
	(void)bpf_dir;
	return dup(STDERR_FILENO);
}

static struct pinned *find(const struct rdma_account *account)
{
	for (size_t i = 0; i < node.count; i++)
		if (memcmp(&node.pinned[i].account, account, sizeof(*account)) == 0)
			return &node.pinned[i];
	return NULL;
}

int rdma_account_add(int fd, const struct rdma_account *account)
{
	(void)fd;
	if (!find(account))
		node.pinned[node.count++] = (struct pinned){ .account = *account };
	return 0;
}

int rdma_account_remove(int fd, const struct rdma_account *account)
{
	struct pinned *found = find(account);

	(void)fd;
	if (found)
		*found = node.pinned[--node.count];
	return 0;
}

int rdma_account_read(int fd, const struct rdma_account *account, struct rdma_counts *ret)
{
	(void)fd;
	if (!find(account))
		return -ENOENT;
	*ret = find(account)->counts;
	return 0;
}

bool rdma_account_next(int fd, const struct rdma_account *account, struct rdma_account *ret)
{
	const struct pinned *next = account ? find(account) + 1 : node.pinned;

	(void)fd;
	if (next == node.pinned + node.count)
		return false;
	*ret = next->account;
	return true;
}

static struct lease lease_of(uint64_t netns_cookie)
{
	return (struct lease){ .owner.netns_cookie = netns_cookie,
			       .rdma.device = { .name = "mlx5_3", .index = DEVICE } };
}

/* Returns the port's errors that the holder is shown once the load has ended. */
static uint64_t errors_after_restart(bool changes_hands)
{
	struct lease first = lease_of(1), second = lease_of(2);
	struct rdma_faults_reading reading;
	struct rdma_faults faults;
	const struct job_type *type;
	struct device_view device;
	void *load;

	node.count = 2;
	node.pinned[0] = (struct pinned){ { RDMA_NO_NAMESPACE, DEVICE, 0 },
					  { .async_events[PORT_ERR] = 5 } };
	node.pinned[1] = (struct pinned){ .account = { 99, DEVICE, 0 } };
	node.lease = &first;
	assert_int_equal(jobs_new(NULL, NULL, NULL, &node.jobs), 0);
	rdma_faults_start(&faults, NULL);
	if (changes_hands) {
		node.lease = NULL;
		node.observer->released(&faults, &first);
		node.lease = &second;
		node.observer->attached(&faults, &second);
	}
	load = jobs_peek(node.jobs, &type);
	assert_non_null(load);
	assert_true(job_skip(load, type->run(load, NULL), ""));

	view_device(NULL, 0, &device);
	reading = rdma_faults_read(&faults, &device);
	assert_true(reading.probes & RDMA_PROBE(DEVICE_EVENTS));
	/* The holder's three accounts, and none of a workload that has gone. */
	assert_int_equal(node.count, 3);
	rdma_faults_clear(&faults);
	jobs_free(&node.jobs);
	return reading.counts.async_events[PORT_ERR];
}

static void test_a_holder_keeps_its_counts(void **state)
{
	(void)state;
	assert_int_equal(errors_after_restart(false), 5);
}

static void test_the_next_holder_does_not_inherit_them(void **state)
{
	(void)state;
	assert_int_equal(errors_after_restart(true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_holder_keeps_its_counts),
		cmocka_unit_test(test_the_next_holder_does_not_inherit_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
