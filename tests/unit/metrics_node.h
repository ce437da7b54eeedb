/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A core with leases, on cards whose readings the test makes up. The loop, the workers and the
 * files are real. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/file.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/inventory.h"
#include "counters/hw_counters.h"
#include "kernel/rdma/rdma_counters.h"
#include "metrics/scrape.h"
#include "core/workload.h"
#include "core/attachment.h"
#include "unit.h"

#define CARD_COUNT 2
#define VF_COUNT 3
#define PATIENCE_USEC (30 * USEC_PER_SEC)

/* Card N is the PF with ifindex N + 1, and the RDMA devices named "mlx5_N". */
static struct card {
	_Atomic uint64_t vfs[VF_COUNT][VF_COUNTER_COUNT];
	_Atomic uint64_t port_words; /* port_rcv_data */
	_Atomic uint64_t congestion;
	_Atomic uint64_t octets_by_version[2]; /* if the first is set, the card is irdma's */
	atomic_int reads; /* that have begun */
	atomic_bool hangs;
	atomic_int failure;
	atomic_int netns_fd; /* of the last read of a port */
} cards[CARD_COUNT];

static int visit(struct card *card, struct error *error)
{
	card->reads++;
	while (card->hangs)
		clock_pause_before(UINT64_MAX);
	return card->failure ? error_errno(error, card->failure, "the driver") : 0;
}

int vf_statistics_read(struct netlink *host, int pf_ifindex, struct vf_statistics *ret,
		       struct error *error)
{
	struct card *card = &cards[pf_ifindex - 1];
	const int r = visit(card, error);

	(void)host;
	for (uint32_t i = 0; r == 0 && i < VF_COUNT; i++) {
		struct vf_counters *vf = ARRAY_ADD(ret->items, ret->count);

		vf->index = i;
		for (size_t k = 0; k < VF_COUNTER_COUNT; k++)
			vf->value[k] = card->vfs[i][k];
	}
	return r;
}

const struct vf_counters *vf_statistics_find(const struct vf_statistics *statistics, uint32_t index)
{
	return index < statistics->count ? &statistics->items[index] : NULL;
}

int rdma_counters_read(int netns_fd, const struct rdma_device *device, struct rdma_counters *ret,
		       struct error *error)
{
	struct card *card = &cards[device->name[strlen("mlx5_")] - '0'];
	int r;

	card->netns_fd = netns_fd;
	r = visit(card, error);

	const struct rdma_counter all[] = {
		{ "rx_bytes", 1 },	 { "port_rcv_data", card->port_words },
		{ "port_xmit_data", 0 }, { "rcvd_pkts", 0 },
		{ "sent_pkts", 0 },	 { "np_cnp_sent", card->congestion },
		{ "lifespan", 12 },	 { "odd\"name\xff", 0 },
		{ "odd name!", 0 },
	};

	const struct rdma_counter intel[] = {
		{ "ip4InOctets", card->octets_by_version[0] },
		{ "ip6InOctets", card->octets_by_version[1] },
		{ "ip4OutOctets", 7 },
	};
	const bool is_intel = intel[0].value;

	for (size_t i = 0; r == 0 && i < (is_intel ? ARRAY_SIZE(intel) : ARRAY_SIZE(all)); i++)
		*ARRAY_ADD(ret->items, ret->count) = is_intel ? intel[i] : all[i];
	return r;
}

/* The kernel, this process, and a thread that has ended. */
int rdma_users_read(int netns_fd, const struct rdma_device *device, struct rdma_users *ret,
		    struct error *error)
{
	const struct rdma_user all[] = { { 0, 1, 0, { [3] = 1 }, 0 },
					 { getpid(), 4, 2, { [3] = 3, [6] = 1 }, 8192 },
					 { INT32_MAX, 10, 10, { [6] = 10 }, 1000 } };

	(void)netns_fd, (void)device, (void)error;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		*ARRAY_ADD(ret->items, ret->count) = all[i];
	return 0;
}

struct node {
	char directory[32];
	struct config config;
	struct pool pool;
	struct pool shared_pool;
	struct core core;
	struct sampler_timing timing;
	struct loop *loop;
	/* The loop has a thread, which takes turns with the test's. */
	pthread_t thread;
	struct watch *pause;
	sem_t loop_may_run, test_may_run;
	struct bpf_counters *bpf;
	struct hw_counters *hw;
	struct buffer text;
	unsigned leases;
};

static inline void node_pause(void *userdata)
{
	struct node *node = userdata;

	sem_post(&node->test_may_run);
	sem_wait(&node->loop_may_run);
	watch_arm(node->pause, USEC_PER_MSEC);
}

static inline void *node_run(void *userdata)
{
	const struct node *node = userdata;

	loop_run(node->loop);
	return NULL;
}

/* Lets the loop run for a millisecond. */
static inline void node_turn(struct node *node)
{
	sem_post(&node->loop_may_run);
	sem_wait(&node->test_may_run);
}

static inline void node_start(struct node *node)
{
	assert_int_equal(loop_new(&node->loop), 0);
	assert_int_equal(watch_new_timer(node->loop, node_pause, node, &node->pause), 0);
	watch_arm(node->pause, 0);
	sem_init(&node->loop_may_run, 0, 0);
	sem_init(&node->test_may_run, 0, 0);
	assert_int_equal(pthread_create(&node->thread, NULL, node_run, node), 0);
	sem_wait(&node->test_may_run);
	assert_int_equal(hw_counters_new(node->loop, &node->core, &node->timing, &node->hw, NULL),
			 0);
}

