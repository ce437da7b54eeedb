/* SPDX-License-Identifier: Apache-2.0 */
/* All that a new kind and a new step take. The tables here replace the daemon's, and the code that
 * stores, attaches, checks and releases a lease is the daemon's own. */
#include "unit.h"

#include "model/kinds.h"

#define DEVICE_TYPE_TOY ((enum device_type)99)

#undef KINDS
#define KINDS(ROW)                                                 \
	ROW(LEASE_HCA, hca, DEVICE_TYPE_NETDEVICE, 0, KIND_SHARED) \
	ROW(LEASE_TOY, toy, DEVICE_TYPE_TOY, 0, KIND_SHARED)

#include "attach/kind_ops.c" /* NOLINT(bugprone-suspicious-include) */
#include "model/kind.c" /* NOLINT(bugprone-suspicious-include) */

#include "attach/lease_op.h"
#include "base/file.h"
#include "config/config.h"
#include "ipam/address_table.h"
#include "kernel/netlink/netlink.h"
#include "store/lease_file.h"

/* The device: one setting, which the baseline keeps in its admin MAC. */
static struct toy {
	struct hwaddr setting;
	bool busy;
	bool stuck;
} toy;

static const struct hwaddr host_setting = { 1, { 1 } }, workload_setting = { 1, { 2 } };

static int save(const struct lease_op *op, struct baseline *baseline, struct error *error)
{
	(void)op, (void)error;
	baseline->vf.admin_mac = toy.setting;
	return 0;
}

static int apply(struct lease_op *op, struct error *error)
{
	(void)op, (void)error;
	toy.setting = workload_setting;
	return 0;
}

static int undo(struct lease_op *op, struct error *error)
{
	(void)error;
	if (!toy.stuck)
		toy.setting = op->lease->baseline->vf.admin_mac;
	return 0;
}

static int verify(struct lease_op *op, struct error *error)
{
	if (hwaddr_equal(&toy.setting, &op->lease->baseline->vf.admin_mac))
		return 0;
	return error_set(error, -EUCLEAN, "the toy is stuck");
}

static const struct step step_toy = {
	.name = "toy",
	.save = save,
	.apply = apply,
	.undo = undo,
	.verify = verify,
};

const struct listed_step steps[] = {
	{ &step_record, STEPS_ALWAYS }, { &step_toy, 0 },
	{ &step_up, STEPS_INTERFACE },	{ &step_ipam, STEPS_ALWAYS },
	{ &step_commit, STEPS_ALWAYS }, { NULL, 0 },
};
const size_t step_count = ARRAY_SIZE(steps) - 1;

static int find(struct lease_op *op, struct error *error)
{
	(void)op;
	return toy.busy ? error_set(error, -EBUSY, "the toy is busy") : 0;
}

static int check(struct lease_op *op, struct error *error)
{
	(void)op, (void)error;
	return hwaddr_equal(&toy.setting, &workload_setting) ? CHECK_IN_PLACE : CHECK_ON_HOST;
}

const struct kind_ops toy_ops = { .own_step = &step_toy, .find = find, .check = check };

static char directory[32];
static const struct paths paths = { directory, directory, directory };
static struct lease *leased;
static struct error failure;
static bool try_another;

static int run(int (*work)(struct lease_op *op, struct error *error))
{
	static struct address_table addresses = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct lease_op op = LEASE_OP_NONE;
	int r;

	op.addresses = &addresses;
	op.paths = &paths;
	op.lease = leased;
	r = work(&op, &failure);
	try_another = op.try_another;
	netlink_free(&op.host);
	return r;
}

static int take_lease(struct lease_file_entry *entry, void *userdata)
{
	(void)userdata;
	leased = TAKE_PTR(entry->lease);
	return 0;
}

/* Leaves `leased` as a restart would find it. */
static void reload(void)
{
	lease_free(&leased);
	assert_int_equal(lease_file_load(directory, "boot", take_lease, NULL, NULL), 0);
}

static int set_up(void **state)
{
	const struct pool pool = { .mode = POOL_SHARED, .device_type = DEVICE_TYPE_TOY };
	const struct lease lease = {
		.token = "0123456789abcdef",
		.boot_id = "boot",
		.owner = { .source = "control",
			   .id = "pod",
			   .namespace = "ml",
			   .name = "pod",
			   .liveness_path = "/run/netns/pod",
			   .netns_cookie = 1,
			   .interface_count = 1 },
		.kind = pool_kind(&pool, ARPHRD_ETHER),
		.hardware = { .id = "toy0:0" },
		.pool = "toys",
		.policy = "toys",
		.settings = { .name = "net1", .network = "toys" },
	};

	(void)state;
	toy = (struct toy){ .setting = host_setting };
	TEXT_COPY(directory, "/tmp/vfplug-test-XXXXXX");
	return mkdtemp(directory) ? lease_copy(&lease, &leased) : -1;
}

static int tear_down(void **state)
{
	(void)state;
	lease_free(&leased);
	shell("rm -rf %s", directory);
	return 0;
}

static void test_a_new_kind_is_attached_stored_and_released(void **state)
{
	(void)state;
	assert_int_equal(run(lease_op_attach), 0);
	assert_true(hwaddr_equal(&toy.setting, &workload_setting));
	shell("grep -q '\"kind\":\"toy\"' %s/leases/toy0:0@1.json", directory);
	reload();
	assert_int_equal(leased->kind, LEASE_TOY);
	assert_int_equal(leased->phase, LEASE_ATTACHED);

	assert_int_equal(run(lease_op_release), 0);
	assert_true(hwaddr_equal(&toy.setting, &host_setting));
	reload();
	assert_null(leased);
}

static void test_a_kind_that_finds_its_device_busy_has_another_tried(void **state)
{
	(void)state;
	toy.busy = true;
	assert_int_equal(run(lease_op_attach), -EBUSY);
	assert_true(try_another);
	assert_true(hwaddr_equal(&toy.setting, &host_setting));
}

static void test_a_device_that_its_kind_finds_on_the_host_is_attached_again(void **state)
{
	(void)state;
	assert_int_equal(run(lease_op_attach), 0);
	toy.setting = host_setting;
	assert_int_equal(run(lease_op_check), 0);
	assert_true(hwaddr_equal(&toy.setting, &workload_setting));
}

static void test_a_step_that_does_not_read_back_quarantines_the_device(void **state)
{
	(void)state;
	assert_int_equal(run(lease_op_attach), 0);
	toy.stuck = true;
	assert_int_equal(run(lease_op_release), -EUCLEAN);
	assert_string_equal(failure.message, "the toy is stuck");
	reload();
	assert_int_equal(leased->phase, LEASE_QUARANTINED);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_new_kind_is_attached_stored_and_released),
		TEST(test_a_kind_that_finds_its_device_busy_has_another_tried),
		TEST(test_a_device_that_its_kind_finds_on_the_host_is_attached_again),
		TEST(test_a_step_that_does_not_read_back_quarantines_the_device),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
