/* SPDX-License-Identifier: Apache-2.0 */
#include "store/address_record.h"

#include <limits.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "store/json_file.h"

#define PATH_FORMAT "%s/addresses/%s" JSON_FILE_SUFFIX

int address_record_from_json(const struct json *json, struct address_record *record)
{
	if (JSON_GET_CHARS(json, "token", record->token) < 0 || strchr(record->token, '/') ||
	    JSON_GET_CHARS(json, "boot_id", record->boot_id) < 0 ||
	    JSON_GET_CHARS(json, "device", record->device) < 0 ||
	    JSON_GET_CHARS(json, "space", record->space) < 0 ||
	    json_get_u64(json, "netns_cookie", &record->netns_cookie) < 0)
		return -EINVAL;
	return addressing_from_json(json, &record->assigned);
}

void address_record_clear(struct address_record *record)
{
	addressing_clear(&record->assigned);
}

int address_record_save(const char *state_dir, const struct lease *lease, struct error *error)
{
	CLEANUP(json_free) struct json *json = json_new_object();
	struct addressing addresses = lease->assigned;
	char path[PATH_MAX];

	json_add_u64(json, "version", ADDRESS_RECORD_VERSION);
	json_add_text(json, "token", lease->token);
	json_add_text(json, "boot_id", lease->boot_id);
	json_add_text(json, "device", lease->hardware.id);
	json_add_u64(json, "netns_cookie", lease->owner.netns_cookie);
	json_add_text(json, "space", lease->settings.address_space);
	addresses.route_count = 0;
	addressing_to_json(&addresses, json);
	TEXT_FORMAT(path, PATH_FORMAT, state_dir, lease->token);
	return json_file_write(path, json, false, error);
}

void address_record_remove(const char *state_dir, const char *token)
{
	char path[PATH_MAX];

	TEXT_FORMAT(path, PATH_FORMAT, state_dir, token);
	file_remove(path);
}

int address_record_load(const char *state_dir, const char *boot_id,
			int (*callback)(struct address_record *record, void *userdata),
			void *userdata)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	char path[PATH_MAX];
	int r = json_file_list(state_dir, "addresses", true, &names);

	for (size_t i = 0; r == 0 && i < names.count; i++) {
		CLEANUP(address_record_clear) struct address_record record = { 0 };
		CLEANUP(json_free) struct json *json = NULL;

		TEXT_FORMAT(path, PATH_FORMAT, state_dir, names.items[i]);
		r = json_file_read(path, ADDRESS_RECORD_VERSION, &json, NULL)
			    ?: address_record_from_json(json, &record);
		if (r == 0 && text_equal(record.boot_id, boot_id)) {
			r = callback(&record, userdata);
		} else if (r != -ENOMEM) {
			file_remove(path);
			r = 0;
		}
	}
	return r;
}
