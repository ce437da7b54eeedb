/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct config;
struct value;

/* The `metrics` section, into the struct config. */
int config_read_metrics(const struct value *value, void *target);
void config_clear_metrics(struct config *config);
