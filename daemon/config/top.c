/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include <limits.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/text.h"

#define DEFAULT_LISTEN "127.0.0.1:9809"
#define DEFAULT_NRI_SOCKET "/var/run/nri/nri.sock"
#define DEFAULT_NETNS_DIR "/run/netns"
#define DEFAULT_RESOURCE_PREFIX "vfplug.io"
#define DEFAULT_ATTACH_TIMEOUT_USEC (60 * USEC_PER_SEC)

#define SOCKET_PATH_MAX (sizeof((struct sockaddr_un){ 0 }.sun_path) - 1)
/* Leaves room for a file's name. */
#define DIRECTORY_MAX (PATH_MAX - NAME_MAX - 2)

#define AT(member) .offset = offsetof(struct config, member)

int config_set_defaults(struct config *config)
{
	static const char *const cni_path[] = { "/opt/cni/bin", "/usr/lib/cni",
						"/usr/libexec/cni" };
	int r = text_replace(&config->nri_socket, DEFAULT_NRI_SOCKET);

	if (r == 0)
		r = text_replace(&config->resource_prefix, DEFAULT_RESOURCE_PREFIX);
	config->attach_timeout_usec = DEFAULT_ATTACH_TIMEOUT_USEC;
	config->metrics_rdma_tracing = true;
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(cni_path); i++)
		r = strv_add(&config->cni_path, cni_path[i]);
	return r < 0 ? r : strv_add(&config->metrics_listen, DEFAULT_LISTEN);
}

/* A source is a map of its fields, or a boolean. `path` is NULL while it is off. */
static int read_source(const struct value *value, const char *default_path, const char *example,
		       char **path)
{
	const struct node empty = { .kind = NODE_MAP, .place = value->node->place };
	struct value map = *value;
	bool enabled = true;
	int r;

	if (scalar_to_bool(value_text(value), &enabled))
		map.node = &empty;
	else if (value->node->kind != NODE_MAP && !node_is_null(value->node))
		return value_expected(value, "true, false or a map, such as {%s: %s}",
				      value->field->fields[0].key, example);
	r = scalar_store(value, enabled ? default_path : NULL, path);
	return r < 0 || !enabled ? r : schema_read_section(&map, value->draft->config);
}

static int read_nri(const struct value *value, void *target)
{
	return read_source(value, DEFAULT_NRI_SOCKET, DEFAULT_NRI_SOCKET, target);
}

static int read_named_netns(const struct value *value, void *target)
{
	struct config *config = target;

	strv_clear(&config->netns_names);
	return read_source(value, DEFAULT_NETNS_DIR, DEFAULT_NETNS_DIR, &config->netns_dir);
}

static int read_kubelet(const struct value *value, void *target)
{
	struct config *config = target;
	const int r = scalar_store(value, DEFAULT_RESOURCE_PREFIX, &config->resource_prefix);

	return r < 0 ? r
		     : read_source(value, DEFAULT_KUBELET_DIR, DEFAULT_KUBELET_DIR,
				   &config->kubelet_dir);
}

static int read_dra(const struct value *value, void *target)
{
	struct config *config = target;
	const bool was_on = config->dra_dir;
	int r = config_reset_dra(value, config);

	if (r == 0)
		r = read_source(value, DEFAULT_KUBELET_DIR, DEFAULT_KUBELET_DIR, &config->dra_dir);
	/* One node's file must not undo that of the others. */
	if (r == 0 && was_on && !config->dra_dir && value->draft->for_all_nodes)
		r = scalar_store(value, DEFAULT_KUBELET_DIR, &config->dra_dir);
	return r;
}

static int read_api(const struct value *value, void *target)
{
	struct config *config = target;

	pointer_free(&config->api_namespace);
	return read_source(value, API_SERVICE_ACCOUNT_DIR, "/etc/vfplug/kubeconfig",
			   &config->api_credentials);
}

static int read_api_namespace(const struct value *value, void *target)
{
	const char *text = value_text(value);

	if (!scalar_is_domain(text) || strchr(text, '.') || strlen(text) > 63)
		return value_expected(value, "up to 63 small letters, digits and '-'");
	return scalar_store(value, text, target);
}

static const struct field api_fields[] = {
	{ "kubeconfig", scalar_read_path, AT(api_credentials), .max = DIRECTORY_MAX },
	{ "namespace", read_api_namespace, AT(api_namespace) },
	{ 0 },
};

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

static const struct field kubelet_fields[] = {
	{ "dir", scalar_read_path, AT(kubelet_dir), .max = DIRECTORY_MAX },
	{ "resourcePrefix", config_read_resource_prefix, AT(resource_prefix) },
	{ 0 },
};

static const struct field sources_fields[] = {
	{ "nri", read_nri, AT(nri_socket), .fields = nri_fields },
	{ "namedNetns", read_named_netns, .fields = named_netns_fields },
	{ "cni", scalar_read_bool, AT(cni) },
	{ "kubelet", read_kubelet, .fields = kubelet_fields },
	{ "dra", read_dra, .fields = config_dra_fields },
	{ "api", read_api, .fields = api_fields },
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
	{ "metrics", schema_read_section, .fields = config_metrics_fields },
	{ "sources", schema_read_section, .fields = sources_fields },
	{ "attachTimeout", scalar_read_duration, AT(attach_timeout_usec) },
	{ "cniPath", read_cni_path, AT(cni_path), .max = DIRECTORY_MAX },
	{ "pools", config_add_pool, .each = true },
	{ "policies", config_add_policy, .each = true },
	{ "nodes", .read = skip_nodes },
	{ "nodeSelector", .read = skip_nodes },
	{ 0 },
};

int config_read_top(struct draft *draft, const struct node *root)
{
	static const struct field file = { .key = "the file" };
	const struct value value = { root, &file, draft, draft->error };

	return root ? schema_read(&value, fields, draft->config) : 0;
}

static struct value value_of(struct draft *draft, const struct node *root, const char *key)
{
	const struct field *field = fields;

	while (!text_equal(field->key, key))
		field++;
	return (struct value){ node_get(root, key), field, draft, draft->error };
}

int config_select_file(struct draft *draft, const struct node *root)
{
	const struct value value = value_of(draft, root, "nodeSelector");
	const struct node_pair *api = node_find(node_get(root, "sources"), "api");

	draft->file_has_node_selector = value.node;
	draft->file_selection = SELECTED;
	if (!value.node)
		return 0;
	if (api)
		return place_refuse(
			api->key->place, draft->error,
			"sources.api cannot be in a file with a nodeSelector, since the node's labels come through it; move it to the main file");
	return config_read_node_selector(&value, &draft->file_selection);
}

int config_read_unselected(struct draft *draft, const struct node *root)
{
	const struct value pools = value_of(draft, root, "pools");
	const struct value policies = value_of(draft, root, "policies");
	const int r = schema_read_each(&pools, config_add_pool, draft->config);

	if (r < 0 || draft->file_selection != UNDECIDED)
		return r;
	return schema_read_each(&policies, config_add_policy, draft->config);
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
