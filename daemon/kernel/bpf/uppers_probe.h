/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

/* Netlink shows a VLAN or macvlan only in the namespace that it is in, so finding those above a
 * link means a search of every namespace. The kernel's own list of them, read by a BPF program,
 * says when that is needless. One probe serves the whole process. */

/* Blocks, to parse the kernel's BTF, unless an earlier run has left the program pinned. */
int uppers_probe_load(const char *bpf_dir);
/* Only when no thread can be asking. */
void uppers_probe_close(void);
void uppers_probe_unpin(const char *bpf_dir);

/* A master counts too, and an IPoIB partition does not. True also if the probe cannot tell. A
 * descriptor of -1 means the host. */
bool uppers_may_exist(int netns_fd, int ifindex);
