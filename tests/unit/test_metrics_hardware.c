/* SPDX-License-Identifier: Apache-2.0 */
#include <regex.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/log.h"
#include "metrics_node.h"

#define RECEIVED "vfplug_hw_receive_bytes_total"
#define RDMA_RECEIVED "vfplug_rdma_receive_bytes_total"
#define POD(name) "pod=\"" name "\""

/* Turns the loop until the condition holds. */
#define WAIT(node, condition)                                                                      \
	for (const uint64_t end = clock_now_usec() + PATIENCE_USEC; !(condition); node_turn(node)) \
	assert_true(clock_now_usec() < end)

static void note_scrape(const struct node *node)
{
	sampler_note_scrape(hw_counters_sampler(node->hw));
}

static void scrape_until(struct node *node, const char *name, const char *part, int64_t value)
{
	WAIT(node, (note_scrape(node), node_value(node, name, part) == value));
}

/* Two reads, since one may have begun already, and the start of a third to show their end. */
static void read_again(struct node *node, const struct card *card)
{
	const int reads = card->reads;

	WAIT(node, (note_scrape(node), card->reads >= reads + 3));
}

static void idle(struct node *node, uint64_t usec)
{
	const uint64_t until_usec = clock_now_usec() + usec;

	WAIT(node, clock_now_usec() > until_usec);
}

static bool has_totals(const struct node *node, unsigned lease)
{
	return file_exists("%s/readings/%016x.json", node->directory, lease);
}

static struct attachment *attach(struct node *node, int card, unsigned vf, const char *pod)
{
	struct attachment *attachment = node_lease(node, node_vf(node, card, vf), pod);

	node_end_pass(node);
	WAIT(node, has_totals(node, node->leases));
	return attachment;
}

static struct attachment *attach_rdma(struct node *node, int card, const char *pod)
{
	struct attachment *attachment = node_lease(node, node_vf(node, card, 0), pod);
	struct lease *lease = attachment->lease;

	lease->rdma.device = (struct rdma_device){ .index = 5, .port = 1 };
	TEXT_FORMAT(lease->rdma.device.name, "mlx5_%d", card);
	lease->rdma.moved = true;
	attachment->workload->netns.fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	node_end_pass(node);
	WAIT(node, node_value(node, RDMA_RECEIVED, pod) == 0);
	return attachment;
}

static void test_counting_starts_at_the_attach_with_nobody_scraping(void **state)
{
	struct node *node = *state;
	struct attachment *first;

	node_start(node);
	cards[0].vfs[1][VF_RX_BYTES] = 1000;
	first = attach(node, 0, 1, "a");
	cards[0].vfs[1][VF_RX_BYTES] = 1300;
	cards[0].vfs[2][VF_RX_BYTES] = 77;
	scrape_until(node, RECEIVED, POD("a"), 300);

	node_release(first->device);
	node_end_pass(node);
	assert_false(has_totals(node, 1));
	assert_null(strstr(node_peek(node), "vfplug_hw_"));
	attach(node, 0, 1, "b");
	assert_int_equal(node_value(node, RECEIVED, POD("b")), 0);
}

static void test_a_read_from_before_the_attach_is_no_starting_point(void **state)
{
	struct node *node = *state;

	node_start(node);
	cards[0].vfs[0][VF_RX_BYTES] = 1;
	attach(node, 0, 0, "a");
	cards[0].hangs = true;
	note_scrape(node);
	WAIT(node, cards[0].reads == 2);
	node_lease(node, node_vf(node, 0, 1), "b");
	node_end_pass(node);
	cards[0].hangs = false;
	WAIT(node, has_totals(node, 2));
	assert_true(cards[0].reads == 3);
}

