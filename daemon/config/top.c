/* SPDX-License-Identifier: Apache-2.0 */
#include "config/top.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"
#include "config/draft.h"
#include "config/policy.h"
#include "config/pool.h"
#include "config/scalar.h"

#define DEFAULT_LISTEN "127.0.0.1:9809"
#define DEFAULT_NRI_SOCKET "/var/run/nri/nri.sock"
#define DEFAULT_NETNS_DIR "/run/netns"
#define DEFAULT_ATTACH_TIMEOUT_USEC (60 * USEC_PER_SEC)

#define LISTEN_MAX 64U
#define SOCKET_PATH_MAX (sizeof((struct sockaddr_un){ 0 }.sun_path) - 1)
/* Leaves room for a file's name. */
#define DIRECTORY_MAX (PATH_MAX - NAME_MAX - 2)

#define AT(member) .offset = offsetof(struct config, member)

int config_set_defaults(struct config *config)
{
	static const char *const cni_path[] = { "/opt/cni/bin", "/usr/lib/cni",
						"/usr/libexec/cni" };
	int r = text_replace(&config->nri_socket, DEFAULT_NRI_SOCKET);

	config->attach_timeout_usec = DEFAULT_ATTACH_TIMEOUT_USEC;
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(cni_path); i++)
		r = strv_add(&config->cni_path, cni_path[i]);
	return r < 0 ? r : strv_add(&config->metrics_listen, DEFAULT_LISTEN);
}

static bool parse_host(const char *text, size_t length, struct ip *ret)
{
	const bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	struct net_text host;

	if (length == 0)
		return ip_parse("0.0.0.0", ret) == 0;
	if (!TEXT_FORMAT(host.text, "%.*s", (int)(bracketed ? length - 2 : length),
			 text + bracketed))
		return false;
	return ip_parse(strcasecmp(host.text, "localhost") == 0 ? "127.0.0.1" : host.text, ret) ==
		       0 &&
	       bracketed == (ret->family == AF_INET6);
}

static int add_listen(const struct value *value, void *target)
{
	const char *text = value_text(value), *colon = strrchr(text, ':');
	struct net_text normal;
	uint64_t port;
	struct ip ip;

	if (!colon || !parse_host(text, (size_t)(colon - text), &ip) ||
	    text_to_u64(colon + 1, 10, UINT16_MAX, &port) < 0 || port == 0)
		return value_expected(
			value,
			"an IP address and a port, such as 127.0.0.1:9809, \"[::1]:9809\" or \":9809\", or [] for none");
	TEXT_FORMAT(normal.text, ip.family == AF_INET6 ? "[%s]:%u" : "%s:%u", ip_text(&ip).text,
		    (unsigned int)port);
	return strv_contains(target, normal.text) ? 0 : scalar_append(value, normal.text, target);
}

static int read_listen(const struct value *value, void *target)
{
	if (node_length(value->node) > LISTEN_MAX)
		return value_refuse(value, "too many addresses to listen on; the limit is %u",
				    LISTEN_MAX);
	strv_clear(target);
	return schema_read_each(value, add_listen, target);
}

static const struct field metrics_fields[] = {
	{ "listen", read_listen, AT(metrics_listen) },
	{ .key = "podLabels" },
	{ .key = "sriovExporterNames" },
	{ .key = "tls" },
	{ 0 },
};

/* A source is a map of its fields, or a boolean. `path` is NULL while it is off. */
static int read_source(const struct value *value, const char *default_path, char **path)
{
	const struct node empty = { .kind = NODE_MAP, .place = value->node->place };
	struct value map = *value;
	bool enabled = true;
	int r;

	if (scalar_to_bool(value_text(value), &enabled))
		map.node = &empty;
	else if (value->node->kind != NODE_MAP && !node_is_null(value->node))
		return value_expected(value, "true, false or a map, such as {%s: %s}",
				      value->field->fields[0].key, default_path);
	r = scalar_store(value, enabled ? default_path : NULL, path);
	return r < 0 || !enabled ? r : schema_read_section(&map, value->draft->config);
}

static int read_nri(const struct value *value, void *target)
{
	return read_source(value, DEFAULT_NRI_SOCKET, target);
}

static int read_named_netns(const struct value *value, void *target)
{
	struct config *config = target;

	strv_clear(&config->netns_names);
	return read_source(value, DEFAULT_NETNS_DIR, &config->netns_dir);
}

static const struct field nri_fields[] = {
	{ "socket", scalar_read_path, AT(nri_socket), .max = SOCKET_PATH_MAX },
	{ 0 },
};

static const struct field named_netns_fields[] = {
	{ "dir", scalar_read_path, AT(netns_dir), .max = DIRECTORY_MAX },
	{ "names", scalar_add_word, AT(netns_names), .each = true,
	  .required = "globs such as [\"lab-*\"], since container runtimes use that folder too" },
	{ 0 },
};

static const struct field sources_fields[] = {
	{ "nri", read_nri, AT(nri_socket), .fields = nri_fields },
	{ "namedNetns", read_named_netns, .fields = named_netns_fields },
	{ .key = "kubelet" },
	{ 0 },
};

static int add_cni_directory(const struct value *value, void *target)
{
	CLEANUP(pointer_free) char *path = NULL;
	const int r = scalar_read_path(value, &path);

	if (r < 0)
		return r;
	/* Plugins get the list as CNI_PATH, joined by colons. */
	if (strpbrk(path, ":,"))
		return value_expected(value,
				      "a path without ':' or ',', or a list such as [/a, /b]");
	return scalar_append(value, path, target);
}

static int read_cni_path(const struct value *value, void *target)
{
	strv_clear(target);
	return schema_read_each(value, add_cni_directory, target);
}

/* The loader has used them before the file is read. */
static int skip_nodes(const struct value *value, void *target)
{
	(void)value, (void)target;
	return 0;
}

static const struct field fields[] = {
	{ "metrics", schema_read_section, .fields = metrics_fields },
	{ "sources", schema_read_section, .fields = sources_fields },
	{ "attachTimeout", scalar_read_duration, AT(attach_timeout_usec) },
	{ "cniPath", read_cni_path, AT(cni_path), .max = DIRECTORY_MAX },
	{ "pools", config_add_pool, .each = true },
	{ "policies", config_add_policy, .each = true },
	{ "nodes", .read = skip_nodes },
	{ 0 },
};

int config_read_top(struct draft *draft, const struct node *root, struct error *error)
{
	static const struct field file = { .key = "the file" };
	const struct value value = { root, &file, draft, error };

	return root ? schema_read(&value, fields, draft->config) : 0;
}

int config_read_nodes(const struct node *list, struct strv *globs, struct error *error)
{
	static const struct field nodes = { .key = "nodes" };
	const struct value value = { .node = list, .field = &nodes, .error = error };
	const int r = schema_read_each(&value, scalar_add_word, globs);

	if (r == 0 && globs->count == 0)
		return value_refuse(
			&value,
			"nodes is empty; expected host names or globs, or no such key for every host");
	return r;
}
