/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct strv;

/* An open network namespace. The inode is unique only while the descriptor is held; the cookie is
 * unique until the next boot. */
struct netns {
	int fd;
	uint64_t inode;
	uint64_t cookie;
};

#define NETNS_NONE ((struct netns){ .fd = -1 })

/* Runs the function inside the namespace, and returns its result. A worker goes there and back; for
 * the loop, a thread is made. A descriptor of -1 means the host. */
int netns_run(int netns_fd, int (*function)(void *userdata), void *userdata);

/* The calls below take no lock that a driver can hold, so the loop may make them. */

/* -EMEDIUMTYPE: the path is not a network namespace. The result does not keep the path's mount
 * busy. */
int netns_open(const char *path, struct netns *ret);
/* The inode behind a path, without opening it. -EMEDIUMTYPE as above. */
int netns_inode(const char *path, uint64_t *ret);
int netns_cookie(int netns_fd, uint64_t *ret);
int netns_link_names(const struct netns *netns, struct strv *names);
void netns_close(struct netns *netns);

/* Calls the function for each namespace that a process or a mount shows, until it returns other
 * than 0, and returns that. For workers. */
int netns_each_visible(int (*function)(int netns_fd, void *userdata), void *userdata);
/* Opens the visible namespace that has this cookie. -ESRCH: there is none. For workers. */
int netns_find(uint64_t cookie, struct netns *ret);
