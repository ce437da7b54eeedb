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

struct kept_file {
	char *path;
	struct buffer bytes;
};

struct config_disk {
	/* For config_relabel(), so only with a nodeSelector: what went into the config. */
	struct kept_file *files;
	size_t file_count;
	char *host;
};

struct loader {
	struct draft draft;
	/* The files that went into the draft, which points at their nodes. */
	struct document *documents;
	size_t document_count;
	struct document *unselected; /* those of which only a part did */
	size_t unselected_count;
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
	for (size_t i = 0; i < loader->unselected_count; i++)
		document_clear(&loader->unselected[i]);
	free(loader->unselected);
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
		r = config_select_file(&draft, root);
	draft.file_has_node_selector = false;
	draft.file_selection = SELECTED;
	if (r == 0)
		r = config_read_top(&draft, root);
	if (r == 0)
		r = draft_settle_node_selectors(&draft);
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

static int load_unselected(struct loader *loader, struct document *document)
{
	struct document *kept = ARRAY_ADD(loader->unselected, loader->unselected_count);

	if (!kept)
		return error_no_memory(loader->error);
	*kept = TAKE_STRUCT(*document);
	return check_foreign(kept->root, loader->error)
		       ?: config_read_unselected(&loader->draft, kept->root);
}

static int load_bytes(struct loader *loader, const char *file, const char *bytes, size_t length)
{
	CLEANUP(document_clear) struct document document = { 0 };
	CLEANUP(strv_clear) struct strv globs = { 0 };
	const struct node_pair *nodes, *limit;
	struct document *kept;
	int r = document_parse(&document, file, bytes, length, loader->error);

	if (r < 0)
		return r;
	loader->has_pools |= node_find(document.root, "pools") != NULL;
	nodes = node_find(document.root, "nodes");
	limit = nodes ?: node_find(document.root, "nodeSelector");
	if (limit && loader->document_count == 0)
		return place_refuse(
			limit->key->place, loader->error,
			"%s is not allowed in the main file; use it in a file in conf.d, and check the main file to have that read",
			nodes ? "nodes" : "nodeSelector");
	if (nodes) {
		r = config_read_nodes(nodes->value, &globs, loader->error);
		if (r < 0)
			return r;
		if (loader->host && !host_matches(&globs, loader->host))
			return check_foreign(document.root, loader->error);
	}
	r = config_select_file(&loader->draft, document.root);
	if (r < 0 || loader->draft.file_selection != SELECTED)
		return r ?: load_unselected(loader, &document);

	kept = ARRAY_ADD(loader->documents, loader->document_count);
	if (!kept)
		return error_no_memory(loader->error);
	*kept = TAKE_STRUCT(document);
	if (!loader->host)
		return read_for_all_nodes(&loader->draft, kept->root, loader->error);
	return config_read_top(&loader->draft, kept->root);
}

static int load_and_keep(struct loader *loader, const char *path, const struct buffer *bytes)
{
	struct config_disk *disk = loader->draft.config->disk;
	const size_t used = loader->document_count + loader->unselected_count;
	const int r = load_bytes(loader, path, buffer_text(bytes), bytes->length);
	struct kept_file *kept;

	if (r < 0 || !disk || used == loader->document_count + loader->unselected_count)
		return r;
	kept = ARRAY_ADD(disk->files, disk->file_count);
	if (!kept || text_replace(&kept->path, path) < 0)
		return error_no_memory(loader->error);
	buffer_add(&kept->bytes, buffer_text(bytes), bytes->length);
	return kept->bytes.failed ? error_no_memory(loader->error) : 0;
}

static void drop_kept_files(struct config_disk *disk)
{
	for (size_t i = 0; i < disk->file_count; i++) {
		free(disk->files[i].path);
		buffer_clear(&disk->files[i].bytes);
	}
	pointer_free(&disk->files);
	disk->file_count = 0;
}

static int load_file(struct loader *loader, const char *path)
{
	CLEANUP(buffer_clear) struct buffer bytes = { 0 };

	return input_read(path, &bytes, loader->error) ?: load_and_keep(loader, path, &bytes);
}

static int load_files(struct loader *loader, const char *main_path)
{
	CLEANUP(strv_clear) struct strv paths = { 0 };
	int r = load_file(loader, main_path);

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
		draft_settle_dra,      draft_inherit_prefix,   draft_check_conflicts,
		draft_check_resources, draft_check_references, draft_warn_of_overlaps,
		draft_warn_of_labels,  draft_check_api,
	};
	const struct node *root = loader->documents[0].root;
	const struct node start = { .place = { main_path, 1, 1 } };
	struct config *config = loader->draft.config;
	int r = draft_settle_node_selectors(&loader->draft);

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
	if (config->disk && config->selection_count == 0)
		drop_kept_files(config->disk);
	*ret = TAKE_PTR(loader->draft.config);
	return 0;
}

