/* SPDX-License-Identifier: Apache-2.0 */
#include "config/config.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/text.h"
#include "config/document.h"
#include "config/input.h"
#include "config/sections.h"
#include "config/written.h"

struct config_disk {
	struct buffer description; /* of the files, just before they were last read */
	bool changed;
};

struct loader {
	struct draft draft;
	/* The files that went into the draft, which points at their nodes. */
	struct document *documents;
	size_t document_count;
	const char *host; /* NULL: every node */
	bool has_pools; /* some file has that key, whichever node it is for */
	struct error *error;
};

static void draft_clear(struct draft *draft)
{
	config_free(&draft->config);
	free(draft->pools);
	free(draft->policies);
	free(draft->interfaces);
	for (size_t i = 0; i < draft->rail_count; i++)
		free(draft->rails[i]);
	free(draft->rails);
	free(draft->pfs);
}

static void loader_clear(struct loader *loader)
{
	draft_clear(&loader->draft);
	for (size_t i = 0; i < loader->document_count; i++)
		document_clear(&loader->documents[i]);
	free(loader->documents);
}

static int begin_draft(struct draft *draft, struct error *error)
{
	draft->error = error;
	draft->config = calloc(1, sizeof(*draft->config));
	if (!draft->config || config_set_defaults(draft->config) < 0)
		return error_no_memory(error);
	return 0;
}

static bool host_matches(const struct strv *globs, const char *host)
{
	char short_name[NAME_MAX + 1];

	TEXT_FORMAT(short_name, "%.*s", (int)strcspn(host, "."), host);
	for (size_t i = 0; i < globs->count; i++)
		if (fnmatch(globs->items[i], host, FNM_CASEFOLD) == 0 ||
		    fnmatch(globs->items[i], short_name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

/* A mistake in another node's file shows wherever the folder is checked. */
static int check_foreign(const struct node *root, struct error *error)
{
	CLEANUP(draft_clear) struct draft draft = { 0 };
	int r = begin_draft(&draft, error);

	if (r == 0)
		r = config_read_top(&draft, root);
	return r < 0 ? r : draft_check_conflicts(&draft);
}

/* One node's file must not undo the kubelet source of the others. */
static int read_for_all_nodes(struct draft *draft, const struct node *root, struct error *error)
{
	struct config *config = draft->config;
	const struct node_pair *kubelet = node_find(node_get(root, "sources"), "kubelet");
	CLEANUP(pointer_free) char *dir = NULL;
	CLEANUP(pointer_free) char *prefix = NULL;
	int r = check_foreign(root, error);

	if (r < 0)
		return r;
	if (kubelet && config->kubelet_dir) {
		dir = TAKE_PTR(config->kubelet_dir);
		prefix = TAKE_PTR(config->resource_prefix);
	}
	r = config_read_top(draft, root);
	if (r < 0 || !dir)
		return r;
	if (config->kubelet_dir && !text_equal(prefix, config->resource_prefix))
		return place_refuse(
			kubelet->key->place, error,
			"resourcePrefix is %s here and %s in an earlier file; a cluster needs one, so set it on the pools that differ",
			QUOTED(config->resource_prefix), QUOTED(prefix));
	if (text_replace(&config->kubelet_dir, dir) < 0 ||
	    text_replace(&config->resource_prefix, prefix) < 0)
		return error_no_memory(error);
	return 0;
}

static int load_bytes(struct loader *loader, const char *file, const char *bytes, size_t length)
{
	CLEANUP(document_clear) struct document document = { 0 };
	CLEANUP(strv_clear) struct strv globs = { 0 };
	const struct node_pair *nodes;
	struct document *kept;
	int r = document_parse(&document, file, bytes, length, loader->error);

	if (r < 0)
		return r;
	loader->has_pools |= node_find(document.root, "pools") != NULL;
	nodes = node_find(document.root, "nodes");
	if (nodes && loader->document_count == 0)
		return place_refuse(
			nodes->key->place, loader->error,
			"nodes is not allowed in the main file; use it in a file in conf.d, and check the main file to have that read");
	if (nodes) {
		r = config_read_nodes(nodes->value, &globs, loader->error);
		if (r < 0)
			return r;
		if (loader->host && !host_matches(&globs, loader->host))
			return check_foreign(document.root, loader->error);
	}

	kept = ARRAY_ADD(loader->documents, loader->document_count);
	if (!kept)
		return error_no_memory(loader->error);
	*kept = TAKE_STRUCT(document);
	if (!loader->host)
		return read_for_all_nodes(&loader->draft, kept->root, loader->error);
	return config_read_top(&loader->draft, kept->root);
}

static int load_file(struct loader *loader, const char *path)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };
	const int r = input_read(path, &bytes, loader->error);

	return r < 0 ? r : load_bytes(loader, path, buffer_text(&bytes), bytes.length);
}

static int load_files(struct loader *loader, const char *main_path)
{
	CLEANUP(strv_clear) struct strv paths = { 0 };
	int r = begin_draft(&loader->draft, loader->error);

	if (r == 0)
		r = load_file(loader, main_path);
	if (r == 0)
		r = input_list_conf_d(main_path, &paths, loader->error);
	for (size_t i = 0; r == 0 && i < paths.count; i++)
		if (text_ends_with(paths.items[i], ".yaml") ||
		    text_ends_with(paths.items[i], ".yml"))
			r = load_file(loader, paths.items[i]);
	return r;
}

static int finish(struct loader *loader, const char *main_path, struct config **ret)
{
	static int (*const steps[])(const struct draft *draft) = {
		draft_inherit_prefix,	draft_check_conflicts,	draft_check_resources,
		draft_check_references, draft_warn_of_overlaps, draft_warn_of_labels,
	};
	const struct node *root = loader->documents[0].root;
	const struct node start = { .place = { main_path, 1, 1 } };
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(steps); i++)
		r = steps[i](&loader->draft);
	/* An empty main file is usual beside a conf.d, and so is a node that no file there is for.
	 */
	if (r == 0 && !loader->has_pools && !(root && root->pair_count > 0))
		r = draft_warn(
			&loader->draft, &start,
			"the file is empty and no file in conf.d has pools, so nothing is offered");
	if (r < 0)
		return r;
	r = written_keep(&loader->draft, loader->documents, loader->document_count);
	for (size_t i = 0; r == 0 && i < loader->document_count; i++)
		r = strv_add(&loader->draft.config->files, loader->documents[i].file);
	if (r < 0)
		return error_no_memory(loader->error);
	*ret = TAKE_PTR(loader->draft.config);
	return 0;
}

