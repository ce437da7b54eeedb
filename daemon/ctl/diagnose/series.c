/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/diagnose/series.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "ctl/top/reading.h"
#include "ctl/top/scrape.h"
#include "stream.h"

#define ANSWER_TIMEOUT_MSEC 10000

static const char *detail_of(const struct sample *sample)
{
	static const char *const keys[] = { "reason", "cause",	 "limit", "event",
					    "state",  "counter", "bond" };
	const char *detail = "";

	for (size_t i = 0; !detail[0] && i < ARRAY_SIZE(keys); i++)
		detail = sample_label(sample, keys[i]);
	return detail;
}

static int add_line(struct series *series, char *line)
{
	struct sample sample;
	struct point point;

	if (!sample_parse(line, &sample) || text_ends_with(sample.name, "_bucket"))
		return 0;
	point = (struct point){
		.name = text_after(sample.name, "vfplug_"),
		.namespace = sample_label(&sample, "namespace"),
		.pod = sample_label(&sample, "pod"),
		.device = sample_label(&sample, "device"),
		.rdma_device = sample_label(&sample, "rdma_device"),
		.detail = detail_of(&sample),
	};
	if (!point.name || text_to_u64(sample.value, 10, UINT64_MAX, &point.value) < 0)
		return 0;
	return ARRAY_APPEND(series->points, series->count, point);
}

int series_parse(const char *text, struct series *series)
{
	if (text_replace(&series->text, text) < 0)
		return -ENOMEM;
	for (char *line = series->text, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (add_line(series, line) < 0)
			return -ENOMEM;
	}
	return 0;
}

int series_fetch(const char *runtime_dir, struct series *series, struct error *error)
{
	CLEANUP(scrape_clear) struct scrape scrape = SCRAPE_NONE;
	const uint64_t deadline_msec = stream_now_msec() + ANSWER_TIMEOUT_MSEC;
	int r = scrape_start(&scrape, runtime_dir, error);

	series_clear(series);
	/* The caller has just heard from the daemon, so "not running" would be wrong. */
	if (r == -ENOENT || r == -ECONNREFUSED)
		return error_set(error, r, "nothing listens on metrics.sock");
	while (r == 0 && !scrape.body) {
		r = stream_wait(scrape.fd, POLLIN, deadline_msec);
		if (r < 0)
			return error_errno(error, r, "metrics.sock does not answer");
		r = scrape_continue(&scrape, error);
	}
	return r == 0 && series_parse(scrape.body, series) < 0 ? error_no_memory(error) : r;
}

void series_clear(struct series *series)
{
	free(series->text);
	free(series->points);
	*series = (struct series){ 0 };
}

const struct point *series_next(const struct series *series, const struct point *previous,
				const char *name, const char *device)
{
	for (size_t i = previous ? (size_t)(previous - series->points) + 1 : 0; i < series->count;
	     i++)
		if (text_equal(series->points[i].name, name) &&
		    (!device || text_equal(series->points[i].device, device)))
			return &series->points[i];
	return NULL;
}

bool point_same_pod(const struct point *a, const struct point *b)
{
	return text_equal(a->namespace, b->namespace) && text_equal(a->pod, b->pod);
}

const struct point *series_match(const struct series *series, const struct point *point)
{
	SERIES_EACH(other, series, point->name, point->device) {
		if (point_same_pod(other, point) && text_equal(other->detail, point->detail))
			return other;
	}
	return NULL;
}