static void test_totals_outlast_restarts_and_resets(void **state)
{
	struct node *node = *state;
	_Atomic uint64_t *bytes = &cards[0].vfs[0][VF_RX_BYTES];

	node_start(node);
	*bytes = 1000;
	attach(node, 0, 0, "a");
	*bytes = 1500;
	scrape_until(node, RECEIVED, POD("a"), 500);
	*bytes = 40;
	scrape_until(node, RECEIVED, POD("a"), 540);

	node_stop(node);
	*bytes = 5000;
	node_start(node);
	assert_int_equal(node_value(node, RECEIVED, POD("a")), -1);
	scrape_until(node, RECEIVED, POD("a"), 5500);

	/* Reset while the daemon is down, and past the first starting point again. */
	node_stop(node);
	*bytes = 2000;
	node_start(node);
	scrape_until(node, RECEIVED, POD("a"), 7500);
}

/* The limit on a file's size would also cut this program's own output, so nothing asserts under it.
 */
static void test_counting_goes_on_over_a_full_disk(void **state)
{
	CLEANUP(buffer_clear) struct buffer log = { 0 };
	struct node *node = *state;
	struct rlimit limit;
	int64_t served = 0;

	node_start(node);
	cards[0].vfs[0][VF_RX_BYTES] = 1000;
	attach(node, 0, 0, "a");
	cards[0].vfs[0][VF_RX_BYTES] = 1500;
	signal(SIGXFSZ, SIG_IGN);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	for (const uint64_t end = clock_now_usec() + PATIENCE_USEC;
	     served != 500 && clock_now_usec() < end; node_turn(node)) {
		note_scrape(node);
		served = node_value(node, RECEIVED, POD("a"));
	}
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
	assert_int_equal(served, 500);
	log_recent(&log);
	assert_contains(buffer_text(&log), "counters may fall at a restart");

	/* The older file still has the starting point. */
	node_stop(node);
	cards[0].vfs[0][VF_RX_BYTES] = 1600;
	node_start(node);
	scrape_until(node, RECEIVED, POD("a"), 600);
}

static void test_a_blank_reading_is_not_taken_for_a_reset(void **state)
{
	struct node *node = *state;

	node_start(node);
	cards[0].vfs[0][VF_RX_BYTES] = 1000000;
	attach(node, 0, 0, "a");
	cards[0].vfs[0][VF_RX_BYTES] = 0;
	read_again(node, &cards[0]);
	assert_int_equal(node_value(node, RECEIVED, POD("a")), 0);
	cards[0].vfs[0][VF_RX_BYTES] = 1000010;
	scrape_until(node, RECEIVED, POD("a"), 10);
}

static void test_a_counter_that_the_driver_leaves_at_zero_is_left_out(void **state)
{
	struct node *node = *state;

	node_start(node);
	attach(node, 0, 0, "a");
	attach(node, 0, 1, "idle");
	read_again(node, &cards[0]);
	assert_null(strstr(node_peek(node), "vfplug_hw_"));

	cards[0].vfs[0][VF_RX_BYTES] = 64;
	scrape_until(node, RECEIVED, POD("a"), 64);
	assert_int_equal(node_value(node, RECEIVED, POD("idle")), 0);
	assert_null(strstr(node_peek(node), "dropped"));
}

static void test_stale_and_damaged_files_are_dealt_with(void **state)
{
	struct node *node = *state;

	cards[0].vfs[0][VF_RX_BYTES] = 1000;
	node_lease(node, node_vf(node, 0, 0), "a");
	shell("cd %s && mkdir readings && echo '{\"version\":1,\"vf\":7}' | tee readings/%016x.json readings/%016x.json >readings/x.json.tmp",
	      node->directory, 1, 9);
	node_start(node);
	assert_false(has_totals(node, 9));
	assert_false(file_exists("%s/readings/x.json.tmp", node->directory));
	scrape_until(node, RECEIVED, POD("a"), 0);
}

static void test_totals_of_version_1_are_read(void **state)
{
	struct node *node = *state;

	cards[0].vfs[0][VF_RX_BYTES] = 5001;
	node_lease(node, node_vf(node, 0, 0), "a");
	shell("install -D tests/fuzz/corpus/hw_totals/vf.json %s/readings/%016x.json",
	      node->directory, 1);
	node_start(node);
	scrape_until(node, RECEIVED, POD("a"), 4001);
}

