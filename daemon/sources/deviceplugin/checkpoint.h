/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>

struct error;
struct offers;

/* The device manager's own record of what was healthy, and of what its pods hold. The format is no
 * API, so whatever is not understood is left out. */

/* Adds the units that have ids like ours, unsorted and perhaps repeated. Clear `known` after a
 * failure too. */
int checkpoint_parse(const char *text, size_t length, struct offers *known, struct error *error);
/* The same for the file below the kubelet's directory, if there is one. */
int checkpoint_read(const char *directory, struct offers *known, struct error *error);
