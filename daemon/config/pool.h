/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct pool;
struct value;

#define POOL_NAME_MAX 63U

/* Appends a pool to the struct config. */
int config_add_pool(const struct value *value, void *target);
void config_clear_pool(struct pool *pool);
