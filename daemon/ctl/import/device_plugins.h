/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct import;
struct source_value;

/* The SR-IOV device plugin's resourceList. `prefix` is that of its command line. */
void import_resource_list(struct import *import, const struct source_value *list,
			  const char *prefix);
/* The RDMA shared device plugin's configList. */
void import_config_list(struct import *import, const struct source_value *list);
