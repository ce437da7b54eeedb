/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct value;

/* Fills the sysctls of a struct settings, whose name has been read. */
int config_read_sysctls(const struct value *value, void *target);