static void test_scrapes_share_reads(void **state)
{
	struct node *node = *state;

	node->timing.rest_usec = node->timing.period_usec = 10 * PATIENCE_USEC;
	node_lease(node, node_vf(node, 0, 0), "a");
	node_lease(node, node_vf(node, 0, 1), "b");
	node_start(node);
	WAIT(node, has_totals(node, 1) && has_totals(node, 2));
	for (int i = 0; i < 50; i++) {
		note_scrape(node);
		node_turn(node);
	}
	assert_true(cards[0].reads == 1);
}

static void test_reads_go_on_after_a_scrape_and_only_then(void **state)
{
	struct node *node = *state;

	node->timing.linger_usec = 10 * PATIENCE_USEC;
	node_start(node);
	attach(node, 0, 0, "a");
	idle(node, 20 * node->timing.period_usec);
	assert_true(cards[0].reads == 1);
	note_scrape(node);
	WAIT(node, cards[0].reads >= 5);
}

static void test_reads_stop_when_scrapes_do(void **state)
{
	struct node *node = *state;
	int reads = -1;

	node->timing.linger_usec = 4 * node->timing.period_usec;
	node_start(node);
	attach(node, 0, 0, "a");
	note_scrape(node);
	WAIT(node, ({
		     reads = cards[0].reads;
		     idle(node, 20 * node->timing.period_usec);
		     reads > 1 && reads == cards[0].reads;
	     }));
}

static void test_a_hung_driver_loses_its_own_series_only(void **state)
{
	struct node *node = *state;
	int reads;

	node->timing.fresh_usec = 300 * USEC_PER_MSEC;
	node_start(node);
	cards[0].vfs[0][VF_RX_BYTES] = cards[1].vfs[0][VF_RX_BYTES] = 1;
	attach(node, 0, 0, "a");
	attach(node, 1, 0, "b");
	cards[0].hangs = true;
	reads = cards[0].reads;
	scrape_until(node, "vfplug_attachment_unreadable", POD("a"), 1);
	assert_int_equal(node_value(node, RECEIVED, POD("a")), -1);
	cards[1].vfs[0][VF_RX_BYTES] = 8;
	scrape_until(node, RECEIVED, POD("b"), 7);
	assert_true(cards[0].reads == reads + 1);

	cards[0].hangs = false;
	scrape_until(node, RECEIVED, POD("a"), 0);
}

static void test_a_failing_driver_is_tried_a_few_times_and_not_served(void **state)
{
	struct node *node = *state;

	cards[0].failure = -EIO;
	cards[0].vfs[0][VF_RX_BYTES] = 1;
	node_lease(node, node_vf(node, 0, 0), "a");
	node_start(node);
	WAIT(node, cards[0].reads >= 3);
	idle(node, 20 * node->timing.period_usec);
	assert_true(cards[0].reads == 3);
	assert_int_equal(node_value(node, "vfplug_attachment_unreadable", POD("a")), 1);

	cards[0].failure = 0;
	scrape_until(node, RECEIVED, POD("a"), 0);
	cards[0].failure = -EIO;
	scrape_until(node, RECEIVED, POD("a"), -1);
}

static void test_a_release_during_a_read_leaves_nothing_behind(void **state)
{
	struct node *node = *state;
	struct attachment *attachment;

	node_start(node);
	cards[0].vfs[0][VF_RX_BYTES] = 1;
	attachment = attach_rdma(node, 0, "a");
	WAIT(node, node_value(node, RECEIVED, POD("a")) == 0);
	/* So that the read that hangs is the port's. */
	attachment->lease->hardware.is_vf = false;
	node_end_pass(node);
	cards[0].netns_fd = -1;
	cards[0].hangs = true;
	WAIT(node, (note_scrape(node), cards[0].netns_fd >= 0));
	node_release(attachment->device);
	node_end_pass(node);
	cards[0].port_words = 9;
	cards[0].hangs = false;
	WAIT(node, fcntl(cards[0].netns_fd, F_GETFD) < 0);
	idle(node, 10 * USEC_PER_MSEC);
	assert_false(has_totals(node, 1));
}

