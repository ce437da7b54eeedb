/* SPDX-License-Identifier: Apache-2.0 */
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "fresh_host.h"
#include "kernel/scan/udevd.h"

#define LINK 50

static void write_database(const char *properties)
{
	shell("mkdir -p /run/udev/data && printf 'I:1\\n%sV:1\\n' > /run/udev/data/n%d", properties,
	      LINK);
}

static void test_udevd_serves_only_the_namespace_of_its_socket(void **state)
{
	const struct sockaddr_un address = { .sun_family = AF_UNIX,
					     .sun_path = "/run/udev/control" };
	CLEANUP(fd_close) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	(void)state;
	shell("mkdir /run/udev");
	assert_false(udevd_serves_host());
	assert_int_equal(bind(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(fd, 1), 0);
	assert_true(udevd_serves_host());
	assert_int_equal(unshare(CLONE_NEWNET), 0);
	assert_false(udevd_serves_host());
}

static void test_link_is_finished_only_after_its_rename(void **state)
{
	(void)state;
	shell("ip link add v0 index %d type veth", LINK);
	assert_false(udevd_has_finished(LINK, "v0"));
	write_database("E:ID_PROCESSING=1\\n");
	assert_false(udevd_has_finished(LINK, "v0"));
	write_database("E:ID_RENAMING=1\\n");
	assert_false(udevd_has_finished(LINK, "v0"));
	write_database("");
	assert_true(udevd_has_finished(LINK, "v0"));
}

static void test_stale_name_or_ifindex_is_not_finished(void **state)
{
	(void)state;
	shell("ip link add v0 index %d type veth", LINK);
	write_database("");
	assert_false(udevd_has_finished(LINK + 1, "v0"));
	shell("ip link set v0 name v1");
	assert_false(udevd_has_finished(LINK, "v0"));
	assert_true(udevd_has_finished(LINK, "v1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FRESH_TEST(test_udevd_serves_only_the_namespace_of_its_socket),
		FRESH_TEST(test_link_is_finished_only_after_its_rename),
		FRESH_TEST(test_stale_name_or_ifindex_is_not_finished),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
