/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/deviceplugin/usage.h"

/* What the kubelet is told that the node has. Pure: values in, values out. */

/* Well within the 4 MiB that the kubelet takes in one message. */
#define ADVERTISED_UNITS_MAX 16384U

/* A sorted list for each resource of the config, whether or not it has units. Sets aside what is
 * pending. Clear the lists after a failure too. */
int advertisement_make(struct usage *usage, struct unit_lists *lists);
/* Whether there is something behind each of the units. The kubelet may have picked them from an
 * earlier list, so any healthy unit that is free can stand in for one. */
bool advertisement_covers(const struct unit_list *list, const struct unit *units, size_t count);