static void test_a_port_is_counted_in_bytes_with_whatever_else_it_has(void **state)
{
	struct node *node = *state;
	struct attachment *attachment;

	node_start(node);
	cards[0].port_words = 1000;
	cards[0].congestion = 50;
	attachment = attach_rdma(node, 0, "a");
	cards[0].congestion = 53;
	cards[0].port_words = 1025;
	scrape_until(node, RDMA_RECEIVED, POD("a"), 100);
	scrape_until(node, "vfplug_rdma_events_total", "counter=\"np_cnp_sent\"", 3);
	assert_int_equal(node_value(node, "vfplug_rdma_events_total", "\"odd_name_\""), 0);
	assert_null(strstr(node_peek(node), "lifespan"));
	assert_null(strstr(node_peek(node), "port_rcv"));
	assert_int_equal(node_value(node, "vfplug_rdma_queue_pairs", POD("a")), 14);
	assert_int_equal(node_value(node, "vfplug_rdma_memory_regions", POD("a")), 12);

	/* A new device has counted all of its own, even if that is more than the old one had. */
	node_stop(node);
	attachment->lease->rdma.device.index++;
	cards[0].port_words = 2000;
	node_start(node);
	scrape_until(node, RDMA_RECEIVED, POD("a"), 8100);
}

static void test_irdmas_traffic_is_the_sum_of_both_ip_versions(void **state)
{
	struct node *node = *state;

	node_start(node);
	cards[0].octets_by_version[0] = 1000;
	attach_rdma(node, 0, "a");
	cards[0].octets_by_version[0] = 1020;
	cards[0].octets_by_version[1] = 3;
	scrape_until(node, RDMA_RECEIVED, POD("a"), 23);
	assert_int_equal(node_value(node, "vfplug_rdma_events_total", "\"ip6InOctets\""), 3);
	assert_null(strstr(node_peek(node), "vfplug_rdma_transmit_bytes_total{"));
}

static struct attachment *share(struct node *node, const struct device *hca, int number,
				const char *pod)
{
	char id[DEVICE_ID_SIZE];
	struct attachment *attachment;
	struct device *device;

	TEXT_FORMAT(id, "%s:%d", hca->id, number);
	device = device_ensure(&node->core, id);
	device->info = hca->info;
	device->present = true;
	device->pool = hca->pool;
	TEXT_COPY(device->info.hardware.id, id);
	TEXT_COPY(device->share_of, hca->id);
	attachment = node_lease(node, device, pod);
	attachment->lease->kind = LEASE_MACVLAN;
	attachment->lease->rdma.device = hca->info.rdma;
	return attachment;
}

static void test_a_shared_hca_is_credited_to_no_pod(void **state)
{
	struct node *node = *state;
	struct device *hca = node_vf(node, 0, 0);
	struct stat own;

	hca->pool = &node->shared_pool;
	hca->info.rdma = (struct rdma_device){ .name = "mlx5_0", .port = 1 };
	cards[0].port_words = 10;
	cards[0].vfs[0][VF_RX_BYTES] = 5;
	assert_int_equal(stat("/proc/self/ns/net", &own), 0);
	share(node, hca, 0, "here")->workload->netns.inode = own.st_ino;
	share(node, hca, 1, "elsewhere")->workload->netns.inode = own.st_ino + 1;
	node_start(node);

	scrape_until(node, "vfplug_rdma_hca_receive_bytes_total",
		     "{pool=\"shared\",device=\"0000:40:10.0\",rdma_device=\"mlx5_0\",port=\"1\"}",
		     40);
	assert_int_equal(node_value(node, "vfplug_rdma_hca_queue_pairs", ""), 14);
	assert_int_equal(node_value(node, "vfplug_rdma_queue_pairs", POD("here")), 4);
	assert_int_equal(node_value(node, "vfplug_rdma_memory_regions", POD("here")), 2);
	assert_int_equal(node_value(node, "vfplug_rdma_registered_bytes", POD("here")), 8192);
	assert_int_equal(node_value(node, "vfplug_rdma_registered_bytes", POD("elsewhere")), 0);
	assert_int_equal(node_value(node, "vfplug_rdma_hca_registered_bytes", ""), 9192);
	assert_int_equal(node_value(node, "vfplug_rdma_queue_pairs", POD("elsewhere")), 0);
	assert_int_equal(node_value(node, RDMA_RECEIVED, ""), -1);
	assert_int_equal(node_value(node, "vfplug_rdma_events_total", ""), -1);
	assert_int_equal(node_value(node, RECEIVED, ""), -1);
}

