/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/arguments.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "config/suggestion.h"
#include "vfplug.h"

enum option_type {
	OPTION_SWITCH,
	OPTION_TEXT,
	OPTION_PAIR,
};

struct option_entry {
	const char *name;
	const char *value_name;
	unsigned int flag; /* 0: every command takes it */
	enum option_type type;
	size_t offset;
	const char *help;
};

#define FIELD(member) offsetof(struct ctl_arguments, member)

static const struct option_entry options[] = {
	{ "--config", "FILE", CTL_OPTION_CONFIG, OPTION_TEXT, FIELD(config),
	  "read the configuration from this file" },
	{ "--node", "NAME", CTL_OPTION_NODE, OPTION_TEXT, FIELD(node),
	  "load conf.d as on this node" },
	{ "--node-label", "KEY=VALUE", CTL_OPTION_NODE, OPTION_PAIR, FIELD(node_labels),
	  "a label of that node; may be repeated" },
	{ "--netns", "PATH", CTL_OPTION_NETNS, OPTION_TEXT, FIELD(netns),
	  "the network namespace, as in /run/netns/NAME" },
	{ "--name", "NAME", CTL_OPTION_NAME, OPTION_TEXT, FIELD(name), "the workload's name" },
	{ "--namespace", "NS", CTL_OPTION_NAMESPACE, OPTION_TEXT, FIELD(namespace),
	  "the namespace that policies see (" VFPLUG_LOCAL_NAMESPACE ")" },
	{ "--namespace-label", "KEY=VALUE", CTL_OPTION_NAMESPACE_LABEL, OPTION_PAIR,
	  FIELD(namespace_labels), "a label of that namespace; may be repeated" },
	{ "--label", "KEY=VALUE", CTL_OPTION_LABEL, OPTION_PAIR, FIELD(labels),
	  "a label of the workload; may be repeated" },
	{ "--annotation", "KEY=VALUE", CTL_OPTION_ANNOTATION, OPTION_PAIR, FIELD(annotations),
	  "an annotation of the workload; may be repeated" },
	{ "--all", "", CTL_OPTION_ALL, OPTION_SWITCH, FIELD(all), "every workload" },
	{ "--wait", "", CTL_OPTION_WAIT, OPTION_SWITCH, FIELD(wait),
	  "return when no workload is left on it" },
	{ "--timeout", "SECONDS", CTL_OPTION_WAIT, OPTION_TEXT, FIELD(timeout),
	  "fail if that takes longer (600)" },
	{ "--dry-run", "", CTL_OPTION_DRY_RUN, OPTION_SWITCH, FIELD(dry_run),
	  "say what would change, and change nothing" },
	{ "--cpus", "LIST", CTL_OPTION_CPUS, OPTION_TEXT, FIELD(cpus),
	  "the CPUs that the workload is pinned to, as in 0-3,8" },
	{ "--interval", "SECONDS", CTL_OPTION_INTERVAL, OPTION_TEXT, FIELD(interval),
	  "the time between two reports (2)" },
	{ "--count", "N", CTL_OPTION_COUNT, OPTION_TEXT, FIELD(count),
	  "print this many reports as plain lines, and end" },
	{ "--interfaces", "", CTL_OPTION_INTERFACES, OPTION_SWITCH, FIELD(interfaces),
	  "a row for each interface, and not for each pod" },
	{ "--api-version", "VERSION", CTL_OPTION_API_VERSION, OPTION_TEXT, FIELD(api_version),
	  "v1alpha1, v1beta1 or v1 (v1beta1)" },
	{ "--dra", "", CTL_OPTION_DRA, OPTION_SWITCH, FIELD(dra),
	  "for the pools that use DRA: classes, claim templates and policies" },
	{ "--namespaces", "LIST", CTL_OPTION_DRA, OPTION_TEXT, FIELD(namespaces),
	  "templates for these too, where a policy's pattern matches" },
	{ "--resource-prefix", "NAME", CTL_OPTION_IMPORT, OPTION_TEXT, FIELD(resource_prefix),
	  "the prefix that the SR-IOV plugin or operator was given" },
	{ "--match", "HOW", CTL_OPTION_IMPORT, OPTION_TEXT, FIELD(match),
	  "how pods ask for a network: label, annotation or multus (label)" },
	{ "--attachments", "", CTL_OPTION_IMPORT, OPTION_SWITCH, FIELD(attachments),
	  "print the attachments with which Multus calls vfplug" },
	{ "--pool", "NAME", CTL_OPTION_SELFTEST, OPTION_TEXT, FIELD(pool), "only this pool" },
	{ "--rounds", "N", CTL_OPTION_SELFTEST, OPTION_TEXT, FIELD(rounds),
	  "repeat the attach and release this often (20, or what fits in a minute)" },
	{ "--report", "FILE", CTL_OPTION_SELFTEST, OPTION_TEXT, FIELD(report),
	  "save versions and the kernel's replies, masked; - is stdout" },
	{ "--runtime-dir", "DIR", 0, OPTION_TEXT, FIELD(runtime_dir),
	  "where the daemon's sockets are (" VFPLUG_RUNTIME_DIR ")" },
	{ "--json", "", 0, OPTION_SWITCH, FIELD(json), "print the result as JSON" },
	{ "--help", "", 0, OPTION_SWITCH, FIELD(help), "show this text" },
	{ "--version", "", 0, OPTION_SWITCH, FIELD(version), "show the version" },
};

