/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"

struct error;
struct ethtool;
struct json;
struct labels;
struct nlmsghdr;

#define FEATURE_NAME_SIZE 33

/* The ethtool features of a link. They go by name, since their numbers differ between kernels.
 * Start from zeroes. */
struct features {
	struct feature {
		char name[FEATURE_NAME_SIZE];
		bool wanted;
		bool active; /* follows from `wanted`, the other features and the MTU */
		bool fixed; /* it is then not stored */
	} * items;
	size_t count;
};

DEFINE_LIST_CLEAR(features)

/* -ENODEV: no such link. */
int features_read(const struct ethtool *ethtool, struct features *ret, struct error *error);
/* Writes the wanted states that differ, in one request. Passes over features that the link does
 * not have, or cannot change any more. */
int features_restore(const struct ethtool *ethtool, const struct features *features,
		     struct error *error);
/* -EUCLEAN: a feature is neither wanted as it was nor active as it was. */
int features_compare(const struct features *before, const struct features *now,
		     struct error *error);
/* Takes the features of a struct tuning, and fails unless each then reads back as it asks. */
int features_tune(const struct ethtool *ethtool, const struct labels *wishes, struct error *error);

void features_to_json(const struct features *features, struct json *object);
int features_from_json(const struct json *object, struct features *ret);

/* From an ETHTOOL_MSG_FEATURES_GET_REPLY, without system calls. -EBADMSG. */
int features_parse(const struct nlmsghdr *message, struct features *ret);
