/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct selectors;
struct value;

/* Fills the struct selectors of the draft's last pool. */
int config_read_selectors(const struct value *value, void *target);
void config_clear_selectors(struct selectors *selectors);
