/* SPDX-License-Identifier: Apache-2.0 */
#include "test_config.h"

#include <glob.h>
#include <limits.h>
#include <regex.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "config/comparison.h"

#define NAMED_POOL(name) "pools: [{name: " name ", selectors: {pfNames: x}}]\n"
#define USES(pool) "policies: [{name: q, match: {namespaces: a}, interfaces: {pool: " pool "}}]\n"

static int enter_scratch(void **state)
{
	char directory[] = "/tmp/vfplug-config-XXXXXX";

	*state = getcwd(NULL, 0);
	if (!*state || !mkdtemp(directory) || chdir(directory) < 0)
		return -1;
	return mkdir("conf.d", 0700);
}

static int leave_scratch(void **state)
{
	CLEANUP(pointer_free) char *scratch = getcwd(NULL, 0);
	CLEANUP(pointer_free) char *checkout = *state;

	if (!scratch || directory_remove("conf.d") < 0 || chdir(checkout) < 0)
		return -1;
	return directory_remove(scratch);
}

static void put(const char *path, const char *text)
{
	assert_int_equal(file_replace(path, text, 0600, false), 0);
}

static struct config *load_path(const char *path, const char *node)
{
	struct config *config = NULL;
	struct error error = { "" };

	if (config_load(path, node, &config, &error) < 0) {
		fail_msg("refused: %s", error.message);
		abort();
	}
	return config;
}

static void assert_path_refused(const char *path, int code, const char *message)
{
	struct config *config = NULL;
	struct error error = { "" };

	assert_int_equal(config_load(path, "here", &config, &error), code);
	assert_null(config);
	assert_contains(error.message, message);
}

static void test_conf_d_appends_lists_and_replaces_settings(void **state)
{
	CONFIG config = NULL;

	(void)state;
	put("main.yaml",
	    NAMED_POOL("a") USES("c") "cniPath: [/a]\nattachTimeout: 1\n"
				      "sources: {nri: false, namedNetns: {dir: /x, names: old}}");
	put("conf.d/20.yml", NAMED_POOL("c") "cniPath: /c\nsources: {namedNetns: {names: new}}");
	put("conf.d/10.yaml", NAMED_POOL("b") "cniPath: /b");
	put("conf.d/30.yaml", "");
	put("conf.d/.hidden.yaml", "[");
	put("conf.d/10.yaml.dpkg-old", "[");
	config = load_path("./main.yaml", "here");
	assert_int_equal(config->pool_count, 3);
	assert_string_equal(config->pools[1].name, "b");
	assert_string_equal(config->pools[2].name, "c");
	assert_strv(&config->cni_path, "/c");
	assert_int_equal(config->attach_timeout_usec, 1000000);
	assert_null(config->nri_socket);
	assert_string_equal(config->netns_dir, "/run/netns");
	assert_strv(&config->netns_names, "new");
}

static void test_all_nodes_are_read_as_one_with_one_prefix(void **state)
{
	CONFIG config = NULL;
	struct config *refused = NULL;
	struct error error;

	(void)state;
	put("main.yaml", USES("missing"));
	put("conf.d/a.yaml",
	    "nodes: a\nsources: {kubelet: {resourcePrefix: a.io}}\n" NAMED_POOL("p"));
	put("conf.d/b.yaml", "nodes: b\nsources: {kubelet: false}\n" NAMED_POOL("p"));
	assert_int_equal(config_load_all_nodes("main.yaml", &config, &error), 0);
	assert_int_equal(config->pool_count, 2);
	assert_non_null(config->kubelet_dir);
	assert_string_equal(config->pools[1].resource_prefix, "a.io");
	put("conf.d/c.yaml", "nodes: c\nsources: {kubelet: true}\n");
	assert_int_equal(config_load_all_nodes("main.yaml", &refused, &error), -EINVAL);
	assert_contains(error.message,
			"c.yaml:2:11: resourcePrefix is \"vfplug.io\" here and \"a.io\"");
}

