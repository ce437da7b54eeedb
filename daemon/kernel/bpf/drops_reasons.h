/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KERNEL_BTF_DIR "/sys/kernel/btf"

/* The running kernel's names for its drop reasons, whose numbers differ between kernels. Start from
 * zeroes. */
struct reasons {
	struct reason *items; /* by code */
	size_t count;
	unsigned modules; /* what reasons_modules() gave when they were read */
};

/* Returned by value. */
struct reason_name {
	char text[64];
};

/* For workers. -ENOENT: the kernel has no BTF. -EOPNOTSUPP: it has no drop reasons. */
int reasons_read(const char *btf_dir, struct reasons *ret);
void reasons_clear(struct reasons *reasons);
/* Which of the modules that have reasons of their own are loaded, as bits. Does not block. */
unsigned reasons_modules(const char *btf_dir);

/* UINT32_MAX: no reason has that name. */
uint32_t reasons_code(const struct reasons *reasons, const char *name);
/* "NO_SOCKET" for SKB_DROP_REASON_NO_SOCKET, a subsystem's name in full, or else "UNKNOWN_" and the
 * number. */
struct reason_name reasons_name(const struct reasons *reasons, uint32_t code);
