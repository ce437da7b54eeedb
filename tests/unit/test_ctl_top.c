/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "ctl/top/report.h"
#include "ctl/top/reading.h"
#include "ctl/top/scrape.h"

#define LABELS(pod, interface) "namespace=\"n\",pod=\"" pod "\",interface=\"" interface "\""
#define ON(pod, interface, name, value) \
	"vfplug_" name "_total{" LABELS(pod, interface) "} " #value "\n"
#define SERIES(pod, name, value) ON(pod, "net1", name, value)
#define INFO(pod) "vfplug_attachment_info{" LABELS(pod, "net1") "} 1\n"
#define DROPS(pod, interface, reason, value) \
	"vfplug_drops_total{" LABELS(pod, interface) ",reason=\"" reason "\"} " #value "\n"

struct watch {
	struct reading reading;
	struct report report;
	struct buffer text;
};

static void watch_clear(struct watch *watch)
{
	rows_clear(&watch->report.rows);
	reading_clear(&watch->reading);
	buffer_clear(&watch->text);
}

/* Takes a scrape, and returns the screen's rows with single spaces. */
static const char *feed(struct watch *watch, uint64_t msec, const char *metrics)
{
	CLEANUP(buffer_clear) struct buffer screen = { 0 };
	struct reading reading = { 0 };

	assert_int_equal(reading_parse(metrics, msec * USEC_PER_MSEC, &reading), 0);
	reading_compare(&reading, &watch->reading);
	watch_clear(watch);
	watch->reading = reading;
	assert_int_equal(rows_of_reading(&watch->reading, &watch->report.rows), 0);
	report_add_screen(&screen, &watch->report, 80);
	assert_contains(screen.data, "REASON\n");
	for (const char *c = strstr(screen.data, "REASON\n") + strlen("REASON\n"); *c; c++)
		if (*c != ' ' || c[1] != ' ')
			buffer_add(&watch->text, c, 1);
	return buffer_text(&watch->text);
}

static void test_labels_are_unescaped(void **state)
{
	char line[] = "a_b{x=\"q\\\"\\\\\\n,}\",y=\"\",} 12 34";
	struct sample sample;

	(void)state;
	assert_true(sample_parse(line, &sample));
	assert_string_equal(sample.name, "a_b");
	assert_string_equal(sample_label(&sample, "x"), "q\"\\\n,}");
	assert_string_equal(sample_label(&sample, "z"), "");
	assert_string_equal(sample.value, "12");
}

static void test_malformed_lines_are_passed_over(void **state)
{
	char lines[][16] = { "",	 "# HELP a b",	 "a",	 "a ",	"a{", "a{x=\"", "a{x=\"\\",
			     "a{x=1} 1", "a{x=\"\"y} 1", "{} 1", "a{}1" };
	struct sample sample;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_false(sample_parse(lines[i], &sample));
}

static void test_the_busiest_is_first_and_the_absent_is_a_dash(void **state)
{
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	feed(&watch, 0, INFO("a") SERIES("b", "receive_bytes", 5) SERIES("c", "receive_bytes", 0));
	assert_string_equal(feed(&watch, 2000,
				 INFO("a") SERIES("b", "receive_bytes", 5)
					 SERIES("c", "receive_bytes", 3100000)),
			    "n/c 12.4M - - - ebpf - -\nn/a - - - - - - -\nn/b 0 - - - ebpf - -\n");
}

static void test_a_counter_that_goes_back_has_no_rate_once(void **state)
{
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	feed(&watch, 0, SERIES("a", "receive_packets", 18446744073709551000));
	assert_string_equal(
		feed(&watch, 1000, SERIES("a", "receive_packets", 18446744073709551001)),
		"n/a - - 1.00 - ebpf - -\n");
	assert_string_equal(feed(&watch, 2000, SERIES("a", "receive_packets", 7)),
			    "n/a - - - - - - -\n");
	assert_string_equal(feed(&watch, 3000, SERIES("a", "receive_packets", 1007)),
			    "n/a - - 1.00k - ebpf - -\n");
}

static void test_other_counters_stand_in_for_traffic_that_bypasses_ebpf(void **state)
{
#define NODE(few, many)                             \
	SERIES("dpdk", "hw_transmit_bytes", many)   \
	SERIES("kernel", "transmit_bytes", many)    \
	SERIES("kernel", "hw_transmit_bytes", many) \
	SERIES("rdma", "transmit_bytes", few)       \
	SERIES("rdma", "rdma_transmit_bytes", many) \
	SERIES("rxe", "transmit_packets", few) SERIES("rxe", "rdma_transmit_packets", many)
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	feed(&watch, 0, NODE(0, 0));
	assert_string_equal(feed(&watch, 1000, NODE(1, 100)), "n/dpdk - 800 - - hw - -\n"
							      "n/kernel - 800 - - ebpf - -\n"
							      "n/rdma - 800 - - rdma - -\n"
							      "n/rxe - - - 100 rdma - -\n");
}

static void test_a_cached_counter_keeps_its_rate_between_reads(void **state)
{
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	feed(&watch, 0, SERIES("a", "hw_receive_packets", 0));
	assert_contains(feed(&watch, 500, SERIES("a", "hw_receive_packets", 0)), "n/a - - - -");
	assert_contains(feed(&watch, 1000, SERIES("a", "hw_receive_packets", 100)), " 100 ");
	assert_contains(feed(&watch, 1500, SERIES("a", "hw_receive_packets", 100)), " 100 ");
	assert_contains(feed(&watch, 2000, SERIES("a", "hw_receive_packets", 200)), " 100 ");
	assert_contains(feed(&watch, 4000, SERIES("a", "hw_receive_packets", 200)), " 0 ");
}

