/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/buffer.h"
#include "base/log.h"
#include "core/history.h"
#include "store/lease.h"

static void assert_logged(const struct lease *lease, const char *expected)
{
	CLEANUP(buffer_clear) struct buffer before = { 0 };
	CLEANUP(buffer_clear) struct buffer after = { 0 };

	log_recent(&before);
	history_log(LOG_INFO, "attached", lease, "attached");
	log_recent(&after);
	assert_non_null(strstr(buffer_text(&after) + before.length, expected));
}

static void test_vf_without_a_link_is_logged_with_its_mac_on_the_pf(void **state)
{
	struct baseline baseline = { .vf.admin_mac = { .length = 6 } };
	struct lease lease = { .kind = kind_by_name("vfio"),
			       .hardware = { .pci = "0000:41:10.0", .is_vf = true },
			       .baseline = &baseline };

	(void)state;
	assert_logged(&lease, "event=attached vf=0");
	baseline.vf.admin_mac.bytes[0] = 2;
	assert_logged(&lease, " mac=02:00:00:00:00:00 ");
	lease.settings.mac = (struct hwaddr){ .length = 6, .bytes = { 6 } };
	assert_logged(&lease, " mac=06:00:00:00:00:00 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_vf_without_a_link_is_logged_with_its_mac_on_the_pf),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