static void test_later_file_replaces_tls_and_the_prefix_of_earlier_pools(void **state)
{
	CONFIG config = NULL;

	(void)state;
	put("main.yaml",
	    NAMED_POOL("p") "metrics: {tls: {certFile: /a, keyFile: /a, bearerTokenFile: /a}}");
	put("conf.d/a.yaml",
	    "metrics: {tls: {certFile: /b, keyFile: /b}}\nsources: {kubelet: {resourcePrefix: a.io}}");
	config = load_path("main.yaml", "here");
	assert_string_equal(config->metrics_tls.cert_file, "/b");
	assert_null(config->metrics_tls.bearer_token_file);
	assert_string_equal(config->pools[0].resource_prefix, "a.io");
}

static void test_nodes_match_the_full_or_short_name_in_any_case(void **state)
{
	static const struct {
		const char *host;
		size_t pools;
	} cases[] = {
		{ "gpu-1", 1 },		 { "GPU-2.example.org", 1 },
		{ "db.example.org", 1 }, { "db.example.com", 0 },
		{ "gpu-10", 0 },
	};

	(void)state;
	put("main.yaml", "");
	put("conf.d/a.yaml", "nodes: ['Gpu-?', db.example.org]\n" NAMED_POOL("a"));
	put("conf.d/b.yaml", "nodes: elsewhere\n" NAMED_POOL("a") USES("missing"));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CONFIG config = load_path("main.yaml", cases[i].host);

		assert_int_equal(config->pool_count, cases[i].pools);
		assert_int_equal(config->policy_count, 0);
	}
}

static void test_the_node_is_this_host_by_default(void **state)
{
	CONFIG config = NULL;
	struct utsname system;
	char text[256];

	(void)state;
	assert_int_equal(uname(&system), 0);
	TEXT_FORMAT(text, "nodes: '%s'\n" NAMED_POOL("a"), system.nodename);
	put("main.yaml", "");
	put("conf.d/a.yaml", text);
	config = load_path("main.yaml", NULL);
	assert_int_equal(config->pool_count, 1);
}

static void test_files_of_other_nodes_are_still_checked(void **state)
{
	(void)state;
	put("main.yaml", "");
	put("conf.d/a.yaml", "nodes: elsewhere\npols: []");
	assert_path_refused("main.yaml", -EINVAL, "conf.d/a.yaml:2:1: unknown key");
	put("conf.d/a.yaml", "nodes: elsewhere\n" POOL("numVfs: 1, selectors: {pfNames: 'a#1'}"));
	assert_path_refused("main.yaml", -EINVAL, "has no VF 1");
	put("conf.d/a.yaml", "nodes: []");
	assert_path_refused("main.yaml", -EINVAL, "nodes is empty");
}

static void test_a_duplicate_name_shows_both_places(void **state)
{
	(void)state;
	put("main.yaml", NAMED_POOL("a") USES("a"));
	put("conf.d/a.yaml", NAMED_POOL("a"));
	assert_path_refused(
		"main.yaml", -EINVAL,
		"conf.d/a.yaml:1:16: the pool \"a\" is already defined at main.yaml:1:16");
	put("conf.d/a.yaml", USES("a"));
	assert_path_refused(
		"main.yaml", -EINVAL,
		"conf.d/a.yaml:1:19: the policy \"q\" is already defined at main.yaml:2:19");
}

static void test_what_is_not_a_readable_file_is_refused(void **state)
{
	(void)state;
	assert_path_refused("absent", -ENOENT, "absent: cannot read the file: No such file");
	assert_path_refused("conf.d", -EISDIR, "conf.d: this is a directory");
	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_path_refused("fifo", -EINVAL, "fifo: this is a pipe");
	put("main.yaml", "");
	assert_int_equal(symlink("gone", "conf.d/a.yaml"), 0);
	assert_path_refused("main.yaml", -ENOENT, "conf.d/a.yaml: cannot read the file");
	assert_int_equal(truncate("main.yaml", 4 * 1024 * 1024 + 1), 0);
	assert_path_refused("main.yaml", -EFBIG, "the limit is 4 MiB");
}

static void test_the_packaged_file_selects_nothing(void **state)
{
	CONFIG config = load_path("packaging/vfplug.yaml", "here");

	(void)state;
	assert_int_equal(config->pool_count + config->policy_count + config->warnings.count, 0);
}

