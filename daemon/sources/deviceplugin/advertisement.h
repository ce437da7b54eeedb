/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/deviceplugin/pod_resources.h"

struct balance;

/* What the kubelet is told that the node has. Pure: values in, values out. */

/* Well within the 4 MiB that the kubelet takes in one message. */
#define OFFER_UNITS_MAX 16384U

struct offered {
	struct unit unit; /* first, for unit_compare() */
	bool healthy;
	bool held;
};

struct offer {
	struct resource_name resource;
	struct offered *units; /* sorted */
	size_t count;
	bool cut; /* there would be more than OFFER_UNITS_MAX */
};

struct offers {
	struct offer *items;
	size_t count;
};

/* One for each resource of the config, whether or not it has units. Makes the balance's promises.
 */
int offers_make(struct balance *balance, struct offers *ret);
void offers_clear(struct offers *offers);

/* NULL if there is none. */
const struct offer *offers_find(const struct offers *offers, const char *resource);
/* Whether there is something behind each of the units. The kubelet may have picked them from an
 * earlier offer, so any healthy unit that is free can stand in for one. */
bool offer_covers(const struct offer *offer, const struct unit *units, size_t count);
