/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/credentials.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "config/config.h"

#define FILE_SIZE_MAX ((size_t)1024 * 1024)
/* It has to fit into a request's headers. */
#define TOKEN_LENGTH_MAX 4096

/* Without a BOM, and without the white space around it. */
static int read_trimmed(const char *key, const char *path, char **ret, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer contents = { 0 };
	struct stat status;
	const char *text;
	size_t length;
	int r;

	if (!path)
		return 0;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "metrics.tls.%s: %s is not a file", key, path);
	r = file_read(path, FILE_SIZE_MAX, &contents);
	if (r < 0)
		return error_errno(error, r, "metrics.tls.%s: cannot read %s", key, path);
	text = buffer_text(&contents);
	if (strlen(text) != contents.length)
		return error_set(error, -EINVAL, "metrics.tls.%s: %s is not ASCII or UTF-8 text",
				 key, path);
	text += text_after(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
	while (isspace((unsigned char)*text))
		text++;
	length = strlen(text);
	while (length > 0 && isspace((unsigned char)text[length - 1]))
		length--;
	if (length == 0)
		return error_set(error, -EINVAL, "metrics.tls.%s: %s is empty", key, path);
	*ret = strndup(text, length);
	return *ret ? 0 : error_no_memory(error);
}

int credentials_load(const struct metrics_tls *files, struct credentials *credentials,
		     struct error *error)
{
	int r = read_trimmed("certFile", files->cert_file, &credentials->certificate, error);

	if (r == 0)
		r = read_trimmed("keyFile", files->key_file, &credentials->key, error);
	if (r == 0)
		r = read_trimmed("bearerTokenFile", files->bearer_token_file, &credentials->token,
				 error);
	if (r == 0 && credentials->token &&
	    (strpbrk(credentials->token, "\r\n") || strlen(credentials->token) > TOKEN_LENGTH_MAX))
		return error_set(
			error, -EINVAL,
			"metrics.tls.bearerTokenFile: %s must be one line of at most %d bytes",
			files->bearer_token_file, TOKEN_LENGTH_MAX);
	return r;
}

static bool is_same(const char *a, const char *b)
{
	return a && b ? text_equal(a, b) : a == b;
}

bool credentials_equal(const struct credentials *a, const struct credentials *b)
{
	return is_same(a->certificate, b->certificate) && is_same(a->key, b->key) &&
	       is_same(a->token, b->token);
}

void credentials_clear(struct credentials *credentials)
{
	pointer_free(&credentials->certificate);
	pointer_free(&credentials->key);
	pointer_free(&credentials->token);
}
