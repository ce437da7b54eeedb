/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct slots;
struct loop;

/* Keeps the slots' list of pods up with the kubelet's pod-resources API. */
struct lister;

/* The directory is borrowed. */
int lister_new(struct loop *loop, struct slots *slots, const char *directory, struct lister **ret);
void lister_free(struct lister **lister);

/* Has a new call begin soon. After the first, it goes on by itself. */
void lister_ask(struct lister *lister);
/* Whether the last call succeeded. */
bool lister_is_answered(const struct lister *lister);
