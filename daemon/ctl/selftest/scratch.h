/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <sys/types.h>

#include "base/net.h"

struct error;
struct netlink;

/* A network namespace that has no mount, and so ends with the selftest however that ends. Its links
 * make no address by themselves and heed no router.
 *
 * A child process is in it, where a restarted daemon finds it. The end of a namespace would destroy
 * a virtual link, so if no daemon takes the link back, the child moves it to the host. */
struct scratch {
	char name[32]; /* of the workload */
	char link_name[LINK_NAME_SIZE]; /* for a device's own link */
	int fd;
	struct netlink *netlink;
	pid_t child;
	int child_fd;
};

#define SCRATCH_NONE ((struct scratch){ .fd = -1, .child_fd = -1 })

/* Only while there is one thread. Close it after a failure too. */
int scratch_open(struct scratch *scratch, char letter, struct error *error);
/* Has the child finish, which scratch_close() waits for. */
void scratch_dismiss(const struct scratch *scratch);
void scratch_close(struct scratch *scratch);