static void test_the_exporters_series_have_its_labels_and_free_vfs_too(void **state)
{
	struct node *node = *state;

	node->config.metrics_exporter_names = true;
	node_vf(node, 0, 2)->info.hardware.numa_node = 1;
	cards[0].vfs[2][VF_RX_PACKETS] = 42;
	node_start(node);
	attach(node, 0, 0, "a");
	scrape_until(node, "sriov_vf_rx_packets",
		     "{pf=\"ens0\",vf=\"2\",pciAddr=\"0000:40:10.2\",numa_node=\"1\"}", 42);
	assert_contains(
		node_peek(node),
		"\nsriov_kubepoddevice{pciAddr=\"0000:40:10.0\",dev_type=\"example.com/rails\",pod=\"a\",namespace=\"ml\"} 1\n");
}

static void test_the_exporters_series_do_not_fall_to_a_blank_reading(void **state)
{
	struct node *node = *state;

	node->config.metrics_exporter_names = true;
	node_vf(node, 0, 0);
	cards[0].vfs[0][VF_RX_PACKETS] = 42;
	node_start(node);
	scrape_until(node, "sriov_vf_rx_packets", "vf=\"0\"", 42);
	cards[0].vfs[0][VF_RX_PACKETS] = 0;
	read_again(node, &cards[0]);
	assert_int_equal(node_value(node, "sriov_vf_rx_packets", "vf=\"0\""), -1);
}

static void test_a_pf_is_shown_once_and_its_outage_on_its_pods(void **state)
{
	struct node *node = *state;
	struct attachment *attachment = node_lease(node, node_vf(node, 1, 0), "a");
	struct vf_settings *vf = &attachment->lease->settings.vf;

	attachment->device->info.no_carrier = true;
	attachment->device->info.speed_mbps = 10;
	vf->present[VF_MAX_TX_RATE] = vf->present[VF_VLAN] = true;
	vf->value[VF_MAX_TX_RATE] = 25000;
	vf->value[VF_VLAN] = 100;
	node_vf(node, 0, 0)->info.speed_mbps = node_vf(node, 0, 1)->info.speed_mbps = 400000;
	node_start(node);

	assert_int_equal(node_value(node, "vfplug_pf_link_up", "ens0"), 1);
	assert_int_equal(node_value(node, "vfplug_pf_link_up", "ens1"), 0);
	assert_int_equal(node_value(node, "vfplug_pf_speed_bytes_per_second", ""), 50000000000);
	assert_int_equal(node_value(node, "vfplug_attachment_pf_down", POD("a")), 1);
	assert_int_equal(node_value(node, "vfplug_transmit_limit_bytes_per_second", ""),
			 3125000000);
	assert_int_equal(node_value(node, "vfplug_attachment_info",
				    "policy=\"training\",kind=\"link\",vlan=\"100\""),
			 1);
}

static void add_names(struct strv *names, const char *text, const char *pattern)
{
	regmatch_t found[2];
	regex_t regex;

	assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE), 0);
	for (; regexec(&regex, text, 2, found, 0) == 0; text += found[1].rm_eo) {
		char name[128];

		TEXT_FORMAT(name, "%.*s", found[1].rm_eo - found[1].rm_so, text + found[1].rm_so);
		assert_false(strv_contains(names, name));
		assert_int_equal(strv_add(names, name), 0);
	}
	regfree(&regex);
	strv_sort(names);
}

