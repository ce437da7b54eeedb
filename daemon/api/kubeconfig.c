/* SPDX-License-Identifier: Apache-2.0 */
#include "api/kubeconfig.h"

#include "base/text.h"
#include "config/document.h"
#include "config/node.h"
#include "config/scalar.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static const struct {
	const char *inline_key;
	const char *file_key;
} part_keys[CREDENTIAL_COUNT] = {
	[CREDENTIAL_AUTHORITY] = { "certificate-authority-data", "certificate-authority" },
	[CREDENTIAL_CERTIFICATE] = { "client-certificate-data", "client-certificate" },
	[CREDENTIAL_KEY] = { "client-key-data", "client-key" },
	[CREDENTIAL_TOKEN] = { "token", "tokenFile" },
};

/* Passing over one of these would connect in another way, or as another user, than was asked. */
static const char *const refused_keys[] = {
	"insecure-skip-tls-verify",
	"proxy-url",
	"tls-server-name",
	"exec",
	"auth-provider",
	"username",
	"password",
	"as",
	"as-uid",
	"as-groups",
	"as-user-extra",
};

bool kubeconfig_accepts_server(const char *url)
{
	const char *rest = text_after(url, "https://");

	return rest && rest[0] && rest[0] != '/' && !rest[strspn(rest, ALPHANUMERIC "-._~:[]/%")];
}

static bool decode_base64(const char *text, struct buffer *bytes)
{
	static const char digits[] = ALPHANUMERIC "+/";
	uint32_t bits = 0, count = 0;

	for (; *text && *text != '='; text++) {
		const char *digit = strchr(digits, *text);

		if (strchr(" \r\n", *text))
			continue;
		if (!digit)
			return false;
		bits = (bits << 6 | (uint32_t)(digit - digits)) & 0xffff;
		count += 6;
		if (count >= 8) {
			count -= 8;
			buffer_add(bytes, &(uint8_t){ (uint8_t)(bits >> count) }, 1);
		}
	}
	return bytes->length > 0 && !text[strspn(text, "= \r\n")];
}

static bool is_set(const struct node *node)
{
	bool flag = true;

	if (node->kind != NODE_SCALAR)
		return node->item_count + node->pair_count > 0;
	scalar_to_bool(node_text(node), &flag);
	return node_text(node)[0] && flag;
}

static int check_keys(const struct node *map, struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(refused_keys); i++) {
		const struct node_pair *pair = node_find(map, refused_keys[i]);

		if (pair && is_set(pair->value))
			return place_refuse(
				pair->key->place, error,
				"%s is not supported; expected a server that is reached directly and verified, and a token, a tokenFile or a client certificate",
				refused_keys[i]);
	}
	return 0;
}

/* The `kind` of the entry of `list` that `referrer` names under `key`. NULL: the error says why. */
static const struct node *find_entry(const struct node *root, const struct node *referrer,
				     const char *key, const char *list, const char *kind,
				     struct error *error)
{
	const struct node *entries = node_get(root, list), *name = node_get(referrer, key);

	if (!name || !node_text(name)[0]) {
		place_write(referrer->place, error, "%s is missing", key);
		return NULL;
	}
	for (size_t i = 0; i < node_length(entries); i++) {
		const struct node *entry = node_at(entries, i), *found = node_get(entry, kind);

		if (found && text_equal(node_text(node_get(entry, "name")), name->text))
			return check_keys(found, error) < 0 ? NULL : found;
	}
	place_write(name->place, error, "%s names no entry of %s", key, list);
	return NULL;
}

/* As in kubectl: a token's file goes before the token, and other data before their files. */
static int read_part(const char *path, const struct node *map, enum credential part,
		     struct api_credentials *credentials, struct error *error)
{
	const struct node *data = node_get(map, part_keys[part].inline_key);
	const char *file = node_text(node_get(map, part_keys[part].file_key));
	const char *slash = strrchr(path, '/');
	struct buffer *bytes = &credentials->parts[part];
	char *whole;

	if (file[0] && (part == CREDENTIAL_TOKEN || !node_text(data)[0])) {
		if (asprintf(&whole, "%.*s%s",
			     slash && file[0] != '/' ? (int)(slash + 1 - path) : 0, path, file) < 0)
			return error_no_memory(error);
		credentials->files[part] = whole;
	} else if (part == CREDENTIAL_TOKEN) {
		buffer_add_text(bytes, node_text(data));
	} else if (node_text(data)[0] && !decode_base64(data->text, bytes)) {
		return place_refuse(data->place, error, "%s is not base64",
				    part_keys[part].inline_key);
	}
	return bytes->failed ? error_no_memory(error) : 0;
}

static bool has(const struct api_credentials *credentials, enum credential part)
{
	return credentials->files[part] || credentials->parts[part].length > 0;
}

static int read_context(const char *path, const struct node *cluster, const struct node *user,
			struct api_credentials *credentials, struct error *error)
{
	const struct node *server = node_get(cluster, "server");
	char *url = credentials->server;
	int r = 0;

	if (!TEXT_COPY(credentials->server, node_text(server)) || !kubeconfig_accepts_server(url))
		return place_refuse((server ?: cluster)->place, error,
				    "server must be https://HOST[:PORT][/PATH]");
	for (size_t length = strlen(url); url[length - 1] == '/'; length--)
		url[length - 1] = '\0';
	for (enum credential part = 0; r == 0 && part < CREDENTIAL_COUNT; part++)
		r = read_part(path, part == CREDENTIAL_AUTHORITY ? cluster : user, part,
			      credentials, error);
	if (r < 0)
		return r;
	if (has(credentials, CREDENTIAL_CERTIFICATE) != has(credentials, CREDENTIAL_KEY))
		return place_refuse(user->place, error,
				    "client-certificate and client-key need each other");
	if (!has(credentials, CREDENTIAL_KEY) && !has(credentials, CREDENTIAL_TOKEN))
		return place_refuse(user->place, error,
				    "the user has no token, tokenFile or client-certificate");
	return 0;
}

int kubeconfig_parse(const char *path, const char *bytes, size_t length,
		     struct api_credentials *credentials, struct error *error)
{
	CLEANUP(document_clear) struct document document = { 0 };
	const struct node *root, *context, *cluster, *user;
	struct error cause;
	const int r = document_parse(&document, path, bytes, length, &cause);

	/* The parser's own words may quote the file. */
	if (r < 0) {
		const char *place = text_after(cause.message, path) ?: "";

		return error_set(error, r, "%s%.*s not valid YAML", path,
				 (int)strspn(place, ":0123456789"), place);
	}
	root = document.root;
	if (!root || root->kind != NODE_MAP)
		return error_set(error, -EINVAL, "%s is not a kubeconfig", path);
	context = find_entry(root, root, "current-context", "contexts", "context", error);
	cluster =
		context ? find_entry(root, context, "cluster", "clusters", "cluster", error) : NULL;
	user = cluster ? find_entry(root, context, "user", "users", "user", error) : NULL;
	return user ? read_context(path, cluster, user, credentials, error) : -EINVAL;
}
