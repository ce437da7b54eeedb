/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct policy;
struct value;

/* Appends a policy to the struct config. */
int config_add_policy(const struct value *value, void *target);
void config_clear_policy(struct policy *policy);
