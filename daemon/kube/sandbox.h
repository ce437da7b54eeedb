/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* systemd opens the unit's sandbox only for a kubelet's directory that is there at the start. */

/* At the daemon's start. */
void sandbox_note_kubelet_directory(void);
/* After EROFS there: ends the daemon, once, if a restart would help. */
void sandbox_restart_for_kubelet_directory(void);
