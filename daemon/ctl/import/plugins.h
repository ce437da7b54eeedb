/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct import;
struct source_value;

/* Pools from the settings of the SR-IOV device plugin and the RDMA shared device plugin. Each
 * returns whether the map has what it reads. */

/* A resourceList or a configList. */
bool import_plugin_config(struct import *import, const struct source_value *config);
/* The plugins' sections of a NicClusterPolicy, or of the values of NVIDIA's chart. */
bool import_nvidia_plugins(struct import *import, const struct source_value *spec);
/* One entry of either list. */
void import_plugin_entry(struct import *import, const struct source_value *entry);
