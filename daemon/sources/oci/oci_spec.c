/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/oci/oci_spec.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "model/oci.h"

#include "vfplug.h"

/* The first object in the list that has that text under the key. */
static const struct json *find_entry(const struct json *list, const char *key, const char *text)
{
	for (size_t i = 0; i < json_length(list); i++) {
		const char *value = json_get_text(json_at(list, i), key);

		if (value && text_equal(value, text))
			return json_at(list, i);
	}
	return NULL;
}

struct oci_wishes oci_spec_wishes(const struct json *spec)
{
	const struct json *platform = json_get(spec, "linux");
	const struct json *namespaces = json_get(platform, "namespaces");
	const struct json *network = find_entry(namespaces, "type", "network");

	return (struct oci_wishes){
		.own_network = network != NULL,
		.netns_path = json_get_nonempty(network, "path"),
		.cpus = json_get_nonempty(json_get(json_get(platform, "resources"), "cpu"), "cpus"),
		.user_namespace = find_entry(namespaces, "type", "user") != NULL,
	};
}

/* The copy that is being edited. A member of the wrong type is noted, and reads as NULL, to which
 * nothing is added. */
struct editor {
	struct json *spec;
	const char *misfit;
};

static struct json *open_member(struct editor *editor, struct json *parent, const char *key,
				bool is_array)
{
	struct json *member = (struct json *)json_get(parent, key);

	if (!member)
		return is_array ? json_add_array(parent, key) : json_add_object(parent, key);
	if (is_array ? json_is_array(member) : json_is_object(member))
		return member;
	editor->misfit = key;
	return NULL;
}

static struct json *open_object(struct editor *editor, struct json *parent, const char *key)
{
	return open_member(editor, parent, key, false);
}

static struct json *open_array(struct editor *editor, struct json *parent, const char *key)
{
	return open_member(editor, parent, key, true);
}

/* A spec may have one limit of each type, and one node at each path. */
static struct json *open_entry(struct json *list, const char *key, const char *text)
{
	struct json *entry = (struct json *)find_entry(list, key, text);

	if (entry)
		return entry;
	entry = json_add_object(list, NULL);
	json_add_text(entry, key, text);
	return entry;
}

static int add_variable(struct editor *editor, const struct label *variable)
{
	CLEANUP(buffer_clear) struct buffer entry = { 0 };
	struct json *list = open_array(editor, open_object(editor, editor->spec, "process"), "env");

	for (size_t i = 0; i < json_length(list); i++)
		if (oci_sets_variable(json_text(json_at(list, i)), variable->key))
			return 0;
	buffer_printf(&entry, "%s=%s", variable->key, variable->value);
	if (entry.failed)
		return -ENOMEM;
	json_add_text(list, NULL, buffer_text(&entry));
	return 0;
}

static void add_mount(struct editor *editor, const char *directory)
{
	struct json *list = open_array(editor, editor->spec, "mounts"), *mount, *options;

	for (size_t i = 0; i < json_length(list); i++)
		if (oci_takes_mount_point(json_get_text(json_at(list, i), "destination")))
			return;
	mount = json_add_object(list, NULL);
	json_add_text(mount, "destination", OCI_MOUNT_POINT);
	json_add_text(mount, "type", "bind");
	json_add_text(mount, "source", directory);
	options = json_add_array(mount, "options");
	json_add_text(options, NULL, "rbind");
	json_add_text(options, NULL, "ro");
}

static void set_numbers(struct json *entry, const struct device_node *node)
{
	json_add_text(entry, "type", "c");
	json_add_u64(entry, "major", node->major);
	json_add_u64(entry, "minor", node->minor);
}

static void add_node(struct editor *editor, const struct device_node *node)
{
	struct json *platform = open_object(editor, editor->spec, "linux");
	struct json *device =
		open_entry(open_array(editor, platform, "devices"), "path", node->path);
	struct json *resources = open_object(editor, platform, "resources");
	/* Of the rules that fit, the last one counts. */
	struct json *rule = json_add_object(open_array(editor, resources, "devices"), NULL);

	set_numbers(device, node);
	json_add_u64(device, "fileMode", OCI_NODE_MODE);
	json_add_bool(rule, "allow", true);
	set_numbers(rule, node);
	json_add_text(rule, "access", "rw");
}

static void set_memlock(struct editor *editor, uint64_t bytes)
{
	struct json *process = open_object(editor, editor->spec, "process");
	struct json *limit =
		open_entry(open_array(editor, process, "rlimits"), "type", OCI_MEMLOCK);

	json_add_u64(limit, "hard", bytes);
	json_add_u64(limit, "soft", bytes);
}

static int edit(struct editor *editor, const struct container_edits *edits, const char *receipt)
{
	for (size_t i = 0; i < edits->environment.count; i++)
		if (add_variable(editor, &edits->environment.items[i]) < 0)
			return -ENOMEM;
	if (edits->directory)
		add_mount(editor, edits->directory);
	for (size_t i = 0; i < edits->node_count; i++)
		add_node(editor, &edits->nodes[i]);
	if (edits->memlock_bytes)
		set_memlock(editor, edits->memlock_bytes);
	if (receipt)
		json_add_text(open_object(editor, editor->spec, "annotations"),
			      VFPLUG_RECEIPT_ANNOTATION, receipt);
	return json_is_complete(editor->spec) ? 0 : -ENOMEM;
}

static int edit_copy(const struct json *spec, const struct container_edits *edits,
		     const char *receipt, struct json **ret, struct error *error)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(json_free) struct json *copy = NULL;
	struct editor editor = { 0 };
	int r;

	if (!json_is_object(spec))
		return error_set(error, -EINVAL, "the container's spec is not a JSON object");
	if (json_format(spec, false, &text) < 0)
		return error_no_memory(error);
	r = json_parse(buffer_text(&text), text.length, &copy, error);
	if (r < 0)
		return r;
	editor.spec = copy;
	if (edit(&editor, edits, receipt) < 0)
		return error_no_memory(error);
	if (editor.misfit)
		return error_set(error, -EINVAL,
				 "\"%s\" in the container's spec has the wrong type",
				 editor.misfit);
	*ret = TAKE_PTR(copy);
	return 0;
}

int oci_spec_edit(const struct json *spec, const struct container_edits *edits, struct json **ret,
		  struct error *error)
{
	return edit_copy(spec, edits, edits->receipt[0] ? edits->receipt : NULL, ret, error);
}

int oci_spec_set_receipt(const struct json *spec, const char *receipt, struct json **ret,
			 struct error *error)
{
	return edit_copy(spec, &(struct container_edits){ 0 }, receipt, ret, error);
}
