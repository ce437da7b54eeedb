/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* One job reads lent links from the host: those that an event has named and, since events get
 * lost, now and then all. It notes their carrier. Only those that are missing get a check of their
 * own. */

int roll_call_open(struct core *core);
void roll_call_close(struct core *core);

/* Whether the roll call and the surveys notice all that can happen to it. */
bool roll_call_covers(const struct attachment *attachment);
/* Has its link read soon. */
void roll_call_request(struct attachment *attachment);
/* On each tick. Has every link read if `all`, or if events have been lost. */
void roll_call_tick(struct core *core, bool all);