static inline void node_stop(struct node *node)
{
	if (!node->loop)
		return;
	loop_exit(node->loop);
	sem_post(&node->loop_may_run);
	pthread_join(node->thread, NULL);
	watch_free(&node->pause);
	hw_counters_free(&node->hw);
	loop_free(&node->loop);
}

static inline struct device *node_vf(struct node *node, int card, unsigned index)
{
	char id[DEVICE_ID_SIZE];
	struct hardware *hardware;
	struct device *device;

	TEXT_FORMAT(id, "0000:4%d:10.%u", card, index);
	device = device_ensure(&node->core, id);
	device->present = true;
	device->pool = &node->pool;
	device->info.pf_ifindex = card + 1;
	hardware = &device->info.hardware;
	hardware->is_vf = true;
	hardware->vf_index = index;
	TEXT_COPY(hardware->pci, id);
	TEXT_FORMAT(hardware->pf_pci, "0000:4%d:00.0", card);
	TEXT_FORMAT(hardware->pf_name, "ens%d", card);
	return device;
}

static inline void node_end_pass(struct node *node)
{
	OBSERVERS_NOTIFY(&node->core.observers, reconciled);
}

/* The caller may change the lease before it calls node_end_pass(). */
static inline struct attachment *node_lease(struct node *node, struct device *device,
					    const char *pod)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment));
	struct workload *workload = calloc(1, sizeof(*workload));
	struct lease *lease = calloc(1, sizeof(*lease));

	TEXT_FORMAT(lease->token, "%016x", ++node->leases);
	TEXT_COPY(lease->settings.name, "net1");
	lease->hardware = device->info.hardware;
	lease->owner.namespace = strdup("ml");
	lease->owner.name = strdup(pod);
	lease->pool = strdup(device->pool->name);
	lease->policy = strdup("training");
	*attachment = (struct attachment){ .core = &node->core,
					   .device = device,
					   .workload = workload,
					   .lease = lease,
					   .state = ATTACHMENT_ATTACHED };
	workload->netns = NETNS_NONE;
	*ARRAY_ADD(workload->attachments, workload->attachment_count) = attachment;
	device->attachment = attachment;
	return attachment;
}

static inline void node_release(struct device *device)
{
	struct attachment *attachment = TAKE_PTR(device->attachment);

	if (!attachment)
		return;
	netns_close(&attachment->workload->netns);
	free(attachment->workload->attachments);
	free(attachment->workload);
	lease_free(&attachment->lease);
	free(attachment);
}

/* What a scrape would show now, without its being one. */
static inline const char *node_peek(struct node *node)
{
	struct scrape scrape = { &node->core, node->bpf, node->hw, .out = &node->text };

	buffer_clear(&node->text);
	scrape_begin(&scrape);
	collect_hardware(&scrape);
	collect_links(&scrape);
	collect_exporter(&scrape);
	scrape_rows_clear(&scrape.attachments);
	return buffer_text(&node->text);
}

/* The value of the one series of that name whose labels hold the text, or -1. */
static inline int64_t node_value(struct node *node, const char *name, const char *part)
{
	CLEANUP(pointer_free) char *copy = strdup(node_peek(node));
	char *rest = copy, *line;
	int64_t value = -1;

	while ((line = strsep(&rest, "\n"))) {
		const char *labels = text_after(line, name);

		if (!labels || labels[0] != '{' || !strstr(labels, part))
			continue;
		assert_int_equal(value, -1);
		value = strtoll(strrchr(line, ' '), NULL, 10);
	}
	return value;
}

static inline int node_set_up(void **state)
{
	struct node *node = calloc(1, sizeof(*node));

	memset(cards, 0, sizeof(cards));
	TEXT_COPY(node->directory, "/tmp/vfplug-test-XXXXXX");
	assert_non_null(mkdtemp(node->directory));
	node->pool = (struct pool){ .name = "rails", .resource_prefix = "example.com" };
	node->shared_pool = (struct pool){ .name = "shared", .mode = POOL_SHARED };
	node->config = (struct config){ .pools = &node->pool, .pool_count = 1 };
	node->core.config = &node->config;
	node->core.paths.runtime_dir = node->directory;
	node->timing = (struct sampler_timing){ .rest_usec = USEC_PER_MSEC,
						.period_usec = 5 * USEC_PER_MSEC,
						.fresh_usec = 10 * PATIENCE_USEC };
	/* Never started, so it has nothing to read. */
	assert_int_equal(bpf_counters_new(node->directory, &node->bpf, NULL), 0);
	*state = node;
	return 0;
}

static inline int node_tear_down(void **state)
{
	struct node *node = *state;

	for (size_t i = 0; i < CARD_COUNT; i++)
		cards[i].hangs = false;
	node_stop(node);
	bpf_counters_free(&node->bpf);
	for (size_t i = 0; i < node->core.device_count; i++)
		node_release(node->core.devices[i]);
	inventory_clear(&node->core);
	buffer_clear(&node->text);
	shell("rm -r %s", node->directory);
	free(node);
	return 0;
}
