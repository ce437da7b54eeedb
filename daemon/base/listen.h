/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Non-blocking listening sockets. Each returns a descriptor or a negative errno. */

/* Replaces a socket file that is there. A group of (gid_t)-1 is left as it is. */
int listen_unix(const char *path, mode_t mode, gid_t group);
/* "HOST:PORT" with a numeric host, IPv6 in brackets. The host need not have the address yet. */
int listen_tcp(const char *address);

/* Whether nobody has a socket at the path. Its owner does not notice. False without the right to
 * look. */
bool listen_unix_is_dead(const char *path);
