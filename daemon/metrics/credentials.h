/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct error;
struct metrics_tls;

/* What the files of metrics.tls hold. Each is NULL if it is not configured. */
struct credentials {
	char *certificate;
	char *key;
	char *token;
};

/* Fills zeroed credentials; clear them after a failure too. The error names the key and the file.
 */
int credentials_load(const struct metrics_tls *files, struct credentials *credentials,
		     struct error *error);
bool credentials_equal(const struct credentials *a, const struct credentials *b);
void credentials_clear(struct credentials *credentials);
