/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct json;
struct strv;

/* Every stored file is one JSON object with a "version", replaced by rename. */

#define JSON_FILE_SUFFIX ".json"
#define JSON_FILE_DAMAGED_SUFFIX ".damaged"

/* Makes the directory if need be. The error names the file. */
int json_file_write(const char *path, const struct json *json, bool durable, struct error *error);

/* -EBADMSG: it is damaged. -EPROTONOSUPPORT: a later release wrote it. */
int json_file_read(const char *path, uint32_t newest_version, struct json **ret,
		   struct error *error);

/* Appends the NAME of each DIRECTORY/FOLDER/NAME.json, sorted. A missing folder has none. `sweep`
 * removes what a kill during a write has left, so nothing may be writing there. */
int json_file_list(const char *directory, const char *folder, bool sweep, struct strv *names);

/* Keeps a damaged file for the operator to look at, as PATH.damaged. */
int json_file_set_aside(const char *path);
