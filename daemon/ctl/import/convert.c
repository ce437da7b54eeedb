/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/import/import.h"

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "config/config.h"
#include "config/node.h"
#include "ctl/import/bind.h"
#include "ctl/import/bond.h"
#include "ctl/import/cni.h"
#include "ctl/import/infer.h"
#include "ctl/import/ipam.h"
#include "ctl/import/network.h"
#include "ctl/import/objects.h"
#include "ctl/import/policy.h"
#include "ctl/import/pool.h"
#include "ctl/import/settle.h"
#include "ctl/yaml_writer.h"
#include "ctl/render.h"

#define OUTPUT_NAME "output"
#define REFUSED "vfplug would refuse the result: %s"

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

static void read_document(const struct source_value *document, void *import)
{
	import_object(import, document);
}

int import_add(struct import *import, const char *file, const char *bytes, size_t length)
{
	source_read_file(&import->reader, file, bytes, length, read_document, import);
	return import->reader.result;
}

/* The loader's messages are "output:line:column: text". */
static const char *without_place(const char *message)
{
	const char *text = text_after(message, OUTPUT_NAME ":") ? strstr(message, ": ") : NULL;

	return text ? text + 2 : message;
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

static void write_sources(struct import *import, struct body *body)
{
	struct json *sources = json_add_object(import->config, "sources");
	bool api = import->shares_addresses;

	for (size_t i = 0; i < import->pool_count; i++)
		api |= import->pools[i].nodes && !import->pools[i].merged;
	json_add_bool(sources, "kubelet", true);
	json_add_flag(sources, "api", api);
	json_add_flag(sources, "cni", import->match == IMPORT_THROUGH_MULTUS);
	buffer_add_text(&body->text, "\nsources:\n");
	for (struct json_member source = { 0 }; json_next(sources, &source);)
		buffer_printf(&body->text, "  %s: true%s\n", source.key,
			      text_equal(source.key, "api") ? " # outside a pod: {kubeconfig: PATH}"
							    : "");
}

/* The loader passes over some of a pool while the node's labels are unknown, as they are here. */
static void check_pool(struct import *import, const struct import_pool *pool,
		       const struct json *object)
{
	CLEANUP(config_free) struct config *config = NULL;
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	struct error error;

	buffer_add_text(&text, "sources: {kubelet: true}\npools:\n");
	yaml_add_entry(&text, object, false);
	if (reader_has_memory(&import->reader, !text.failed) &&
	    config_load_text(OUTPUT_NAME, text.data, text.length, &config, &error) < 0)
		reader_fail(&import->reader, pool->origin, REFUSED, without_place(error.message));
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
		if (pool->nodes && !pool->left_out)
			check_pool(import, pool, object);
		if (pool->nodes)
			json_add_shared(object, "nodeSelector", pool->nodes);
		begin_entry(import, body, pool->origin);
		yaml_add_entry(&body->text, object, pool->left_out);
		if (!pool->left_out)
			json_add(pools, NULL, TAKE_PTR(object));
	}
}

/* A request alone used to bring a device. Which namespaces may have one is not ours to guess. */
static void suggest_policy(struct import *import, struct body *body, const struct import_pool *pool)
{
	CLEANUP(json_free) struct json *policy = import_policy_suggest(import, pool);

	reader_note(
		&import->reader, pool->origin,
		"no network uses %s, and a request alone gives a pod nothing; put a namespace in the policy that is commented out",
		QUOTED(pool->name));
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
		if (network->bond)
			network->problem = reader_format(reader, "it is a leg of %s",
							 QUOTED(network->bond->name));
		if (network->problem)
			source_note(&network->spec, "the policy for %s is commented out: %s",
				    QUOTED(network->name), network->problem);
		begin_entry(import, body, network->spec.origin);
		advice = import_policy_advice(import, network);
		yaml_add_comment(&body->text, "  ", advice);
		yaml_add_entry(&body->text, network->policy, network->problem);
		reader_has_memory(reader, json_is_complete(network->policy));
		if (network->problem)
			continue;
		reader_has_memory(reader, strv_add(&import->labels, advice) == 0);
		import_policy_attachment(import, network, import->attachments);
		json_add(policies, NULL, TAKE_PTR(network->policy));
	}
	for (size_t i = 0; i < import->pool_count; i++) {
		const struct import_pool *pool = &import->pools[i];

		if (!pool->left_out && !pool->has_policy &&
		    import_find_pool(import, pool->name) == pool)
			suggest_policy(import, body, pool);
	}
}

/* Turns a message of the loader into its text, and the input of its line. */
static const char *trace(const struct body *body, const char *message, struct source_place *ret)
{
	const char *place = text_after(message, OUTPUT_NAME ":");
	const size_t line = place ? strtoul(place, NULL, 10) : 0;

	*ret = (struct source_place){ OUTPUT_NAME, "", 1 };
	for (size_t i = 0; i < body->mark_count && (i == 0 || body->marks[i].line <= line); i++)
		*ret = body->marks[i].origin;
	return without_place(message);
}

/* A message may name a second place, as in "at output:line:column". */
static const char *trace_mention(struct reader *reader, const struct body *body,
				 const char *message)
{
	const char *mention = strstr(message, " at " OUTPUT_NAME ":");
	struct source_place origin;

	if (!mention)
		return message;
	mention += strlen(" at ");
	trace(body, mention, &origin);
	return reader_format(reader, "%.*s%s:%u%s", (int)(mention - message), message, origin.file,
			     origin.line, mention + strspn(mention, OUTPUT_NAME ":0123456789"));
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
		reader_fail(reader, origin, REFUSED, trace_mention(reader, body, message));
		return;
	}
	for (size_t i = 0; text == &body->text && i < config->warnings.count; i++) {
		message = trace(body, config->warnings.items[i], &origin);
		reader_note(reader, origin, "%s", trace_mention(reader, body, message));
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

static void convert_networks(struct import *import)
{
	struct import_network *networks = import->networks;

	for (size_t i = 0; import->reader.result == 0 && i < import->network_count; i++) {
		import_bind(import, &networks[i]);
		if (!networks[i].pool)
			continue;
		import_policy_make(import, &networks[i]);
		import_cni(import, &networks[i]);
	}
	for (size_t i = 0; import->reader.result == 0 && i < import->network_count; i++)
		if (networks[i].type->devices == DEVICES_BOND)
			import_bond(import, &networks[i]);
}

int import_finish(struct import *import)
{
	CLEANUP(body_clear) struct body body = { 0 };
	CLEANUP(buffer_clear) struct buffer json_text = { 0 };
	struct reader *reader = &import->reader;

	import_infer(import);
	import_settle_pools(import);
	convert_networks(import);
	import_bind_rest(import);
	import_ranges_finish(import);
	reader_list_unread(reader);
	if (reader->result < 0)
		return reader->result;

	import->config = json_new_object();
	import->attachments = json_new_array();
	write_sources(import, &body);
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
	free(import->ranges);
	json_free(&import->attachments);
	buffer_clear(&import->yaml);
	json_free(&import->config);
	strv_clear(&import->labels);
	reader_clear(&import->reader);
}
