/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/counters.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "ctl/selftest/checks.h"
#include "ctl/top/scrape.h"
#include "stream.h"
#include "vfplug.h"

#define ANSWER_MSEC 10000
#define SCRAPE_GAP_MSEC 250
/* A scrape serves the last reading of the hardware, and asks for the next. A series appears with
 * the first that is above zero, and drivers take a second or two to count. */
#define APPEAR_USEC (3 * USEC_PER_SEC)
#define RISE_USEC (12 * USEC_PER_SEC)

static int read_metrics(const char *runtime_dir, struct reading *reading, struct error *error)
{
	const uint64_t deadline_msec = stream_now_msec() + ANSWER_MSEC;
	CLEANUP(scrape_clear) struct scrape scrape = SCRAPE_NONE;
	int r = scrape_start(&scrape, runtime_dir, error);

	while (r == 0 && !scrape.body) {
		r = stream_wait(scrape.fd, POLLIN, deadline_msec);
		r = r < 0 ? error_errno(error, r, "cannot read the metrics")
			  : scrape_continue(&scrape, error);
	}
	if (r == 0 && reading_parse(scrape.body, 0, reading) < 0)
		return error_no_memory(error);
	return r;
}

/* -ENODATA: a direction has no such series. -ERANGE: one is too low. */
static int compare(const struct reading *reading, const struct expected_counts *expected,
		   const char *workload, struct error *error)
{
	static const char *const words[TRAFFIC_COUNT] = {
		[QUANTITY_RECEIVE_BYTES] = "bytes received",
		[QUANTITY_TRANSMIT_BYTES] = "bytes sent",
		[QUANTITY_RECEIVE_PACKETS] = "packets received",
		[QUANTITY_TRANSMIT_PACKETS] = "packets sent",
	};
	bool received = false, sent = false;

	for (size_t i = 0; i < reading->count; i++) {
		const struct counter *counter = &reading->counters[i];
		const uint64_t least = counter->quantity <= QUANTITY_TRANSMIT_BYTES
					       ? expected->bytes
					       : expected->packets;

		if (counter->origin != expected->origin || counter->quantity >= TRAFFIC_COUNT ||
		    !text_equal(counter->namespace, VFPLUG_LOCAL_NAMESPACE) ||
		    !text_equal(counter->pod, workload))
			continue;
		if (counter->value < least)
			return error_set(
				error, -ERANGE,
				"the metrics of %s show %" PRIu64 " %s, of at least %" PRIu64,
				counter->device, counter->value, words[counter->quantity], least);
		if (counter->quantity == QUANTITY_RECEIVE_BYTES ||
		    counter->quantity == QUANTITY_RECEIVE_PACKETS)
			received = true;
		else
			sent = true;
	}
	return received && sent ? 0 : -ENODATA;
}

int counters_check(const char *runtime_dir, const struct expected_counts *expected,
		   struct error *error)
{
	const uint64_t begun_usec = clock_now_usec();
	int r;

	for (;;) {
		CLEANUP(reading_clear) struct reading reading = { 0 };

		r = read_metrics(runtime_dir, &reading, error);
		for (size_t i = 0; r == 0 && i < ARRAY_SIZE(expected->workloads); i++)
			r = compare(&reading, expected, expected->workloads[i], error);
		if ((r != -ENODATA && r != -ERANGE) ||
		    clock_now_usec() - begun_usec > (r == -ERANGE ? RISE_USEC : APPEAR_USEC))
			break;
		poll(NULL, 0, SCRAPE_GAP_MSEC);
	}
	if (r == -ENODATA && expected->origin == ORIGIN_EBPF)
		return error_set(error, r,
				 "the metrics lack its traffic; the daemon's log says why");
	if (r == -ENODATA)
		return error_set(error, CHECK_SKIPPED, "the driver has reported none");
	return r < 0 ? r : error_set(error, 0, "%s", "");
}