static void test_the_packaged_file_loads_uncommented(void **state)
{
	CONFIG config = NULL;

	shell("sed -E '/vfplugctl/d; s/^#(  |[a-z])/\\1/' '%s/packaging/vfplug.yaml' >main.yaml",
	      (const char *)*state);
	config = load_path("main.yaml", "here");
	assert_int_equal(config->pool_count, 1);
	assert_int_equal(config->policy_count, 1);
}

static bool matches(const char *pattern, const char *text)
{
	regex_t regex;
	bool found;

	assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
	found = regexec(&regex, text, 0, NULL, 0) == 0;
	regfree(&regex);
	return found;
}

/* As a file in conf.d, so that an example may have `nodes`. */
static size_t load_example(const char *page, const char *example)
{
	CONFIG config = NULL;
	struct error error = { "" };

	if (!matches("^(pools|policies|sources|metrics):", example))
		return 0;
	put("conf.d/example.yaml", example);
	if (config_load("main.yaml", "worker-1", &config, &error) < 0)
		fail_msg("%s: %s\n%s", page, error.message, example);
	return 1;
}

static size_t load_examples(const char *page)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(buffer_clear) struct buffer example = { 0 };
	size_t count = 0, fence_indent = 0;
	bool inside = false;
	char *rest;

	assert_int_equal(file_read(page, SIZE_MAX, &text), 0);
	rest = text.data;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		const size_t indent = strspn(line, " ");

		if (text_equal(line + indent, "```yaml")) {
			inside = true;
			fence_indent = indent;
		} else if (inside && text_equal(line + indent, "```")) {
			inside = false;
			count += load_example(page, buffer_text(&example));
			buffer_clear(&example);
		} else if (inside) {
			buffer_printf(&example, "%s\n",
				      line + (indent < fence_indent ? indent : fence_indent));
		}
	}
	return count;
}

static void test_the_examples_in_the_docs_load(void **state)
{
	char pattern[PATH_MAX];
	size_t count = 0;
	glob_t pages;

	put("main.yaml", "");
	TEXT_FORMAT(pattern, "%s/{README.md,docs/*.md}", (const char *)*state);
	assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &pages), 0);
	for (size_t i = 0; i < pages.gl_pathc; i++)
		count += load_examples(pages.gl_pathv[i]);
	globfree(&pages);
	assert_true(count >= 5);
}

static void test_edited_files_stay_changed_over_a_relabel(void **state)
{
	CLEANUP(labels_clear) struct labels labels = { 0 };
	struct config_comparison comparison = { 0 };
	struct error error = { "" };
	CONFIG config = NULL;
	CONFIG relabelled = NULL;

	(void)state;
	put("main.yaml", "sources: {api: true}");
	put("conf.d/a.yaml", "nodeSelector: {matchLabels: {card: a}}\n" NAMED_POOL("a"));
	config = load_path("main.yaml", "here");
	put("main.yaml", "broken: [");
	config_compare_files(config, &comparison);
	config_note_comparison(config, &comparison);
	assert_true(config_files_changed(config));

	assert_int_equal(labels_set(&labels, "card", "a"), 0);
	assert_int_equal(config_relabel(config, &labels, &relabelled, &error), 0);
	assert_non_null(relabelled);
	assert_true(config_files_changed(relabelled));
	assert_true(config_needs_comparing(relabelled));
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(test_conf_d_appends_lists_and_replaces_settings),
		SCRATCH_TEST(test_all_nodes_are_read_as_one_with_one_prefix),
		SCRATCH_TEST(test_later_file_replaces_tls_and_the_prefix_of_earlier_pools),
		SCRATCH_TEST(test_nodes_match_the_full_or_short_name_in_any_case),
		SCRATCH_TEST(test_the_node_is_this_host_by_default),
		SCRATCH_TEST(test_files_of_other_nodes_are_still_checked),
		SCRATCH_TEST(test_a_duplicate_name_shows_both_places),
		SCRATCH_TEST(test_what_is_not_a_readable_file_is_refused),
		SCRATCH_TEST(test_edited_files_stay_changed_over_a_relabel),
		cmocka_unit_test(test_the_packaged_file_selects_nothing),
		SCRATCH_TEST(test_the_packaged_file_loads_uncommented),
		SCRATCH_TEST(test_the_examples_in_the_docs_load),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