struct parser {
	const char *const *next;
	const char *const *end;
	unsigned int given;
	struct ctl_arguments *arguments;
	struct error *error;
};

static int find_option(const char *word, const struct option_entry **ret, struct error *error)
{
	char name[64];
	struct suggestion suggestion = { .typed = name };

	if (text_equal(word, "-h"))
		word = "--help";
	TEXT_FORMAT(name, "%.*s", (int)strcspn(word, "="), word);
	/* As vfplugd calls it. */
	if (text_equal(name, "--node-name"))
		TEXT_COPY(name, "--node");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (text_equal(name, options[i].name)) {
			*ret = &options[i];
			return 0;
		}
		suggestion_consider(&suggestion, options[i].name);
	}
	return error_set(error, -EINVAL, "unknown option '%s'%s", name,
			 suggestion_text(&suggestion).text);
}

static int add_pair(const char *option, const char *pair, struct labels *labels,
		    struct error *error)
{
	const char *equals = strchr(pair, '=');
	CLEANUP(pointer_free) char *key = NULL;

	if (!equals || equals == pair)
		return error_set(error, -EINVAL, "%s takes KEY=VALUE, not '%s'", option, pair);
	key = strndup(pair, (size_t)(equals - pair));
	if (!key || labels_set(labels, key, equals + 1) < 0)
		return error_no_memory(error);
	if (labels->count > LABELS_MAX)
		return error_set(error, -EINVAL, "%s is over the limit of %u", option, LABELS_MAX);
	return 0;
}

static int take_option(struct parser *parser, const char *word)
{
	const struct option_entry *option = NULL;
	const char *value = strchr(word, '=');
	const int r = find_option(word, &option, parser->error);
	void *target;

	if (r < 0)
		return r;
	parser->given |= option->flag;
	target = (char *)parser->arguments + option->offset;
	if (option->type == OPTION_SWITCH) {
		if (value)
			return error_set(parser->error, -EINVAL, "%s takes no value", option->name);
		*(bool *)target = true;
		return 0;
	}

	/* A next word that is an option shows that the value was forgotten. */
	if (value)
		value++;
	else if (parser->next < parser->end && !text_after(*parser->next, "--"))
		value = *parser->next++;
	if (!value || !value[0])
		return error_set(parser->error, -EINVAL, "%s needs a value: %s", option->name,
				 option->value_name);
	if (option->type == OPTION_PAIR)
		return add_pair(option->name, value, target, parser->error);
	*(const char **)target = value;
	return 0;
}

