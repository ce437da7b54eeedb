/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct endpoint;
struct error;

/* A check, as in checks.h: connects a reliable queue pair between two RDMA ports, each opened in
 * its own namespace, and has each write into the other's memory. */
int queue_pairs_exchange(const struct endpoint *a, const struct endpoint *b, struct error *error);
