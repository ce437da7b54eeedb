/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct candidate;
struct error;

/* A set of a plan's wants has one bit for each, by its index. */

/* A PF, over all pools. A device that is no VF is its own PF, and so are the shares of one HCA. */
struct port {
	const char *name;
	uint32_t speed_mbps; /* 0: unknown */
	uint64_t booked_mbps; /* by other workloads */
	uint64_t soon_mbps; /* the part of that which is being given up */
	uint64_t planned_mbps;
	uint64_t ifaces; /* those placed on it so far */
	size_t shelf_count;
	bool listed; /* in a refusal */
};

/* Devices that can stand in for each other: of one pool, PF and NUMA node, and equally near. */
struct shelf {
	const char *pool;
	struct port *port;
	int32_t numa_node;
	uint8_t nearness;
	bool shares;
	/* The free ones, then those that will be soon, then the rest; each in the given order. */
	const struct candidate **members;
	size_t member_count;
	size_t free;
	size_t soon;
	size_t taken;
	size_t planned; /* that many of the first members */
	uint64_t dead_ends; /* the wants that the search has tried here in vain */
};

/* One pool's shelves. Those of a PF are next to each other. */
struct rack {
	struct shelf *shelves;
	size_t count;
};

struct stock {
	const struct candidate **members;
	struct port *ports;
	struct shelf *shelves;
	size_t shelf_count;
};

/* Borrows the candidates. */
int stock_gather(const struct candidate *candidates, size_t count, struct stock *ret);
struct rack stock_rack(const struct stock *stock, const char *pool);
/* Puts back all that was planned. */
void stock_refill(struct stock *stock);
void stock_clear(struct stock *stock);

/* What the plan has not used yet. With `soon`, what is being released counts as free. */
size_t shelf_left(const struct shelf *shelf, bool soon);
uint32_t port_room_mbps(const struct port *port, bool soon);

/* Appends to the error's message who holds the pool's devices, and which are unavailable. */
void rack_describe(const struct rack *rack, struct error *error);
