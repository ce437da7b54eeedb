/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)

/* CLOCK_MONOTONIC. */
uint64_t clock_now_usec(void);

/* For polling on a worker: pauses briefly and returns true, or returns false past the deadline. */
bool clock_pause_before(uint64_t deadline_usec);
