/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "kernel/link.h"
#include "kernel/link_usage.h"
#include "kernel/pci_function.h"
#include "kernel/uppers.h"

struct survey;

/* What a survey reads. The parts are read one after another, so they need not agree. */
struct survey_facts {
	struct pci_functions functions;
	struct links links;
	struct link_usage usage;
	struct uppers uppers;
};

/* Makes the devices out of the facts, all of them `settled`. It makes no system call. */
int survey_join(const struct survey_facts *facts, struct survey *ret);
void survey_facts_clear(struct survey_facts *facts);
