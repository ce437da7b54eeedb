/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct value;

/* These append to a struct addressing. */
int config_add_address(const struct value *value, void *target);
int config_add_route(const struct value *value, void *target);
/* Appends to a struct settings. */
int config_add_kept_range(const struct value *value, void *target);
