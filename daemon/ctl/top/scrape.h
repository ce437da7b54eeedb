/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/buffer.h"

struct error;

/* One GET /metrics on metrics.sock, in steps, so that the caller can watch the keyboard too. */
struct scrape {
	int fd;
	struct buffer received;
	const char *body; /* set once all of it is there */
};

#define SCRAPE_NONE ((struct scrape){ .fd = -1 })

int scrape_start(struct scrape *scrape, const char *runtime_dir, struct error *error);
/* For when `fd` is readable. */
int scrape_continue(struct scrape *scrape, struct error *error);
void scrape_clear(struct scrape *scrape);

/* The body of a whole HTTP/1.0 response. -EBADMSG: it is no success, or was cut. */
int scrape_find_body(const char *response, size_t length, const char **ret, struct error *error);
