/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/buffer.h"

struct error;

enum credential {
	CREDENTIAL_AUTHORITY, /* without one, the system's */
	CREDENTIAL_CERTIFICATE,
	CREDENTIAL_KEY,
	CREDENTIAL_TOKEN,
	CREDENTIAL_COUNT,
};

/* Start from zeroes, and clear it after a failure too. */
struct api_credentials {
	char server[512]; /* "https://...", without a slash at the end */
	char namespace[64]; /* of a service account */
	struct buffer parts[CREDENTIAL_COUNT];
	char *files[CREDENTIAL_COUNT]; /* where a part is to be read from, or NULL */
};

/* Takes the current context, and reads no file. Relative paths are taken from `path`'s folder. */
int kubeconfig_parse(const char *path, const char *bytes, size_t length,
		     struct api_credentials *credentials, struct error *error);
bool kubeconfig_accepts_server(const char *url);
