/* SPDX-License-Identifier: Apache-2.0 */
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "ctl/command.h"
#include "stream.h"
#include "ctl/top/report.h"
#include "ctl/top/scrape.h"
#include "ctl/top/screen.h"

#define INTERVAL_MIN_SEC 0.1
#define INTERVAL_MAX_SEC 3600
#define ANSWER_TIMEOUT_MSEC 10000
/* A scrape makes the daemon read the hardware, for the next one. So each reading is the second of
 * two scrapes this far apart, or its hardware counters could be minutes old. */
#define HARDWARE_LEAD_MSEC 100

struct top {
	const struct ctl_arguments *arguments;
	uint64_t interval_msec;
	uint64_t count; /* 0: no end */
	struct screen screen;
	struct reading reading; /* the last that succeeded */
	struct report report;
	struct error problem;
};

static void top_clear(struct top *top)
{
	screen_close(&top->screen);
	rows_clear(&top->report.rows);
	reading_clear(&top->reading);
}

static int read_options(const struct ctl_arguments *arguments, struct top *top, struct error *error)
{
	const char *interval = arguments->interval ? arguments->interval : "2";
	char *rest;
	const double seconds = strtod(interval, &rest);

	if ((*rest && !text_equal(rest, "s")) ||
	    !(seconds >= INTERVAL_MIN_SEC && seconds <= INTERVAL_MAX_SEC))
		return error_set(error, -EINVAL, "--interval takes seconds from %g to %d, not '%s'",
				 INTERVAL_MIN_SEC, INTERVAL_MAX_SEC, interval);
	top->interval_msec = (uint64_t)(seconds * 1000);
	if (arguments->count &&
	    (text_to_u64(arguments->count, 10, UINT64_MAX, &top->count) < 0 || top->count == 0))
		return error_set(error, -EINVAL, "--count takes a whole number from 1, not '%s'",
				 arguments->count);
	return 0;
}

static int validate_top(const struct ctl_arguments *arguments, struct error *error)
{
	struct top top = { 0 };

	return read_options(arguments, &top, error);
}

static bool has_screen(const struct top *top)
{
	return top->screen.signal_fd >= 0;
}

/* Here and below, -ECANCELED means that the user, or the reader of a pipe, has had enough. */
static int show(const struct top *top, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	int r = 0;

	if (has_screen(top))
		report_add_screen(&text, &top->report, screen_width());
	else if (top->arguments->json)
		report_add_json(&text, &top->report);
	else
		report_add_lines(&text, &top->report);
	if (text.failed)
		return error_no_memory(error);
	if (has_screen(top))
		r = screen_show(text.data);
	else if (fputs(text.data, stdout) < 0 || fflush(stdout) != 0)
		r = -errno;
	if (r == -EPIPE)
		return -ECANCELED;
	return r < 0 ? error_errno(error, r, "cannot write to stdout") : 0;
}

/* Returns 1 if `fd` is readable, and 0 at the deadline. */
static int await(struct top *top, int fd, uint64_t deadline_msec, struct error *error)
{
	for (;;) {
		int r = screen_wait(&top->screen, fd, deadline_msec);

		if (r < 0)
			return error_errno(error, r, "cannot wait");
		if (r != SCREEN_REDRAW)
			return r == SCREEN_QUIT ? -ECANCELED : r == SCREEN_READABLE;
		r = show(top, error);
		if (r < 0)
			return r;
	}
}

static int fetch(struct top *top, struct scrape *scrape, struct error *error)
{
	const uint64_t deadline_msec = stream_now_msec() + ANSWER_TIMEOUT_MSEC;
	int r = scrape_start(scrape, top->arguments->runtime_dir, error);

	while (r == 0 && !scrape->body) {
		r = await(top, scrape->fd, deadline_msec, error);
		if (r == 0)
			return error_set(error, -ETIMEDOUT, "vfplugd did not answer in time");
		if (r > 0)
			r = scrape_continue(scrape, error);
	}
	return r;
}

static int take_reading(struct top *top, struct reading *reading, struct error *error)
{
	CLEANUP(scrape_clear) struct scrape scrape = SCRAPE_NONE;
	int r = fetch(top, &scrape, error);

	scrape_clear(&scrape);
	if (r == 0)
		r = await(top, -1, stream_now_msec() + HARDWARE_LEAD_MSEC, error);
	if (r == 0)
		r = fetch(top, &scrape, error);
	if (r == 0 && reading_parse(scrape.body, clock_now_usec(), reading) < 0)
		return error_no_memory(error);
	return r;
}

/* The counters outlive the daemon, so after an outage the rates are the averages over it. */
static int update(struct top *top, struct error *error)
{
	CLEANUP(reading_clear) struct reading reading = { 0 };
	struct report *report = &top->report;
	struct error problem = { 0 };
	const int r = take_reading(top, &reading, &problem);

	if (r == -ECANCELED)
		return r;
	top->problem = problem;
	rows_clear(&report->rows);
	report->time = time(NULL);
	report->problem = r < 0 ? top->problem.message : NULL;
	if (r < 0)
		return 0;

	report->seconds = top->reading.text
				  ? (double)(reading.taken_usec - top->reading.taken_usec) /
					    (double)USEC_PER_SEC
				  : 0;
	reading_compare(&reading, &top->reading);
	reading_clear(&top->reading);
	top->reading = TAKE_STRUCT(reading);
	return rows_of_reading(&top->reading, &report->rows) < 0 ? error_no_memory(error) : 0;
}

static int begin(struct top *top, struct error *error)
{
	int r = update(top, error);

	if (r < 0)
		return r;
	if (top->report.problem)
		return error_set(error, -ENOTCONN, "%s", top->report.problem);
	if (top->arguments->json || top->count > 0 || !screen_is_available())
		return 0;
	r = screen_open(&top->screen);
	return r < 0 ? error_errno(error, r, "cannot set up the terminal") : show(top, error);
}

static int run_top(const struct ctl_arguments *arguments, struct ctl_result *result,
		   struct error *error)
{
	CLEANUP(top_clear)
	struct top top = {
		.arguments = arguments,
		.screen = SCREEN_CLOSED,
		.report.rows.per_interface = arguments->interfaces,
	};
	uint64_t started_msec = stream_now_msec();
	int r = read_options(arguments, &top, error);

	if (r == 0)
		r = begin(&top, error);
	for (uint64_t shown = 0; r == 0 && (top.count == 0 || shown < top.count); shown++) {
		r = await(&top, -1, started_msec + top.interval_msec, error);
		started_msec = stream_now_msec();
		if (r == 0)
			r = update(&top, error);
		if (r == 0)
			r = show(&top, error);
	}
	result->unwell = r == 0 && top.report.problem;
	return r == -ECANCELED ? 0 : r;
}

const struct ctl_command ctl_top = {
	.name = "top",
	.synopsis = "[--interval SECONDS] [--count N] [--interfaces]",
	.summary = "Show each pod's traffic and drops, live",
	.options = CTL_OPTION_INTERVAL | CTL_OPTION_COUNT | CTL_OPTION_INTERFACES,
	.validate = validate_top,
	.run = run_top,
};
