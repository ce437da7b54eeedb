/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/redact.h"

#include <regex.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "config/node.h"

/* A plugin may call a secret anything, so this lists what is none. */
static const char *const network_keys[] = {
	"type",		"ranges",	    "range",	"ipRanges",
	"subnet",	"rangeStart",	    "rangeEnd", "exclude",
	"gateway",	"routes",	    "dst",	"gw",
	"addresses",	"address",	    "dataDir",	"mtu",
	"advmss",	"priority",	    "table",	"scope",
	"network_name", "daemonSocketPath", "space",	"blockSize",
	"spare",	"reclaimAfter",	    "probe",
};

/* How the key of a secret ends anywhere else: a sysctl such as stable_secret, or a label. */
static const char *const secret_endings[] = { "password", "passwd",  "secret", "token",
					      "apikey",	  "api_key", "api-key" };

/* What the group matches is taken out. */
static const struct {
	const char *pattern;
	size_t group;
} rules[] = {
	{ "IPAM plugin [^ ]+( failed)?: (.+)", 2 },
	{ "refuses annotation [^:]+: (.+)", 1 },
	{ ":[0-9]+:[0-9]+: [^\"]*(\".*)", 1 },
	{ "sysctl [^ ]*secret to (\"[^\"]*\"?)", 1 },
	{ "://([^[:space:]]+)@", 1 },
	{ "://[^[:space:]?]+\\?([^[:space:]]+)", 1 },
	{ "(password|passwd|secret|token|api[_-]?key|authorization)\"?(=|\":|: )(.+)", 3 },
};

struct redactor {
	regex_t compiled[ARRAY_SIZE(rules)];
	size_t count;
};

static void apply_rule(const regex_t *compiled, size_t group, struct buffer *text)
{
	struct buffer result = { .failed = text->failed };
	const char *at = buffer_text(text);
	regmatch_t match[4];
	int r;

	while ((r = regexec(compiled, at, ARRAY_SIZE(match), match, 0)) == 0) {
		buffer_add(&result, at, (size_t)match[group].rm_so);
		buffer_add_text(&result, REDACTED);
		at += match[group].rm_eo;
	}
	buffer_add_text(&result, at);
	result.failed |= r != REG_NOMATCH;
	buffer_clear(text);
	*text = result;
}

static void add_text(const struct redactor *redactor, struct json *parent, const char *key,
		     const char *original)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	buffer_add_text(&text, original);
	for (size_t i = 0; i < redactor->count; i++)
		apply_rule(&redactor->compiled[i], rules[i].group, &text);
	json_add_text(parent, key, text.failed ? REDACTED : buffer_text(&text));
}

static bool describes_network(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(network_keys); i++)
		if (node_words_match(key, network_keys[i]))
			return true;
	return false;
}

static bool names_secret(const char *key)
{
	const size_t length = strlen(key);

	for (size_t i = 0; i < ARRAY_SIZE(secret_endings); i++) {
		const size_t ending = strlen(secret_endings[i]);

		if (length >= ending && strcasecmp(key + length - ending, secret_endings[i]) == 0)
			return true;
	}
	return false;
}

static void add_value(const struct redactor *redactor, struct json *parent, const char *key,
		      const struct json *value, bool in_ipam)
{
	struct json *copy;

	/* An entry of matchExpressions has its label in "key". */
	if ((key && (in_ipam ? !describes_network(key) : names_secret(key))) ||
	    names_secret(json_get_text(value, "key") ?: "")) {
		json_add_text(parent, key, REDACTED);
	} else if (json_text(value)) {
		add_text(redactor, parent, key, json_text(value));
	} else if (json_is_object(value) || json_is_array(value)) {
		copy = (json_is_array(value) ? json_add_array : json_add_object)(parent, key);
		in_ipam |= key && node_words_match(key, "ipam");
		for (struct json_member member = { 0 }; json_next(value, &member);)
			add_value(redactor, copy, member.key, member.value, in_ipam);
	} else {
		json_add_shared(parent, key, value);
	}
}

void redact_add(struct json *parent, const char *key, const struct json *value)
{
	struct redactor redactor = { .count = 0 };

	while (redactor.count < ARRAY_SIZE(rules) &&
	       regcomp(&redactor.compiled[redactor.count], rules[redactor.count].pattern,
		       REG_EXTENDED | REG_ICASE) == 0)
		redactor.count++;
	if (redactor.count == ARRAY_SIZE(rules))
		add_value(&redactor, parent, key, value, false);
	else
		json_add(parent, key, NULL);
	while (redactor.count > 0)
		regfree(&redactor.compiled[--redactor.count]);
}