/* In the order of the help text. */
static const struct ctl_command *const commands[] = {
	&ctl_status,	 &ctl_check,	 &ctl_explain, &ctl_attach,	      &ctl_detach,
	&ctl_reload,	 &ctl_repair,	 &ctl_cordon,  &ctl_uncordon,	      &ctl_doctor,
	&ctl_diagnose,	 &ctl_selftest,	 &ctl_top,     &ctl_admission_policy, &ctl_import,
	&ctl_bug_report, &ctl_log_level,
};

static int find_command(const char *name, const struct ctl_command **ret, struct error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (text_equal(name, commands[i]->name)) {
			*ret = commands[i];
			return 0;
		}
		suggestion_consider(&suggestion, commands[i]->name);
	}
	return error_set(error, -EINVAL, "unknown command '%s'%s", name,
			 suggestion_text(&suggestion).text);
}

static int take_word(struct ctl_arguments *arguments, const char *word, struct error *error)
{
	if (!arguments->command && text_equal(word, "help")) {
		arguments->help = true;
		return 0;
	}
	if (!arguments->command)
		return find_command(word, &arguments->command, error);
	if (!arguments->command->takes_files &&
	    (!arguments->command->operand || arguments->operand))
		return error_set(error, -EINVAL, "unexpected argument '%s'", word);
	/* An unset shell variable must not turn into the default, such as "every device". */
	if (!word[0])
		return error_set(error, -EINVAL, "the argument of %s is empty",
				 arguments->command->name);
	if (arguments->command->takes_files)
		return strv_add(&arguments->files, word) < 0 ? error_no_memory(error) : 0;
	arguments->operand = word;
	return 0;
}

static int validate(const struct ctl_arguments *arguments, unsigned int given, struct error *error)
{
	const struct ctl_command *command = arguments->command;

	if (!command)
		return error_set(error, -EINVAL, "no command given");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (options[i].flag & given & ~command->options)
			return error_set(error, -EINVAL, "%s does not take %s", command->name,
					 options[i].name);
	return command->validate ? command->validate(arguments, error) : 0;
}

int ctl_arguments_parse(int argc, const char *const argv[], struct ctl_arguments *arguments,
			struct error *error)
{
	struct parser parser = { argv + 1, argv + argc, 0, arguments, error };
	bool options_ended = false;
	int r = 0;

	arguments->runtime_dir = VFPLUG_RUNTIME_DIR;
	while (r == 0 && parser.next < parser.end) {
		const char *word = *parser.next++;

		if (options_ended || word[0] != '-' ||
		    (!word[1] && arguments->command && arguments->command->takes_files))
			r = take_word(arguments, word, error);
		else if (text_equal(word, "--"))
			options_ended = true;
		else
			r = take_option(&parser, word);
	}
	if (r < 0 || arguments->help || arguments->version)
		return r;
	return validate(arguments, parser.given, error);
}

void ctl_arguments_clear(struct ctl_arguments *arguments)
{
	strv_clear(&arguments->files);
	labels_clear(&arguments->node_labels);
	labels_clear(&arguments->namespace_labels);
	labels_clear(&arguments->labels);
	labels_clear(&arguments->annotations);
}

void ctl_arguments_help(const struct ctl_command *command, struct buffer *output)
{
	if (command) {
		buffer_printf(output, "Usage: vfplugctl %s%s%s\n\n%s.\n", command->name,
			      command->synopsis[0] ? " " : "", command->synopsis, command->summary);
	} else {
		buffer_add_text(output, "Usage: vfplugctl [OPTION]... COMMAND\n\nCommands:\n");
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
			buffer_printf(output, "  %-18s%s\n", commands[i]->name,
				      commands[i]->summary);
	}
	buffer_add_text(output, "\nOptions:\n");
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		char usage[64];

		if (options[i].flag && !(command && (command->options & options[i].flag)))
			continue;
		TEXT_FORMAT(usage, "%s %s", options[i].name, options[i].value_name);
		buffer_printf(output, "  %-24s%s\n", usage, options[i].help);
	}
	if (!command)
		buffer_add_text(output,
				"\n'vfplugctl COMMAND --help' has the options of a command.\n");
}
