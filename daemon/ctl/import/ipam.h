/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "ctl/import/source.h"

#define NV_IPAM_GROUP "nv-ipam.nvidia.com/"

struct import;

/* An IPPool or a CIDRPool of nv-ipam. */
struct import_range {
	const char *kind;
	const char *name;
	struct source_value spec;
	bool used;
};

void import_range_add(struct import *import, const char *kind, const char *name,
		      const struct source_value *spec);
/* Gives the interface its `ipam`. The ranges of whereabouts and nv-ipam go to the built-in IPAM,
 * where that does the same. Any other plugin stays. */
void import_ipam(struct import *import, const struct source_value *ipam, const char *cni_name,
		 struct json *interface);
/* Drops the ranges that no network has used. */
void import_ranges_finish(struct import *import);
