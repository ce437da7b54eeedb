/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;

/* Writes one of a link's own sysctls inside the namespace; a descriptor of -1 means the host. The
 * key is "FAMILY/conf/KEY" or "FAMILY/neigh/KEY", and any other gives -EINVAL. */
int sysctl_write(int netns_fd, const char *link_name, const char *key, const char *value,
		 struct error *error);
