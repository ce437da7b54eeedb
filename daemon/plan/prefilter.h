/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct policy;
struct subject;

/* Rules out most policies for a workload by a few hashes, for whoever would otherwise match
 * every workload against every policy. What it lets through still has to be matched. */

#define PREFILTER_SIZE 4096U

/* Hashes of a policy's name, and of a namespace and a label that a workload needs to match it. */
struct prefilter_key {
	uint16_t name;
	uint16_t namespace;
	uint16_t label;
};

/* The hashes of what one workload has. */
struct prefilter {
	bool has[PREFILTER_SIZE];
};

uint16_t prefilter_hash_name(const char *policy);
struct prefilter_key prefilter_key(const struct policy *policy);
/* Not for a subject that names policies. */
void prefilter_init(struct prefilter *filter, const struct subject *subject);

/* Lets that policy through, whether it matches or not. */
static inline void prefilter_allow(struct prefilter *filter, const char *policy)
{
	filter->has[prefilter_hash_name(policy)] = true;
}

static inline bool prefilter_passes(const struct prefilter *filter, struct prefilter_key key)
{
	return filter->has[key.name] || (filter->has[key.label] && filter->has[key.namespace]);
}
