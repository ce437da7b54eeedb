/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct error;
struct json;

#define FEATURE_NAME_SIZE 33

/* The ethtool features of a link that can be changed. They go by name, since their numbers differ
 * between kernels. Start from zeroes. */
struct features {
	struct feature {
		char name[FEATURE_NAME_SIZE];
		bool wanted;
		bool active; /* follows from `wanted`, the other features and the MTU */
	} * items;
	size_t count;
};

/* A descriptor of -1 means the host. -ENODEV: no such link. */
int features_read(int netns_fd, int ifindex, struct features *ret, struct error *error);
/* Writes the wanted states that differ, in one request. Passes over features that the link does
 * not have, or cannot change any more. */
int features_restore(int netns_fd, int ifindex, const struct features *features,
		     struct error *error);
/* -EUCLEAN: a feature is neither wanted as it was nor active as it was. */
int features_compare(const struct features *before, const struct features *now,
		     struct error *error);

void features_to_json(const struct features *features, struct json *object);
int features_from_json(const struct json *object, struct features *ret);
DEFINE_LIST_CLEAR(features)

/* Of a link of the host. It is 0 if the driver does not know, as without a carrier. */
int link_speed_read(int ifindex, uint32_t *ret_mbps);

/* As the driver words them. Either may be empty. */
struct link_versions {
	char driver[32];
	char firmware[32];
};

int link_versions_read(int ifindex, struct link_versions *ret);
