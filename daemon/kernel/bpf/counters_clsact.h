/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "kernel/bpf/counters_tcx.h"

struct error;

/* The counters as tc filters. Each side has one fixed priority and handle, so a filter replaces
 * the one before it. An ifindex is one of the calling thread's namespace. */

/* The id of the program in our place if it uses the map, and else 0. */
uint32_t clsact_program(int ifindex, enum tc_side side, uint32_t map_id);
/* Adds the qdisc if need be. Ingress must come first. */
int clsact_attach(int ifindex, enum tc_side side, int program_fd, struct error *error);
int clsact_detach(int ifindex, enum tc_side side);
