/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct addressing;
struct error;
struct netlink;
struct pod_routing;

/* The addresses and routes of a link inside a workload, beside those that it was given. */

/* A workload may add any number. What it was given is always listed. */
#define COMPARED_MAX 64

enum compared_origin {
	COMPARED_GIVEN,
	COMPARED_AUTOMATIC, /* the kernel made it */
	COMPARED_ADDED,
	COMPARED_MISSING,
};

struct compared_list {
	struct compared {
		char text[192];
		enum compared_origin origin;
	} * items;
	size_t count;
	size_t omitted;
	bool differs; /* one was added or is missing */
};

/* Start from zeroes, and clear it after a failure too. */
struct pod_comparison {
	struct compared_list addresses;
	struct compared_list routes;
};

/* Appends all that an attach gives the link. No system calls. Clear it after a failure too. */
int pod_list_given(const struct pod_routing *routing, struct addressing *given);
int pod_compare(struct netlink *netlink, int ifindex, const struct addressing *given,
		struct pod_comparison *comparison, struct error *error);
void pod_comparison_clear(struct pod_comparison *comparison);
