/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"

struct attachment;
struct json;
struct link;

/* What the loop knows of bonds. The kernel fails over by itself when a leg loses carrier. But a VF
 * may keep its carrier when its PF has none, and then only the daemon can tell. */

/* A reading of the attachment's link, or NULL if that is not in the workload. */
void bond_note_link(struct attachment *attachment, const struct link *link);
/* Whether it is a sound leg that stands by for one that is cut off. */
bool bond_needs_leg(const struct attachment *attachment);
/* Asks for a check of such a leg, which makes it the active one. */
void bond_advance(struct attachment *attachment);
/* The MAC that the bond has now, given one of its legs. May be none. */
struct hwaddr bond_mac(const struct attachment *leg);
/* Adds "bond" to a leg's status. */
void bond_leg_to_json(const struct attachment *attachment, struct json *object);
