/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/state.h"

/* A link that leaves its workload raises no event on the host. One job asks for all the lent links
 * that have nothing else to be checked, and only those that are missing get a check of their own.
 */

/* Whether the roll call and the surveys notice all that can happen to it. */
bool roll_call_covers(const struct attachment *attachment);
void roll_call_start(struct core *core);
