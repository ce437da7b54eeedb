/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct import;
struct import_pool;
struct source_value;

/* Which nodes a pool is for. The first three set it for the pools from `first` on. */

/* From a nodeSelector and a nodeAffinity, where the spec has them. */
void import_nodes_read(struct import *import, size_t first, const struct source_value *spec);
void import_nodes_name(struct import *import, size_t first, const char *node);
void import_nodes_copy(struct import *import, size_t first, const struct import_pool *from);
bool import_nodes_equal(const struct import_pool *a, const struct import_pool *b);
/* Whether no node can match both. */
bool import_nodes_apart(const struct import_pool *a, const struct import_pool *b);
