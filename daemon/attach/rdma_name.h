/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct paths;
struct rdma_device;

/* Renames an RDMA device on the host. If another leased device has come by that name, it is moved
 * out of the way, and to its own name. -EEXIST: some other device has it. Hold RDMA_LOCK. */
int rdma_name_take(const struct paths *paths, const struct rdma_device *device, const char *name,
		   struct error *error);
