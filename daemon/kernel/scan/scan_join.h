/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/ip/link_usage.h"
#include "kernel/link/link.h"
#include "kernel/link/uppers.h"
#include "kernel/pci/pci_function.h"

struct scan;

/* What a scan reads. The parts are read one after another, so they need not agree. */
struct scan_input {
	struct pci_functions functions;
	struct links links;
	struct link_usage usage;
	struct uppers uppers;
};

/* Makes the devices out of the input, all of them `settled`. It makes no system call. */
int scan_join(const struct scan_input *input, struct scan *ret);
void scan_input_clear(struct scan_input *input);
