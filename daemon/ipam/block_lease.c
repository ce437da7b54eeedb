/* SPDX-License-Identifier: Apache-2.0 */
#include "ipam/block_lease.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/json.h"
#include "base/text.h"

#define STAMP "vfplug.io/stamp"
/* It has the admission policy check that the last holder's Node is gone. */
#define TAKEOVER "vfplug.io/takeover"

struct block_name block_lease_name(const char *space, const struct prefix *block)
{
	struct block_name name;
	unsigned groups[8];

	if (block->ip.family == AF_INET) {
		TEXT_FORMAT(name.text, "%s.%s-%u", space, ip_text(&block->ip).text, block->length);
		return name;
	}
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		groups[i] = block->ip.bytes[2 * i] * 256U + block->ip.bytes[2 * i + 1];
	TEXT_FORMAT(name.text, "%s.%x-%x-%x-%x-%x-%x-%x-%x-%u", space, groups[0], groups[1],
		    groups[2], groups[3], groups[4], groups[5], groups[6], groups[7],
		    block->length);
	return name;
}

int block_lease_prefix(const struct json *object, const char *space, struct prefix *ret)
{
	const char *name = json_get_text(json_get(object, "metadata"), "name");
	const char *dot = name ? strchr(name, '.') : NULL;
	struct prefix block;
	char text[64];

	if (!dot || !TEXT_COPY(text, dot + 1))
		return -EINVAL;
	for (char *dash = strchr(text, '-'); dash; dash = strchr(dash, '-'))
		*dash = strchr(dash + 1, '-') ? ':' : '/';
	if (prefix_parse(text, &block) < 0 || !block_is_valid(&block) ||
	    !text_equal(block_lease_name(space, &block).text, name))
		return -EINVAL;
	*ret = block;
	return 0;
}

int block_lease_parse(const struct json *object, const char *space, const char *node,
		      struct block_lease *ret)
{
	const struct json *metadata = json_get(object, "metadata");
	const char *stamp = json_get_text(json_get(metadata, "annotations"), STAMP);
	const char *holder = json_get_text(json_get(object, "spec"), "holderIdentity") ?: "";
	struct block_lease lease = { .own = text_equal(holder, node) };

	if (block_lease_prefix(object, space, &lease.prefix) < 0)
		return -EINVAL;
	/* Whatever else is wrong with it, its addresses are taken. */
	JSON_GET_CHARS(metadata, "uid", lease.uid);
	JSON_GET_CHARS(metadata, "resourceVersion", lease.version);
	if (stamp)
		text_to_u64(stamp, 16, UINT64_MAX, &lease.stamp);
	lease.holder = strndup(holder, BLOCK_HOLDER_SIZE - 1);
	if (!lease.holder)
		return -ENOMEM;
	*ret = lease;
	return 0;
}

/* Without the uid, an update would create a deleted Lease again. */
static void add_identity(struct json *object, const struct block_lease *current)
{
	json_add_text(object, "uid", current->uid);
	json_add_text(object, "resourceVersion", current->version);
}

struct json *block_lease_body(const char *space, const char *node, const struct prefix *block,
			      uint64_t stamp, const struct block_lease *current)
{
	struct json *body = json_new_object(), *metadata, *labels;
	char text[24];

	json_add_text(body, "apiVersion", "coordination.k8s.io/v1");
	json_add_text(body, "kind", "Lease");
	metadata = json_add_object(body, "metadata");
	json_add_text(metadata, "name", block_lease_name(space, block).text);
	labels = json_add_object(metadata, "labels");
	json_add_text(labels, BLOCK_SPACE_LABEL, space);
	TEXT_FORMAT(text, "%" PRIx64, stamp);
	json_add_text(json_add_object(metadata, "annotations"), STAMP, text);
	if (current)
		add_identity(metadata, current);
	if (current && !current->own)
		json_add_text(labels, TAKEOVER, "true");
	json_add_text(json_add_object(body, "spec"), "holderIdentity", node);
	return body;
}

struct json *block_lease_delete_options(const struct block_lease *current)
{
	struct json *options = json_new_object();

	add_identity(json_add_object(options, "preconditions"), current);
	return options;
}
