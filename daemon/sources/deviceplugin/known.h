/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "sources/deviceplugin/advertisement.h"

struct pool;

/* A kubelet that starts admits its pods again, and fails those for good whose units are not healthy
 * just then. So what it last knew is offered for a while, whatever is behind it. Pure. */

/* Makes each healthy unit of `known` healthy in the offer of its resource, if there is one. A unit
 * that no pod held is struck from `known` once it is healthy by itself. */
int offers_add_known(struct offers *offers, struct offers *known);
/* Strikes from `known` the units of that pool that no pod held. */
void known_keep_held(struct offers *known, const struct pool *pool);
/* Whether a pod in the books holds one of those resources. */
bool books_hold_known(const struct books *books, const struct offers *known);
