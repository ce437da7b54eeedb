/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A config and pods, for the tests of the slots. */
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/config.h"
#include "sources/deviceplugin/pod_resources.h"
#include "unit.h"

#define UNIT(in_zone, number) ((struct unit){ .zone = (in_zone), .index = (number) })

static inline struct config *slots_config(const char *yaml)
{
	struct config *config = NULL;
	struct error error;

	if (config_load_text("test", yaml, strlen(yaml), &config, &error) < 0)
		fail_msg("%s", error.message);
	return config;
}

/* Gives the pod `count` units of "vfplug.io/NAME", from that id upwards. */
static inline struct pod *slots_hold(struct pod_resources *pods, const char *title,
				     const char *name, const char *first_id, uint32_t count)
{
	struct pod *pod = pod_resources_find(pods, title);
	char resource[64];
	struct unit unit;

	if (!pod)
		pod = pod_resources_add(pods, title);
	assert_non_null(pod);
	assert_true(unit_parse(first_id, &unit));
	TEXT_FORMAT(resource, "vfplug.io/%s", name);
	for (; count > 0; count--, unit.index++)
		assert_int_equal(unit_lists_add(&pod->allocations, resource, unit), 0);
	unit_list_sort(unit_lists_find(&pod->allocations, resource));
	return pod;
}
