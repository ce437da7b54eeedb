/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

struct attachment;

/* One job reads leased links from the host: those that an event has named and, since events get
 * lost, now and then all. It notes their carrier and changes. Only those that are missing get a
 * check of their own. Events about PFs, addresses and routes are passed on from here too. */

int link_check_open(struct core *core);
void link_check_close(struct core *core);

/* Whether the link check and the scans notice all that can happen to it. */
bool link_check_covers(const struct attachment *attachment);
/* Has its link read soon. */
void link_check_request(struct attachment *attachment);
/* On each tick. Has every link and PF read if `all`, or if events have been lost. */
void link_check_tick(struct core *core, bool all);