int config_note_labels(struct config *config, const struct labels *labels)
{
	labels_clear(&config->node_labels);
	config->node_labels_known = labels;
	return labels ? labels_copy(&config->node_labels, labels) : 0;
}

static int begin_for_node(struct loader *loader, const char *node, const struct labels *labels)
{
	const int r = begin_draft(&loader->draft, loader->error);
	struct config *config = loader->draft.config;

	if (r < 0)
		return r;
	loader->draft.node_labels = labels;
	config->disk = calloc(1, sizeof(*config->disk));
	if (!config->disk || text_replace(&config->disk->host, loader->host) < 0 ||
	    text_replace(&config->node_name, node) < 0 || config_note_labels(config, labels) < 0)
		return error_no_memory(loader->error);
	return 0;
}

int config_load_labelled(const char *path, const char *node, const struct labels *labels,
			 struct config **ret, struct error *error)
{
	struct utsname system;
	CLEANUP(loader_clear) struct loader loader = { .error = error };
	int r;

	if (!node && uname(&system) < 0)
		return error_errno(error, -errno, "cannot read the host name");
	loader.host = node ? node : system.nodename;
	r = begin_for_node(&loader, node, labels);
	if (r < 0)
		return r;
	input_describe(path, &loader.draft.config->compared.description);
	return load_files(&loader, path) ?: finish(&loader, path, ret);
}

int config_load(const char *path, const char *node, struct config **ret, struct error *error)
{
	return config_load_labelled(path, node, NULL, ret, error);
}

int config_load_again(const struct config *config, struct config **ret, struct error *error)
{
	return config_load_labelled(config->files.items[0], config->node_name,
				    config->node_labels_known ? &config->node_labels : NULL, ret,
				    error);
}

int config_relabel(const struct config *config, const struct labels *labels, struct config **ret,
		   struct error *error)
{
	const struct config_disk *disk = config->disk;
	CLEANUP(loader_clear) struct loader loader = { .host = disk->host, .error = error };
	CLEANUP(config_free) struct config *other = NULL;
	int r = begin_for_node(&loader, config->node_name, labels);

	for (size_t i = 0; r == 0 && i < disk->file_count; i++)
		r = load_and_keep(&loader, disk->files[i].path, &disk->files[i].bytes);
	if (r == 0 && disk->file_count > 0)
		r = finish(&loader, disk->files[0].path, &other);
	if (r < 0)
		return r;
	if (other && other->selection_count == config->selection_count &&
	    memcmp(other->selections, config->selections,
		   config->selection_count * sizeof(*config->selections)) == 0)
		config_free(&other);
	/* Until the files have been compared under the new labels. */
	if (other)
		other->compared.changed = config->compared.changed;
	*ret = TAKE_PTR(other);
	return 0;
}

int config_load_all_nodes(const char *path, struct config **ret, struct error *error)
{
	CLEANUP(loader_clear)
	struct loader loader = { .draft.for_all_nodes = true, .error = error };
	int r = begin_draft(&loader.draft, error) ?: load_files(&loader, path);

	if (r == 0)
		r = draft_settle_dra(&loader.draft) ?: draft_inherit_prefix(&loader.draft);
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
	for (size_t i = 0; i < old->undecided_pool_count; i++)
		config_clear_pool(&old->undecided_pools[i]);
	free(old->undecided_pools);
	free(old->selections);
	labels_clear(&old->node_labels);
	config_clear_metrics(old);
	free(old->node_name);
	free(old->kubelet_dir);
	free(old->dra_dir);
	free(old->dra_cdi_dir);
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
	if (old->disk) {
		drop_kept_files(old->disk);
		free(old->disk->host);
	}
	free(old->disk);
	buffer_clear(&old->compared.description);
	free(old);
}
