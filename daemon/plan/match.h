/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct policy;
struct strv;
struct subject;

/* Whether the policy admits the subject's namespace and all its label requirements hold. */
bool match_policy(const struct policy *policy, const struct subject *subject, struct strv *trace);
