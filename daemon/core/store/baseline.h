/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

#include "kernel/link.h"
#include "kernel/vf.h"

struct json;

/* A device as it was before it was lent, and as it must read back before it is free again. */
struct baseline {
	char name[LINK_NAME_SIZE];
	struct strv altnames;
	char kind[LINK_KIND_SIZE];
	char parent[LINK_PARENT_SIZE];
	struct hwaddr mac;
	bool up;
	struct vf_state vf;
	struct attributes *attributes;
	struct programs *programs;
	struct host_addressing *addressing;
};

void baseline_to_json(const struct baseline *baseline, struct json *object);
int baseline_from_json(const struct json *object, struct baseline **ret);
void baseline_free(struct baseline **baseline);
