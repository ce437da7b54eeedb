/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/label_selector.h"

struct config;
struct error;
struct policy;
struct subject;

/* Whether workloads of that namespace can match, given the right labels. */
bool match_admits(const struct policy *policy, const char *namespace);
/* Whether the policy admits the subject's namespace and all its label requirements hold. `doubt`
 * may be NULL, and gets the reason for UNDECIDED. */
enum selection match_select(const struct policy *policy, const struct subject *subject,
			    struct strv *trace, struct error *doubt);
/* Fails unless the config has a policy of that name which a CNI call may ask for. */
int match_callable(const struct config *config, const char *name, struct error *error);
/* Adds a line if the subject's networks annotation has entries that no policy gives it. */
void match_trace_unserved(const struct config *config, const struct subject *subject,
			  struct strv *trace);
/* Whether match_select() gives anything but NOT_SELECTED. */
bool match_policy(const struct policy *policy, const struct subject *subject, struct strv *trace);
