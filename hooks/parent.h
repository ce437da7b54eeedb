/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* crun runs its hooks with /dev/null for stderr, and podman its precreate hooks. Under one of them,
 * this writes the line to that program's own stderr. */
void parent_tell(const char *line);
