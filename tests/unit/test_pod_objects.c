/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "sources/pods/objects.h"
#include "sources/pods/status_merge.h"
#include "unit.h"

/* With single quotes. */
static struct json *parse(const char *text)
{
	char copy[512];
	struct json *json = NULL;

	TEXT_COPY(copy, text);
	for (char *c = copy; (c = strchr(c, '\''));)
		*c = '"';
	assert_int_equal(json_parse(copy, strlen(copy), &json, NULL), 0);
	return json;
}

/* `expected` is NULL for no write, and "" for the annotation's removal. */
static void assert_merges(const char *annotation, const char *own, const char *expected)
{
	CLEANUP(json_free) struct json *before = parse(annotation);
	CLEANUP(json_free) struct json *entries = parse(own);
	CLEANUP(json_free) struct json *wanted = expected && expected[0] ? parse(expected) : NULL;
	CLEANUP(json_free) struct json *after = NULL;
	CLEANUP(buffer_clear) struct buffer old = { 0 };
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	assert_int_equal(json_format(before, true, &old), 0);
	assert_int_equal(status_merge(old.data, entries, &text), expected != NULL);
	assert_int_equal(text.length > 0, wanted != NULL);
	if (wanted) {
		assert_int_equal(json_parse(text.data, text.length, &after, NULL), 0);
		assert_true(json_equal(after, wanted));
	}
}

static void test_a_merge_changes_only_vfplugs_entries(void **state)
{
	(void)state;
	assert_merges("[{'interface': 'eth0', 'name': 'vfplug'}]", "[]", NULL);
	assert_merges("{'vfplug': true}", "[]", NULL);
	assert_merges("[{'interface': 'net1', 'vfplug': true}]", "[{'interface': 'net1'}]", NULL);
	assert_merges("[{'interface': 'net1', 'vfplug': true}]", "[]", "");
	assert_merges("[{'interface': 'net1', 'mtu': 1}, {'name': 'dpdk'}]",
		      "[{'interface': 'net1'}]",
		      "[{'name': 'dpdk'}, {'interface': 'net1', 'vfplug': true}]");
}

static void test_multus_keeps_an_entry_that_tells_the_same(void **state)
{
	static const char own[] = "[{'interface': 'net1', 'mac': 'm', 'ips': ['a']}]";

	(void)state;
	assert_merges("[{'name': 'ml/x', 'interface': 'net1', 'mac': 'm', 'ips': ['a']}]", own,
		      NULL);
	assert_merges("[{'name': 'ml/x', 'interface': 'net1', 'mac': 'm', 'ips': ['b']}]", own,
		      "[{'interface': 'net1', 'mac': 'm', 'ips': ['a'], 'vfplug': true}]");
}

static void test_only_one_entry_is_the_default(void **state)
{
	(void)state;
	assert_merges("[]", "[{'default': true}]", "[{'default': true, 'vfplug': true}]");
	assert_merges("[{'default': true}]", "[{'default': true}]",
		      "[{'default': true}, {'default': false, 'vfplug': true}]");
}

static int put(struct objects *pods, const char *text)
{
	CLEANUP(json_free) struct json *object = parse(text);

	return objects_take(pods, API_PUT, object);
}

static void test_a_pod_has_the_labels_that_its_runtime_would_report(void **state)
{
	CLEANUP(objects_clear) struct objects pods = { .are_pods = true };
	const struct object *pod;

	(void)state;
	put(&pods, "{'metadata': {'uid': 'u', 'name': 'a', 'annotations': {'secret': 's'},"
		   " 'labels': {'vfplug.io/netns': 'x', 'io.kubernetes.pod.name': 'b'}}}");
	pod = objects_find(&pods, "u");
	assert_null(labels_get(&pod->labels, "vfplug.io/netns"));
	assert_string_equal(labels_get(&pod->labels, "io.kubernetes.pod.name"), "a");
	assert_int_equal(pod->annotations.count, 0);
}

static void test_a_pod_with_too_many_labels_is_still_followed(void **state)
{
	CLEANUP(objects_clear) struct objects pods = { .are_pods = true };
	CLEANUP(json_free) struct json *pod = json_new_object();
	struct json *metadata = json_add_object(pod, "metadata");
	struct json *labels = json_add_object(metadata, "labels");
	char key[16];

	(void)state;
	json_add_text(metadata, "uid", "u");
	for (unsigned i = 0; i <= LABELS_MAX; i++) {
		TEXT_FORMAT(key, "%u", i);
		json_add_text(labels, key, "");
	}
	assert_int_equal(objects_take(&pods, API_PUT, pod), 1);
	assert_non_null(objects_find(&pods, "u"));
}

static void test_a_merge_is_due_again_only_when_the_annotation_changes(void **state)
{
	CLEANUP(objects_clear) struct objects pods = { .are_pods = true };

	(void)state;
	put(&pods, "{'metadata': {'uid': 'u'}}");
	objects_find(&pods, "u")->writes.settled = true;
	put(&pods, "{'metadata': {'uid': 'u', 'resourceVersion': '2'}}");
	assert_true(objects_find(&pods, "u")->writes.settled);
	put(&pods,
	    "{'metadata': {'uid': 'u', 'annotations': {'" NETWORK_STATUS_ANNOTATION "': '[]'}}}");
	assert_false(objects_find(&pods, "u")->writes.settled);
}

static void test_the_order_of_labels_is_no_change(void **state)
{
	CLEANUP(objects_clear) struct objects all = { 0 };

	(void)state;
	put(&all, "{'metadata': {'name': 'n', 'labels': {'a': '1', 'b': '2', 'c': '3'}}}");
	assert_int_equal(
		put(&all, "{'metadata': {'name': 'n', 'labels': {'c': '3', 'b': '2', 'a': '1'}}}"),
		0);
	assert_int_equal(
		put(&all, "{'metadata': {'name': 'n', 'labels': {'c': '3', 'b': '2', 'd': '1'}}}"),
		1);
}

static void test_an_object_goes_only_when_a_whole_list_lacks_it(void **state)
{
	CLEANUP(objects_clear) struct objects namespaces = { 0 };

	(void)state;
	assert_int_equal(put(&namespaces, "{'metadata': {'name': 'b'}}"), 1);
	assert_int_equal(put(&namespaces, "{'metadata': {'name': 'a'}}"), 1);
	objects_take(&namespaces, API_LIST_BEGIN, NULL);
	assert_int_equal(put(&namespaces, "{'metadata': {'name': 'b', 'resourceVersion': '2'}}"),
			 0);
	assert_non_null(objects_find(&namespaces, "a"));
	assert_int_equal(objects_take(&namespaces, API_LIST_END, NULL), 1);
	assert_null(objects_find(&namespaces, "a"));
	assert_int_equal(put(&namespaces, "{'metadata': {'name': 'b', 'labels': {'x': 1}}}"), 1);
	assert_null(objects_find(&namespaces, "b"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_merge_changes_only_vfplugs_entries),
		cmocka_unit_test(test_multus_keeps_an_entry_that_tells_the_same),
		cmocka_unit_test(test_only_one_entry_is_the_default),
		cmocka_unit_test(test_a_pod_has_the_labels_that_its_runtime_would_report),
		cmocka_unit_test(test_a_pod_with_too_many_labels_is_still_followed),
		cmocka_unit_test(test_a_merge_is_due_again_only_when_the_annotation_changes),
		cmocka_unit_test(test_the_order_of_labels_is_no_change),
		cmocka_unit_test(test_an_object_goes_only_when_a_whole_list_lacks_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
