/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include "base/text.h"
#include "ipam/builtin.h"

/* The last key or value with that text: of two that clash, the later is at fault. */
static const struct node *find_text(const struct node *node, const char *text)
{
	const struct node *found =
		node->kind == NODE_SCALAR && text_equal(node->text, text) ? node : NULL;

	for (size_t i = 0; i < node->item_count; i++)
		found = find_text(node->items[i], text) ?: found;
	for (size_t i = 0; i < node->pair_count; i++)
		found = find_text(node->pairs[i].value, text)
				?: find_text(node->pairs[i].key, text) ?: found;
	return found;
}

int config_check_builtin_ipam(const struct value *value, struct settings *settings)
{
	CLEANUP(builtin_clear) struct builtin builtin = { 0 };
	struct error error;
	const int r = builtin_parse(settings->ipam, &builtin, &error);

	if (r == -ENOMEM)
		return error_no_memory(value->error);
	if (r < 0)
		return place_refuse((find_text(value->node, builtin.culprit) ?: value->node)->place,
				    value->error, "%s", error.message);
	TEXT_COPY(settings->address_space, builtin.space);
	settings->address_probe = builtin.probe;
	return 0;
}
