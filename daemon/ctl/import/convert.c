/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/import.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "config/node.h"
#include "ctl/import/network.h"
#include "ctl/import/objects.h"
#include "ctl/import/pool.h"
#include "ctl/import/settle.h"
#include "ctl/yaml_writer.h"
#include "ctl/render.h"

#define OUTPUT_NAME "output"

/* The configuration without its heading, and which input each part of it came from. */
struct body {
	struct buffer text;
	struct mark {
		size_t line;
		struct source_place origin;
	} * marks;
	size_t mark_count;
	size_t counted; /* bytes of the text */
	size_t lines;
};

static void body_clear(struct body *body)
{
	buffer_clear(&body->text);
	free(body->marks);
}

static void read_document(struct source_value *document, void *import)
{
	import_object(import, document);
}

int import_add(struct import *import, const char *file, const char *bytes, size_t length)
{
	source_read_file(&import->reader, file, bytes, length, read_document, import);
	return import->reader.result;
}

static void begin_entry(struct import *import, struct body *body, struct source_place origin)
{
	struct reader *reader = &import->reader;
	struct mark *mark = ARRAY_ADD(body->marks, body->mark_count);

	for (; body->counted < body->text.length; body->counted++)
		body->lines += body->text.data[body->counted] == '\n';
	if (reader_has_memory(reader, mark))
		*mark = (struct mark){ body->lines + 1, origin };
	yaml_add_comment(&body->text, "  ",
			 reader_format(reader, "From %s", reader_place(reader, origin)));
}

static void write_pools(struct import *import, struct body *body)
{
	struct json *pools = json_add_array(import->config, "pools");

	buffer_add_text(&body->text, "\npools:\n");
	for (size_t i = 0; i < import->pool_count; i++) {
		const struct import_pool *pool = &import->pools[i];
		CLEANUP(json_free) struct json *object = NULL;

		if (pool->merged)
			continue;
		object = json_new_object();
		import_pool_write(pool, object);
		begin_entry(import, body, pool->origin);
		yaml_add_entry(&body->text, object, pool->left_out);
		if (!pool->left_out)
			json_add(pools, NULL, TAKE_PTR(object));
	}
}

/* A request alone used to bring a device. Which namespaces may have one is not ours to guess. */
static void suggest_policy(struct import *import, struct body *body, const struct import_pool *pool)
{
	CLEANUP(json_free) struct json *policy = json_new_object();

	reader_note(
		&import->reader, pool->origin,
		"no network uses %s, and a request alone gives a pod nothing; put a namespace in the policy that is commented out",
		QUOTED(pool->name));
	import_policy_write(policy, pool->name, "NAMESPACE",
			    import_label(&import->reader, pool->name), pool->name);
	begin_entry(import, body, pool->origin);
	yaml_add_entry(&body->text, policy, true);
}

static void write_policies(struct import *import, struct body *body)
{
	struct json *policies = json_add_array(import->config, "policies");
	struct reader *reader = &import->reader;

	buffer_add_text(&body->text, "\npolicies:\n");
	for (size_t i = 0; i < import->network_count; i++) {
		struct import_network *network = &import->networks[i];
		const char *advice;

		if (!network->policy)
			continue;
		begin_entry(import, body, network->spec.origin);
		advice = reader_format(
			reader,
			"For %s, pods must be in the namespace %s and have the label %s=true",
			network->name, network->namespace, network->label);
		yaml_add_comment(&body->text, "  ", advice);
		yaml_add_entry(&body->text, network->policy, network->left_out);
		if (network->left_out)
			continue;
		reader_has_memory(reader, strv_add(&import->labels, advice) == 0);
		json_add(policies, NULL, TAKE_PTR(network->policy));
	}
	for (size_t i = 0; i < import->pool_count; i++) {
		const struct import_pool *pool = &import->pools[i];

		if (!pool->merged && !pool->left_out && !pool->has_policy)
			suggest_policy(import, body, pool);
	}
}

/* Turns the loader's "output:line:column: text" into the text, and the input of that line. */
static const char *trace(const struct body *body, const char *message, struct source_place *ret)
{
	const char *place = text_after(message, OUTPUT_NAME ":");
	const char *text = place ? strstr(place, ": ") : NULL;
	const size_t line = place ? strtoul(place, NULL, 10) : 0;

	*ret = (struct source_place){ OUTPUT_NAME, "", 1 };
	for (size_t i = 0; i < body->mark_count && (i == 0 || body->marks[i].line <= line); i++)
		*ret = body->marks[i].origin;
	return text ? text + 2 : message;
}

static void check(struct import *import, const struct body *body, const struct buffer *text)
{
	CLEANUP(config_free) struct config *config = NULL;
	struct reader *reader = &import->reader;
	struct source_place origin;
	struct error error;
	const char *message;

	if (!reader_has_memory(reader, !text->failed) || reader->result < 0)
		return;
	if (config_load_text(OUTPUT_NAME, buffer_text(text), text->length, &config, &error) < 0) {
		message = trace(body, error.message, &origin);
		reader_fail(reader, origin, "vfplug would refuse the result: %s", message);
		return;
	}
	for (size_t i = 0; text == &body->text && i < config->warnings.count; i++) {
		message = trace(body, config->warnings.items[i], &origin);
		reader_note(reader, origin, "%s", message);
	}
}

static void write_heading(struct import *import)
{
	const struct strv *notes = &import->reader.notes;

	buffer_add_text(&import->yaml,
			"# From 'vfplugctl import'. Read it through before you use it.\n");
	if (notes->count)
		buffer_add_text(&import->yaml, "#\n# Not carried over, or changed:\n");
	for (size_t i = 0; i < notes->count; i++)
		yaml_add_comment(&import->yaml, "", notes->items[i]);
}

static int refuse_nothing(struct import *import)
{
	const struct strv *notes = &import->reader.notes;

	return error_set(import->reader.error, -ENOENT,
			 "%s: there is no SR-IOV or RDMA resource or network to import%s%s%s",
			 import->reader.first_file, notes->count ? " (" : "",
			 notes->count ? notes->items[0] : "", notes->count ? ")" : "");
}

int import_finish(struct import *import)
{
	CLEANUP(body_clear) struct body body = { 0 };
	CLEANUP(buffer_clear) struct buffer json_text = { 0 };
	struct reader *reader = &import->reader;

	import_settle_pools(import);
	for (size_t i = 0; reader->result == 0 && i < import->network_count; i++)
		import_network_convert(import, &import->networks[i]);
	if (reader->result < 0)
		return reader->result;

	import->config = json_new_object();
	json_add_bool(json_add_object(import->config, "sources"), "kubelet", true);
	buffer_add_text(&body.text, "\nsources:\n  kubelet: true\n");
	write_pools(import, &body);
	write_policies(import, &body);
	if (reader->result == 0 && body.mark_count == 0)
		return refuse_nothing(import);

	/* First alone, since the loader's warnings belong in the heading. */
	check(import, &body, &body.text);
	write_heading(import);
	buffer_add_text(&import->yaml, buffer_text(&body.text));
	check(import, &body, &import->yaml);
	ctl_render_json(&json_text, import->config, true);
	check(import, &body, &json_text);
	return reader->result;
}

void import_clear(struct import *import)
{
	for (size_t i = 0; i < import->pool_count; i++)
		import_pool_clear(&import->pools[i]);
	for (size_t i = 0; i < import->network_count; i++)
		json_free(&import->networks[i].policy);
	free(import->pools);
	free(import->networks);
	buffer_clear(&import->yaml);
	json_free(&import->config);
	strv_clear(&import->labels);
	reader_clear(&import->reader);
}
