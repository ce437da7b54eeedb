/* SPDX-License-Identifier: Apache-2.0 */
#include "config/sections.h"

#include "base/text.h"
#include "config/lookup.h"
#include "model/settings.h"

#define SYSCTLS_MAX 256U
#define KEY_SIZE 128

/* Takes one of two words, and the dot after it, from the front of the text. */
static const char *take_either(const char **text, const char *first, const char *second)
{
	const char *word = text_after(*text, first) ? first : second;
	const char *rest = text_after(*text, word);

	if (!rest || *rest != '.')
		return NULL;
	*text = rest + 1;
	return word;
}

/* Takes the interface's own name, or a placeholder for it. */
static bool take_interface(const char **text, const char *name)
{
	return take_either(text, "IFNAME", "<if>") || (name[0] && take_either(text, name, name));
}

/* [net.]FAMILY.conf|neigh.INTERFACE.KEY, or the short FAMILY[.conf|neigh].KEY. */
static bool normalise_key(const char *text, const char *name, char normal[KEY_SIZE])
{
	const bool is_full = take_either(&text, "net", "net");
	const char *family = take_either(&text, "ipv4", "ipv6");
	const char *group = take_either(&text, "conf", "neigh");
	const bool has_interface = group && take_interface(&text, name);

	if (!family || (is_full && !has_interface) || !text[0] ||
	    text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		return false;
	return text_format(normal, KEY_SIZE, "%s/%s/%s", family, group ? group : "conf", text);
}

static int add_sysctl(const struct value *value, const struct node_pair *pair, struct lookup *seen,
		      struct settings *settings)
{
	const struct value setting = value_with(value, pair->value);
	const char *text = value_text(&setting);
	const struct node_pair *earlier;
	char key[KEY_SIZE];
	bool flag;

	if (!normalise_key(pair->key->text, settings->name, key))
		return place_refuse(
			pair->key->place, value->error,
			"%s is not a sysctl of this interface alone; expected net.ipv4.conf.IFNAME.KEY with the word IFNAME, the same with ipv6 or neigh, or ipv4.KEY",
			QUOTED(pair->key->text));
	earlier = lookup_get(seen, key);
	if (earlier && earlier->origin == pair->origin)
		return value_refuse_duplicate(value, pair->key, earlier->key);
	if (earlier)
		return 0;
	if (!text[0] || scalar_has_control_character(text))
		return value_refuse(&setting,
				    "%s cannot be set to %s; expected a value on one line",
				    QUOTED(pair->key->text), node_describe(setting.node).text);
	if (scalar_to_bool(text, &flag))
		text = flag ? "1" : "0";
	if (lookup_set(seen, key, pair) < 0 || labels_set(&settings->sysctls, key, text) < 0)
		return error_no_memory(value->error);
	return 0;
}

int config_read_sysctls(const struct value *value, void *target)
{
	CLEANUP(lookup_clear) struct lookup seen = { 0 };
	int r = 0;

	if (value->node->kind != NODE_MAP && node_length(value->node) > 0)
		return value_expected(value, "a map, such as {ipv4.arp_ignore: 1}");
	if (value->node->pair_count > SYSCTLS_MAX)
		return value_refuse(value, "too many sysctls; the limit is %u per interface",
				    SYSCTLS_MAX);
	for (size_t i = 0; r == 0 && i < value->node->pair_count; i++)
		r = add_sysctl(value, &value->node->pairs[i], &seen, target);
	return r;
}
