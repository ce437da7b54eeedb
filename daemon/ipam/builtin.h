/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/clock.h"
#include "ipam/range.h"
#include "model/settings.h"

struct error;

/* The settings of the built-in IPAM: an `ipam` whose type is this. */

#define BUILTIN_TYPE "vfplug"
#define BUILTIN_SPARE_AUTO UINT32_MAX
#define BUILTIN_RECLAIM_USEC (600 * USEC_PER_SEC)

struct builtin_subnet {
	struct prefix prefix;
	struct span span; /* from rangeStart to rangeEnd */
	struct ip gateway;
	size_t range; /* the index of the one that it is part of */
};

/* Start from zeroes. */
struct builtin {
	char space[ADDRESS_SPACE_SIZE];
	struct range *ranges; /* an interface gets an address from each */
	size_t range_count;
	struct builtin_subnet *subnets;
	size_t subnet_count;
	struct addressing routes;
	uint32_t block_size; /* 0: by what is unclaimed */
	uint32_t spare;
	uint64_t reclaim_usec;
	enum address_probe probe;
	/* After a failure: the key or value that is at fault, if it is a scalar. */
	char culprit[96];
};

/* Reads the JSON text into a zeroed struct, which is to be cleared after a failure too. */
int builtin_parse(const char *text, struct builtin *builtin, struct error *error);
void builtin_clear(struct builtin *builtin);

/* An address of one of its ranges, with that one's prefix length and gateway. */
struct address builtin_address(const struct builtin *builtin, const struct ip *ip);
/* Whether the name can be a label's value, and part of an object's or a file's name. */
bool builtin_space_is_valid(const char *name);
