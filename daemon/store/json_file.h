/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct json;

/* Every stored file is one JSON object with a "version", replaced by rename. */

#define JSON_FILE_SUFFIX ".json"
#define JSON_FILE_DAMAGED_SUFFIX ".damaged"

/* Makes the directory if need be. The error names the file. */
int json_file_write(const char *path, const struct json *json, bool durable, struct error *error);

/* -EBADMSG: it is damaged. -EPROTONOSUPPORT: a later release wrote it. */
int json_file_read(const char *path, uint32_t newest_version, struct json **ret,
		   struct error *error);

/* Keeps a damaged file for the operator to look at, as PATH.damaged. */
int json_file_set_aside(const char *path);
