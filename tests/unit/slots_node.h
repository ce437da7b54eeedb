/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* A config, devices and books, for the tests of the slots. */
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/config.h"
#include "sources/deviceplugin/pod_resources.h"
#include "unit.h"

static inline struct config *slots_config(const char *yaml)
{
	struct config *config = NULL;
	struct error error;

	if (config_load_text("test", yaml, strlen(yaml), &config, &error) < 0)
		fail_msg("%s", error.message);
	return config;
}

/* Gives the pod `count` units of "vfplug.io/NAME", from that id upwards. */
static inline struct holder *slots_hold(struct books *books, const char *title, const char *name,
					const char *first_id, uint32_t count)
{
	struct holder *holder = books_find(books, title);
	char resource[64];
	struct unit unit;

	if (!holder)
		holder = books_add(books, title);
	assert_non_null(holder);
	assert_true(unit_parse(first_id, &unit));
	TEXT_FORMAT(resource, "vfplug.io/%s", name);
	for (; count > 0; count--, unit.index++)
		assert_int_equal(holder_add_unit(holder, resource, unit), 0);
	holder_finish(holder);
	return holder;
}
