/* SPDX-License-Identifier: Apache-2.0 */
#include "../unit/unit.h"

#include "attach/provision.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "model/paths.h"
#include "store/mtu_change.h"

/* A veth plays the PF, and the runtime directory has room for one small file. */
#define PF "pf0"
#define RUNTIME_DIR "/run/small"
#define FILLER RUNTIME_DIR "/filler"

static const struct paths paths = { .runtime_dir = RUNTIME_DIR };
static struct mtu_change stored;
static struct error error;

static uint32_t mtu(void)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	assert_int_equal(file_read("/sys/class/net/pf0/mtu", 16, &text), 0);
	return (uint32_t)strtoul(buffer_text(&text), NULL, 10);
}

static int change_to(uint32_t to)
{
	const struct mtu_change change = { .original = 1500, .from = mtu(), .to = to };

	return provision_mtu(&paths, PF, &change, &stored, &error);
}

static int set_up(void **state)
{
	(void)state;
	assert_non_null(getenv("VFPLUG_SANDBOX"));
	shell("ip link add pf0 type veth peer name far0 && mkdir " RUNTIME_DIR
	      " && mount -t tmpfs -o nr_blocks=1 tmpfs " RUNTIME_DIR);
	stored = (struct mtu_change){ 0 };
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	shell("ip link delete pf0 && umount " RUNTIME_DIR " && rmdir " RUNTIME_DIR);
	return 0;
}

static void test_a_full_disk_leaves_the_mtu_alone(void **state)
{
	(void)state;
	shell("echo >" FILLER);
	assert_int_equal(change_to(9000), -ENOSPC);
	assert_int_equal(mtu(), 1500);
	assert_int_equal(stored.original, 0);

	shell("rm " FILLER);
	assert_int_equal(change_to(9000), 0);
	assert_int_equal(mtu(), 9000);
}

static void test_a_full_disk_keeps_the_original_and_the_way_back(void **state)
{
	(void)state;
	assert_int_equal(change_to(9000), 0);
	assert_int_equal(change_to(4000), -ENOSPC);
	assert_int_equal(mtu(), 9000);
	assert_int_equal(mtu_change_load(RUNTIME_DIR, PF).original, 1500);

	assert_int_equal(change_to(1500), 0);
	assert_int_equal(mtu(), 1500);
	shell("rmdir " RUNTIME_DIR "/pfs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_a_full_disk_leaves_the_mtu_alone, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			test_a_full_disk_keeps_the_original_and_the_way_back, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