int config_load(const char *path, const char *node, struct config **ret, struct error *error)
{
	struct utsname system;
	CLEANUP(buffer_clear) struct buffer description = { 0 };
	CLEANUP(loader_clear) struct loader loader = { .error = error };
	struct config *config;
	int r;

	if (!node && uname(&system) < 0)
		return error_errno(error, -errno, "cannot read the host name");
	loader.host = node ? node : system.nodename;
	input_describe(path, &description);
	r = load_files(&loader, path);
	if (r < 0)
		return r;
	config = loader.draft.config;
	config->disk = calloc(1, sizeof(*config->disk));
	if (!config->disk || text_replace(&config->node_name, node) < 0)
		return error_no_memory(error);
	config->disk->description = TAKE_STRUCT(description);
	return finish(&loader, path, ret);
}

int config_load_again(const struct config *config, struct config **ret, struct error *error)
{
	return config_load(config->files.items[0], config->node_name, ret, error);
}

bool config_files_changed(const struct config *config)
{
	CLEANUP(buffer_clear) struct buffer now = { 0 };
	CLEANUP(config_free) struct config *other = NULL;
	struct config_disk *disk = config->disk;
	struct error error;
	int r;

	if (!disk)
		return false;
	input_describe(config->files.items[0], &now);
	if (now.failed || text_equal(buffer_text(&now), buffer_text(&disk->description)))
		return disk->changed;
	r = config_load_again(config, &other, &error);
	/* These say nothing about the files. */
	if (r == -ENOMEM || r == -EMFILE || r == -ENFILE)
		return disk->changed;
	disk->changed = !other || other->hash != config->hash;
	buffer_clear(&disk->description);
	disk->description = TAKE_STRUCT(now);
	return disk->changed;
}

int config_load_all_nodes(const char *path, struct config **ret, struct error *error)
{
	CLEANUP(loader_clear) struct loader loader = { .error = error };
	int r = load_files(&loader, path);

	if (r == 0)
		r = draft_inherit_prefix(&loader.draft);
	if (r == 0)
		*ret = TAKE_PTR(loader.draft.config);
	return r;
}

int config_load_text(const char *name, const char *bytes, size_t length, struct config **ret,
		     struct error *error)
{
	CLEANUP(loader_clear) struct loader loader = { .host = "", .error = error };
	int r = begin_draft(&loader.draft, error);

	if (r == 0)
		r = load_bytes(&loader, name, bytes, length);
	return r < 0 ? r : finish(&loader, name, ret);
}

void config_free(struct config **config)
{
	struct config *old = TAKE_PTR(*config);

	if (!old)
		return;
	for (size_t i = 0; i < old->pool_count; i++)
		config_clear_pool(&old->pools[i]);
	for (size_t i = 0; i < old->policy_count; i++)
		config_clear_policy(&old->policies[i]);
	config_clear_metrics(old);
	free(old->node_name);
	free(old->kubelet_dir);
	free(old->resource_prefix);
	free(old->api_credentials);
	free(old->api_namespace);
	free(old->nri_socket);
	free(old->netns_dir);
	strv_clear(&old->netns_names);
	strv_clear(&old->cni_path);
	free(old->pools);
	free(old->policies);
	strv_clear(&old->warnings);
	free(old->written);
	strv_clear(&old->files);
	if (old->disk)
		buffer_clear(&old->disk->description);
	free(old->disk);
	free(old);
}