static void test_a_pod_sums_its_interfaces_and_their_reasons(void **state)
{
	static const char before[] = ON("a", "net1", "receive_packets", 0)
		ON("a", "net2", "receive_packets", 0) DROPS("a", "net1", "OLD", 900);
	static const char after[] =
		ON("a", "net1", "receive_packets", 100) ON("a", "net2", "receive_packets", 200)
			DROPS("a", "net1", "OLD", 930) DROPS("a", "net1", "NEW", 20)
				DROPS("a", "net2", "NEW", 20) DROPS("b", "net1", "X", 9);
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	feed(&watch, 0, before);
	assert_string_equal(feed(&watch, 1000, after),
			    "n/a - - 300 - ebpf 70.0 NEW\nn/b - - - - - - -\n");
	watch.report.rows.per_interface = true;
	feed(&watch, 2000, before);
	assert_contains(feed(&watch, 3000, after), "n/a net2 - - 200 - ebpf 20.0 NEW\n"
						   "n/a net1 - - 100 - ebpf 50.0 OLD\n");
}

static void test_drops_that_a_starting_daemon_left_out_are_not_new(void **state)
{
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	feed(&watch, 0, INFO("a") DROPS("a", "net1", "OLD", 900));
	feed(&watch, 1000, INFO("a"));
	feed(&watch, 2000, INFO("a"));
	assert_string_equal(feed(&watch, 3000, INFO("a") DROPS("a", "net1", "OLD", 900)),
			    "n/a - - - - - - -\n");
	assert_contains(feed(&watch, 4000, INFO("a") INFO("b") DROPS("a", "net1", "OLD", 905)),
			" 5.00 OLD\n");

	/* Drops that went with their pod were not left out. */
	feed(&watch, 5000, INFO("b"));
	assert_contains(feed(&watch, 6000, INFO("b") DROPS("b", "net1", "NEW", 7)), " 7.00 NEW\n");
}

static void test_names_are_escaped_and_shortened(void **state)
{
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	assert_contains(feed(&watch, 0, INFO("\033[2J\xc2\x9b\\n")), "n/\\x1b[2J\\xc2\\x9b\\x0a ");
	assert_contains(feed(&watch, 0, INFO("trainer-with-a-long-name-17")),
			"n/trainer-w~ng-name-17 ");
}

static void test_each_fault_and_each_byte_counts_once(void **state)
{
#define WITH(interface, name, label, value) \
	"vfplug_" name "{" LABELS("a", interface) "," label "} " #value "\n"
	static const char *const lines[] = {
		WITH("net1", "rdma_registration_failures_total", "cause=\"memlock\"", 3),
		WITH("net1", "rdma_limit_refusals_total", "limit=\"memlock\"", 3),
		WITH("net1", "rdma_async_events_total", "event=\"COMM_EST\"", 9),
		WITH("net1", "rdma_async_events_total", "event=\"CQ_ERR\"", 1),
		WITH("", "rdma_connection_failures_total", "event=\"REJECTED\"", 2),
		WITH("net1", "rdma_registered_bytes", "device=\"h:0\"", 3000),
		WITH("net2", "rdma_registered_bytes", "device=\"k:0\"", 1000),
		WITH("net3a", "bond_active", "bond=\"net3\"", 0),
		WITH("net3b", "bond_active", "bond=\"net3\"", 1),
		WITH("net3a", "bond_link_failures_total", "bond=\"net3\"", 7),
	};
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(watch_clear) struct watch watch = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		buffer_add_text(&text, lines[i]);
	assert_int_equal(reading_parse(text.data, 0, &watch.reading), 0);
	assert_int_equal(rows_of_reading(&watch.reading, &watch.report.rows), 0);
	report_add_screen(&watch.text, &watch.report, 120);
	assert_contains(watch.text.data, "REG B  FAULTS  FAULT    ACTIVE  FAILS\n");
	assert_contains(watch.text.data, "4.00k  6       memlock  net3b   7\n");
}

static void test_only_a_whole_success_has_a_body(void **state)
{
	static const char *const bad[] = { "", "HTTP/1.1 200 OK\r\n", "HTTP/1.1 503 No\r\n\r\n",
					   "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\na 1\n" };
	static const char good[] = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\na 1\n";
	const char *body = NULL;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(scrape_find_body(bad[i], strlen(bad[i]), &body, NULL), -EBADMSG);
	assert_int_equal(scrape_find_body(good, strlen(good), &body, NULL), 0);
	assert_string_equal(body, "a 1\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_labels_are_unescaped),
		cmocka_unit_test(test_malformed_lines_are_passed_over),
		cmocka_unit_test(test_the_busiest_is_first_and_the_absent_is_a_dash),
		cmocka_unit_test(test_a_counter_that_goes_back_has_no_rate_once),
		cmocka_unit_test(test_other_counters_stand_in_for_traffic_that_bypasses_ebpf),
		cmocka_unit_test(test_a_cached_counter_keeps_its_rate_between_reads),
		cmocka_unit_test(test_a_pod_sums_its_interfaces_and_their_reasons),
		cmocka_unit_test(test_drops_that_a_starting_daemon_left_out_are_not_new),
		cmocka_unit_test(test_names_are_escaped_and_shortened),
		cmocka_unit_test(test_each_fault_and_each_byte_counts_once),
		cmocka_unit_test(test_only_a_whole_success_has_a_body),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
