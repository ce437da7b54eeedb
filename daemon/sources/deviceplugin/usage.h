/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/deviceplugin/pod_resources.h"

struct config;

/* The devices set against the books. A slot that has no device yet is a promise, and is kept by
 * setting one aside; so is bandwidth. Pure: values in, values out. */

enum row_state {
	ROW_FREE,
	ROW_SOON, /* being released, or in a pod that the kubelet has dropped */
	ROW_HELD,
	ROW_CLOSED, /* nobody has it, and nobody may */
	ROW_PROMISED,
};

/* A PF, an HCA, or a device that is neither VF nor share. */
struct port {
	const char *id;
	uint32_t speed_mbps; /* 0: unknown */
	uint64_t used_mbps; /* booked and promised, in all pools */
	uint32_t open; /* its rows that are free or soon will be */
};

/* A device. */
struct row {
	const struct pool *pool; /* NULL: its pool has left the config */
	uint32_t zone;
	enum row_state state;
	bool doomed; /* held, and closed once it is released */
	const struct holder *holder; /* that has it or is promised it; NULL: outside the books */
	uint32_t booked_mbps;

	size_t port; /* set by balance_add() */
	uint32_t promised_mbps;
};

/* How much of one resource a holder has, or is sure to get, in each zone: slots, or Mbit/s. */
struct backing {
	uint64_t zones[ZONE_COUNT];
};

/* Start from zeroes and the two pointers. Everything that it points to is borrowed. */
struct balance {
	const struct config *config;
	const struct books *books;
	struct row *rows;
	size_t row_count;
	struct port *ports;
	size_t port_count;
};

int balance_add(struct balance *balance, const struct row *row, const char *port_id,
		uint32_t speed_mbps);
/* Keeps the promises to every holder but one, which may be NULL, as far as they can be kept. Then
 * `backings`, unless NULL, has RESOURCE_KIND_COUNT entries for each holder in the pool. */
void balance_promise(struct balance *balance, const struct pool *pool, const struct holder *except,
		     struct backing *backings);
void balance_clear(struct balance *balance);

bool row_is_open(const struct row *row);
/* Whether its port is of any use to its pool through it. */
bool row_is_alive(const struct row *row);
uint64_t port_headroom_mbps(const struct port *port);
