/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/array.h"
#include "base/error.h"
#include "ipam/cni_network.h"
#include "model/settings.h"

#define ROUTES "\"routes\": [{\"dst\": \"10.0.0.0/8\"}, {\"dst\": \"fd00::/8\"}]"

static void check(const char *ipam, const char *requested, const char *gateway, size_t route_count)
{
	CLEANUP(addressing_clear) struct addressing addressing = { 0 };
	struct address *address = ARRAY_ADD(addressing.addresses, addressing.address_count);
	struct error error;

	assert_int_equal(prefix_parse(requested, &address->prefix), 0);
	assert_int_equal(cni_network_apply(ipam, &addressing, &error), 0);
	assert_int_equal(addressing.address_count, 1);
	assert_string_equal(ip_text(&addressing.addresses[0].gateway).text, gateway);
	assert_int_equal(addressing.route_count, route_count);
}

static void test_host_local_gives_the_gateway_of_the_range(void **state)
{
	static const char ipam[] =
		"{\"ranges\": [[{\"subnet\": \"192.0.2.0/24\", \"rangeEnd\": \"192.0.2.99\"},"
		"{\"subnet\": \"192.0.2.0/24\", \"rangeStart\": \"192.0.2.100\", \"gateway\": \"192.0.2.254\"}],"
		"[{\"subnet\": \"2001:db8::/64\"}]], " ROUTES "}";

	(void)state;
	check(ipam, "192.0.2.7/24", "192.0.2.1", 1);
	check(ipam, "192.0.2.107/24", "192.0.2.254", 1);
	check(ipam, "2001:db8::7/64", "2001:db8::1", 1);
	check(ipam, "198.51.100.7/24", "", 0);
	check(ipam, "192.0.2.1/24", "", 0);
	check("{\"subnet\": \"192.0.2.128/25\"}", "192.0.2.200/25", "192.0.2.129", 0);
}

static void test_other_plugins_give_what_is_written(void **state)
{
	(void)state;
	check("{\"range\": \"192.0.2.5-192.0.2.9/24\", \"gateway\": \"192.0.2.2\", " ROUTES "}",
	      "192.0.2.77/24", "192.0.2.2", 1);
	check("{\"ipRanges\": [{\"range\": \"192.0.2.0/24\"}], \"gateway\": \"192.0.2.2\"}",
	      "192.0.2.77/24", "192.0.2.2", 0);
	check("{\"addresses\": [{\"address\": \"192.0.2.5/24\", \"gateway\": \"192.0.2.3\"}]}",
	      "192.0.2.77/24", "192.0.2.3", 0);
	check("{\"type\": \"static\", " ROUTES "}", "192.0.2.77/24", "", 1);
	check("{\"type\": \"dhcp\"}", "192.0.2.77/24", "", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_host_local_gives_the_gateway_of_the_range),
		cmocka_unit_test(test_other_plugins_give_what_is_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
