/* SPDX-License-Identifier: Apache-2.0 */
#include "api/credentials.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define FILE_MAX (1U << 20)

static int read_file(const char *path, struct buffer *buffer, struct error *error)
{
	struct stat status;
	int r;

	/* A pipe would hold up the loop. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", path);
	buffer_clear(buffer);
	r = file_read(path, FILE_MAX, buffer);
	if (r < 0)
		return error_errno(error, r, "cannot read %s", path);
	return buffer->length ? 0 : error_set(error, -ENODATA, "%s is empty", path);
}

/* It goes into a header. */
static bool trim_token(struct buffer *token)
{
	while (token->length > 0 && isspace((unsigned char)token->data[token->length - 1]))
		token->data[--token->length] = '\0';
	for (size_t i = 0; i < token->length; i++)
		if (!isgraph((unsigned char)token->data[i]))
			return false;
	return true;
}

static int read_parts(struct api_credentials *credentials, const char *origin, struct error *error)
{
	for (size_t i = 0; i < CREDENTIAL_COUNT; i++) {
		const char *path = credentials->files[i];
		const int r = path ? read_file(path, &credentials->parts[i], error) : 0;

		if (r < 0)
			return r;
		/* libcurl would blame the server, or name a file in /proc. */
		if (i != CREDENTIAL_TOKEN && credentials->parts[i].length > 0 &&
		    !strstr(credentials->parts[i].data, "-----BEGIN "))
			return error_set(error, -EINVAL, "%s%s is not PEM", path ?: origin,
					 path ? "" : ": what it has for a certificate or a key");
	}
	if (!trim_token(&credentials->parts[CREDENTIAL_TOKEN]))
		return error_set(error, -EINVAL, "%s: what it has for a token is not one word",
				 credentials->files[CREDENTIAL_TOKEN] ?: origin);
	return 0;
}

static int name_file(char **target, const char *directory, const char *name)
{
	char *path;

	if (asprintf(&path, "%s/%s", directory, name) < 0)
		return -ENOMEM;
	*target = path;
	return 0;
}

int api_credentials_from_pod(struct api_credentials *credentials, const char *directory,
			     struct error *error)
{
	const char *host = getenv("KUBERNETES_SERVICE_HOST") ?: "";
	const char *port = getenv("KUBERNETES_SERVICE_PORT") ?: "";
	const bool ipv6 = strchr(host, ':');
	int r;

	if (!host[0] || !port[0])
		return error_set(
			error, -ENOENT,
			"KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set; outside a pod, sources.api needs a kubeconfig");
	if (!TEXT_FORMAT(credentials->server, "https://%s%s%s:%s", ipv6 ? "[" : "", host,
			 ipv6 ? "]" : "", port) ||
	    !kubeconfig_accepts_server(credentials->server))
		return error_set(
			error, -EINVAL,
			"KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not a host and a port");
	if (name_file(&credentials->files[CREDENTIAL_AUTHORITY], directory, "ca.crt") < 0 ||
	    name_file(&credentials->files[CREDENTIAL_TOKEN], directory, "token") < 0)
		return error_no_memory(error);
	r = read_parts(credentials, directory, error);
	if (r < 0)
		return error_prefix(error, r, "the pod has no service account");
	r = file_read_value(credentials->namespace, sizeof(credentials->namespace), "%s/namespace",
			    directory);
	return r < 0 ? error_errno(error, r, "cannot read %s/namespace", directory) : 0;
}

int api_credentials_from_kubeconfig(struct api_credentials *credentials, const char *path,
				    struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	int r = read_file(path, &text, error);

	if (r == 0)
		r = kubeconfig_parse(path, text.data, text.length, credentials, error);
	return r < 0 ? r : read_parts(credentials, path, error);
}

void api_credentials_clear(struct api_credentials *credentials)
{
	for (size_t i = 0; i < CREDENTIAL_COUNT; i++) {
		buffer_clear(&credentials->parts[i]);
		free(credentials->files[i]);
	}
	*credentials = (struct api_credentials){ 0 };
}

bool api_credentials_share_connections(const struct api_credentials *a,
				       const struct api_credentials *b)
{
	for (size_t i = 0; i < CREDENTIAL_TOKEN; i++)
		if (!text_equal(buffer_text(&a->parts[i]), buffer_text(&b->parts[i])))
			return false;
	return text_equal(a->server, b->server);
}
