/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/attachment.h"

struct drift_repair;

/* Keeps leased VFs' settings on their PFs as attach/drift.h expects them. One job reads each PF
 * once for all its VFs. A VF that looks wrong gets a check, which puts it back, and for which a
 * release waits. */

/* Has its PF read soon. Nothing happens for what is not an attached VF. */
void drift_request(struct attachment *attachment);
/* On each tick. Has every PF read if `all`, and else those that could not be. */
void drift_tick(struct core *core, bool all);
/* In each pass, before the attachments advance. */
void drift_advance(struct core *core);
/* After a check. `repair` is NULL unless that was asked to put settings back. */
void drift_note_job(struct attachment *attachment, const struct drift_repair *repair);
