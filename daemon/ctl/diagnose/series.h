/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct error;

/* One sample of a device or a pod. A label that it lacks is empty. */
struct point {
	const char *name; /* without "vfplug_" */
	const char *namespace;
	const char *pod;
	const char *device;
	const char *rdma_device;
	const char *detail; /* the label that tells a family's series apart, such as `cause` */
	uint64_t value;
};

/* One scrape. Start from zeroes, and clear it after a failure too. */
struct series {
	char *text; /* what the points point into */
	struct point *points;
	size_t count;
};

int series_parse(const char *text, struct series *series);
/* From metrics.sock, in place of what it held. Blocks. */
int series_fetch(const char *runtime_dir, struct series *series, struct error *error);
void series_clear(struct series *series);

/* The next point of that name after `previous`, which starts as NULL. A NULL device is any. */
const struct point *series_next(const struct series *series, const struct point *previous,
				const char *name, const char *device);
/* The same series in another scrape, or NULL. */
const struct point *series_match(const struct series *series, const struct point *point);
bool point_same_pod(const struct point *a, const struct point *b);

#define SERIES_EACH(item, series, name, device) \
	for (const struct point *(item) = NULL; ((item) = series_next(series, item, name, device));)
