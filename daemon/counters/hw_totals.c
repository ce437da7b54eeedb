/* SPDX-License-Identifier: Apache-2.0 */
#include "counters/hw_totals.h"

#include <errno.h>
#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "store/json_file.h"

#define DIRECTORY "readings"

static const char *const part_keys[LEDGER_PART_COUNT] = {
	[LEDGER_VF] = "vf",
	[LEDGER_RDMA_TRAFFIC] = "rdma_traffic",
	[LEDGER_RDMA_EVENTS] = "rdma_events",
};

struct path {
	char text[PATH_MAX];
};

static struct path path_of(const char *runtime_dir, const char *name, const char *suffix)
{
	struct path path;

	TEXT_FORMAT(path.text, "%s/" DIRECTORY "/%s%s", runtime_dir, name, suffix);
	return path;
}

struct json *ledger_to_json(const struct ledger *ledger)
{
	struct json *json = json_new_object();

	json_add_u64(json, "version", LEDGER_VERSION);
	for (enum ledger_part part = 0; part < LEDGER_PART_COUNT; part++)
		tally_to_json(&ledger->parts[part], json_add_object(json, part_keys[part]));
	return json;
}

int ledger_from_json(const struct json *json, struct ledger *ledger)
{
	int r = 0;

	for (enum ledger_part part = 0; r == 0 && part < LEDGER_PART_COUNT; part++)
		r = tally_from_json(json_get(json, part_keys[part]), &ledger->parts[part]);
	if (r < 0)
		ledger_clear(ledger);
	return r;
}

int ledger_load(const char *runtime_dir, const char *token, struct ledger *ledger,
		struct error *error)
{
	const struct path path = path_of(runtime_dir, token, JSON_FILE_SUFFIX);
	CLEANUP(json_free) struct json *json = NULL;
	int r = json_file_read(path.text, LEDGER_VERSION, &json, error);

	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return error_prefix(error, r, "%s", path.text);
	r = ledger_from_json(json, ledger);
	return r < 0 ? error_errno(error, r, "cannot use %s", path.text) : 0;
}

int ledger_save(const char *runtime_dir, const char *token, const struct ledger *ledger,
		struct error *error)
{
	CLEANUP(json_free) struct json *json = ledger_to_json(ledger);

	return json_file_write(path_of(runtime_dir, token, JSON_FILE_SUFFIX).text, json, false,
			       error);
}

void ledger_remove(const char *runtime_dir, const char *token)
{
	file_remove(path_of(runtime_dir, token, JSON_FILE_SUFFIX).text);
}

static bool is_file_of(const char *name, const struct strv *tokens)
{
	for (size_t i = 0; i < tokens->count; i++) {
		const char *rest = text_after(name, tokens->items[i]);

		if (rest && text_equal(rest, JSON_FILE_SUFFIX))
			return true;
	}
	return false;
}

void ledgers_retain(const char *runtime_dir, const struct strv *tokens)
{
	CLEANUP(strv_clear) struct strv names = { 0 };

	if (directory_list(path_of(runtime_dir, "", "").text, &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++)
		if (!is_file_of(names.items[i], tokens))
			file_remove(path_of(runtime_dir, names.items[i], "").text);
}

void ledger_clear(struct ledger *ledger)
{
	for (enum ledger_part part = 0; part < LEDGER_PART_COUNT; part++)
		tally_clear(&ledger->parts[part]);
}
