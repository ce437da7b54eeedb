/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/ip/host_addressing.h"
#include "kernel/ip/host_sysctl_keys.h"

/* Leases hold this form, so later releases must still read it. */
static const char sample[] =
	"{'addresses':[{'address':'192.0.2.9/24','peer':'192.0.2.8','broadcast':'192.0.2.255',"
	"'label':'nic0:web','scope':253,'protocol':9,'flags':512,'metric':7,"
	"'valid_until_sec':900,'preferred_until_sec':0},{'address':'2001:db8::1/64'}],"
	"'routes':[{'to':'2001:db8:5::/48','from':'2001:db8::/64','source':'2001:db8::1',"
	"'table':70000,'metric':5,'type':1,'protocol':4,'preference':1,'valid_until_sec':900,"
	"'lock':4,'mtu':1300,'congestion_control':'reno','hops':[{'gateway':'fe80::1'}]},"
	"{'to':'10.0.0.0/8','table':254,'type':1,'scope':200,'tos':16,'hops':[{},"
	"{'ifindex':4,'gateway':'192.0.2.1','extra_weight':2,'realms':3,'onlink':true}]}],"
	"'neighbours':[{'address':'192.0.2.1','mac':'02:00:00:00:00:01','protocol':4},"
	"{'address':'2001:db8::7','flags':8}]}";

/* Takes ' for ", and leaves the real text in `text`. */
static int load(const char *quoted, struct buffer *text, struct host_addressing **ret)
{
	CLEANUP(json_free) struct json *json = NULL;

	for (; *quoted; quoted++)
		buffer_add(text, *quoted == '\'' ? "\"" : quoted, 1);
	assert_int_equal(json_parse(text->data, text->length, &json, NULL), 0);
	return host_addressing_from_json(json, ret);
}

static void test_the_stored_form_is_read_and_written_unchanged(void **state)
{
	CLEANUP(host_addressing_free) struct host_addressing *addressing = NULL;
	CLEANUP(json_free) struct json *json = json_new_object();
	CLEANUP(buffer_clear) struct buffer before = { 0 };
	CLEANUP(buffer_clear) struct buffer after = { 0 };

	(void)state;
	assert_int_equal(load(sample, &before, &addressing), 0);
	host_addressing_to_json(addressing, json);
	assert_int_equal(json_format(json, false, &after), 0);
	assert_string_equal(after.data, before.data);
}

static void test_a_damaged_form_is_refused(void **state)
{
	static const char *const damaged[] = {
		"{}",
		"{'addresses':[],'routes':[],'neighbours':{}}",
		"{'addresses':[],'routes':[],'neighbours':[{'address':'::1','mac':'x'}]}",
		"{'addresses':[1],'routes':[]}",
		"{'addresses':[{'address':'192.0.2.9/24','peer':'::1'}],'routes':[]}",
		"{'addresses':[{'address':'192.0.2.9/24','scope':256}],'routes':[]}",
		"{'addresses':[{'address':'192.0.2.9/24','label':'0123456789abcdef'}],'routes':[]}",
		"{'addresses':[],'routes':[{'to':'10.0.0.0/8','hops':[]}]}",
		"{'addresses':[],'routes':[{'to':'10.0.0.0/8','hops':[{},{'gateway':'x'}]}]}",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		CLEANUP(buffer_clear) struct buffer text = { 0 };
		struct host_addressing *addressing = NULL;

		assert_int_equal(load(damaged[i], &text, &addressing), -EINVAL);
		assert_null(addressing);
	}
}

/* A lease has the values alone. */
static void test_sysctls_keep_their_places(void **state)
{
	uint32_t hash = TEXT_HASH_START;

	(void)state;
	assert_true(host_sysctl_key_count >= 121);
	for (size_t i = 0; i < 121; i++)
		hash = text_hash(text_hash(hash, host_sysctl_keys[i].directory),
				 host_sysctl_keys[i].name);
	assert_int_equal(hash, 0xc8dc22d8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_stored_form_is_read_and_written_unchanged),
		cmocka_unit_test(test_a_damaged_form_is_refused),
		cmocka_unit_test(test_sysctls_keep_their_places),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
