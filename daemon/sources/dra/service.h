/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/dra/health.h"
#include "sources/dra/prepare.h"

/* The driver's two sockets. The kubelet finds the first by itself, and is told of the second. */

struct service {
	struct server registration;
	struct server driver;
	struct preparer preparer;
	struct health_feed health;
	char directory[PATH_MAX];
	bool registered;
	struct error problem; /* why it does not listen, or why the kubelet has refused it */
};

/* Fills a zeroed service, which does not listen yet. */
void service_open(struct service *service, const struct source_context *context,
		  struct claims *claims, const char *directory);
/* Call it every second. */
void service_listen(struct service *service);
bool service_is_connected(const struct service *service);
void service_close(struct service *service);
