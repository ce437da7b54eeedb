/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* Makes PARENT/NAME, and labels it and all in it so that any container may read it. What is made
 * there later inherits the label. Does nothing if the parent has no label, as without SELinux. */
int selinux_share_directory(const char *parent, const char *name);
