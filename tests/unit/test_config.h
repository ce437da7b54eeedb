/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

/* What the tests of the configuration share. */
#include "unit.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "config/config.h"

#define CONFIG CLEANUP(config_free) struct config *

#define POOL(keys) "pools: [{name: p, " keys "}]\n"
#define SELECTORS(keys) POOL("selectors: {" keys "}")
#define POLICY(match, interfaces)                                   \
	"pools: [{name: p, selectors: {pfNames: a}},\n"             \
	"  {name: h, mode: hostDevice, selectors: {ifNames: b}}]\n" \
	"policies: [{name: q, match: {" match "},\n"                \
	"interfaces: [" interfaces "]}]\n"
#define MATCH(keys) POLICY("namespaces: ml, " keys, "{pool: p}")
#define INTERFACE(keys) POLICY("namespaces: ml", "{pool: p, " keys "}")

struct refusal {
	const char *text;
	const char *message; /* a part of it */
};

static inline struct config *load_bytes(const char *bytes, size_t length)
{
	struct config *config = NULL;
	struct error error = { "" };

	if (config_load_text("f", bytes, length, &config, &error) < 0) {
		fail_msg("refused: %s\n%.2000s", error.message, bytes);
		abort();
	}
	return config;
}

static inline struct config *load(const char *text)
{
	return load_bytes(text, strlen(text));
}

static inline void assert_bytes_refused(const char *bytes, size_t length, const char *message)
{
	struct config *config = NULL;
	struct error error = { "" };

	if (config_load_text("f", bytes, length, &config, &error) == 0)
		fail_msg("loaded, instead of \"%s\":\n%.2000s", message, bytes);
	assert_null(config);
	assert_contains(error.message, message);
	assert_memory_equal(error.message, "f:", 2);
	assert_contains(error.message, "; ");
}

static inline void assert_refused(const char *text, const char *message)
{
	assert_bytes_refused(text, strlen(text), message);
}

#define assert_all_refused(cases)                      \
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) \
	assert_refused((cases)[i].text, (cases)[i].message)

/* The items, joined by spaces. */
static inline void assert_strv(const struct strv *strv, const char *expected)
{
	char joined[1024] = "";

	for (size_t i = 0; i < strv->count; i++)
		snprintf(joined + strlen(joined), sizeof(joined) - strlen(joined), "%s%s",
			 i ? " " : "", strv->items[i]);
	assert_string_equal(joined, expected);
}

static inline const struct interface *first_interface(const struct config *config)
{
	return &config->policies[0].interfaces[0];
}
