/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct hardware;
struct paths;

/* The kernel gives an RDMA device that it makes anew the lowest free name and nodes. One at a time,
 * each can have its own back. These block. */

/* The name of that lock, for pf_lock(). */
#define RDMA_LOCK "rdma"

/* Takes the lock, unless binding this function makes no RDMA device. Then `ret` is left alone. */
int rebind_lock(const struct paths *paths, const char *address, int *ret, struct error *error);

/* Binds the function to its driver again. Its RDMA device gets `rdma_name`, if that is free. NULL:
 * the name that it has now. Empty: whichever the kernel gives it. */
int rebind_driver(const struct paths *paths, const struct hardware *hardware, const char *rdma_name,
		  struct error *error);