static void test_the_page_lists_just_what_is_served(void **state)
{
	CLEANUP(strv_clear) struct strv served = { 0 }, listed = { 0 };
	CLEANUP(buffer_clear) struct buffer page = { 0 };
	struct node *node = *state;
	struct device *hca = node_vf(node, 0, 1), *broken = node_vf(node, 1, 0);
	struct vf_settings *vf = &node_lease(node, broken, "b")->lease->settings.vf;
	char *section;

	vf->present[VF_MAX_TX_RATE] = broken->info.no_carrier = true;
	vf->value[VF_MAX_TX_RATE] = 1;
	cards[1].failure = -EIO;
	hca->pool = &node->shared_pool;
	hca->info.rdma = (struct rdma_device){ .name = "mlx5_0", .port = 1 };
	share(node, hca, 0, "c")->lease->rdma.port =
		(struct verbs_port){ .max_queue_pairs = 64, .max_memory_regions = 32 };
	node_vf(node, 0, 0)->info.speed_mbps = 1000;
	for (size_t i = 0; i < VF_COUNTER_COUNT; i++)
		cards[0].vfs[0][i] = 1;
	node->config.metrics_exporter_names = true;
	node_start(node);
	attach_rdma(node, 0, "a");
	scrape_until(node, RECEIVED, POD("a"), 0);
	scrape_until(node, "vfplug_rdma_hca_queue_pairs", "", 14);
	scrape_until(node, "vfplug_rdma_hca_max_queue_pairs", "", 64);
	scrape_until(node, "vfplug_rdma_hca_max_memory_regions", "", 32);
	scrape_until(node, "vfplug_attachment_unreadable", POD("b"), 1);
	add_names(&served, node_peek(node), "^# TYPE ([a-z_]+)");
	strv_remove(&served, "vfplug_attachment_info");
	strv_remove(&served, "vfplug_drift_repairs_total");

	assert_int_equal(file_read("docs/metrics.md", 1 << 20, &page), 0);
	section = strstr(page.data, "\n## Hardware\n");
	*strstr(section + 1, "\n## ") = '\0';
	add_names(&listed, section, "`((vfplug|sriov)_[a-z_]+)`");
	for (size_t i = 0; i < served.count && i < listed.count; i++)
		assert_string_equal(served.items[i], listed.items[i]);
	assert_int_equal(served.count, listed.count);
}

/* Last, since its worker outlives it. */
static void test_the_end_does_not_wait_for_a_driver(void **state)
{
	struct node *node = *state;

	cards[0].hangs = true;
	node_lease(node, node_vf(node, 0, 0), "a");
	node_start(node);
	WAIT(node, cards[0].reads == 1);
	node_stop(node);
	assert_null(node->hw);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, node_set_up, node_tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_counting_starts_at_the_attach_with_nobody_scraping),
		TEST(test_a_read_from_before_the_attach_is_no_starting_point),
		TEST(test_totals_outlast_restarts_and_resets),
		TEST(test_counting_goes_on_over_a_full_disk),
		TEST(test_a_blank_reading_is_not_taken_for_a_reset),
		TEST(test_a_counter_that_the_driver_leaves_at_zero_is_left_out),
		TEST(test_stale_and_damaged_files_are_dealt_with),
		TEST(test_totals_of_version_1_are_read),
		TEST(test_scrapes_share_reads),
		TEST(test_reads_go_on_after_a_scrape_and_only_then),
		TEST(test_reads_stop_when_scrapes_do),
		TEST(test_a_hung_driver_loses_its_own_series_only),
		TEST(test_a_failing_driver_is_tried_a_few_times_and_not_served),
		TEST(test_a_release_during_a_read_leaves_nothing_behind),
		TEST(test_a_port_is_counted_in_bytes_with_whatever_else_it_has),
		TEST(test_irdmas_traffic_is_the_sum_of_both_ip_versions),
		TEST(test_a_shared_hca_is_credited_to_no_pod),
		TEST(test_the_exporters_series_have_its_labels_and_free_vfs_too),
		TEST(test_the_exporters_series_do_not_fall_to_a_blank_reading),
		TEST(test_a_pf_is_shown_once_and_its_outage_on_its_pods),
		TEST(test_the_page_lists_just_what_is_served),
		TEST(test_the_end_does_not_wait_for_a_driver),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
