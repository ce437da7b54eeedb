/* SPDX-License-Identifier: Apache-2.0 */
#include "unit.h"

#include "base/buffer.h"
#include "base/json.h"
#include "base/jobs.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/availability.h"
#include "core/commands.h"
#include "core/cordon.h"
#include "core/inventory.h"
#include "core/num_vfs.h"
#include "core/view.h"

#define PF "0000:3b:00.0"
#define VFS(count) "{name: p, selectors: {pfNames: ens2}, numVfs: " #count "}"

static const struct source_type *const no_sources[] = { NULL };
static struct core core;
static struct config *config;
static char state_dir[64];

static void ignore(void *userdata)
{
	(void)userdata;
}

static struct device *plug(const char *id)
{
	struct device *device = device_ensure(&core, id);
	struct hardware *hardware = &device->info.hardware;

	device->present = true;
	device->info.ifindex = (int)core.device_count;
	TEXT_COPY(hardware->pci, id);
	hardware->is_vf = !text_equal(id, PF);
	if (hardware->is_vf) {
		TEXT_COPY(hardware->pf_pci, PF);
		TEXT_COPY(hardware->pf_name, "ens2");
		device_find(&core, PF)->info.num_vfs++;
	} else {
		TEXT_COPY(hardware->name, "ens2");
		device->info.total_vfs = 8;
	}
	inventory_assign_pools(&core);
	return device;
}

static void reload(const char *pool)
{
	char text[256];

	TEXT_FORMAT(text, "pools: [%s]", pool);
	config_free(&config);
	assert_int_equal(config_load_text("test", text, strlen(text), &config, NULL), 0);
	core.config = config;
	inventory_assign_pools(&core);
}

static struct attachment *lend(struct device *device)
{
	struct lease *lease = calloc(1, sizeof(*lease));

	assert_non_null(lease);
	lease->hardware = device->info.hardware;
	lease->pool = strdup("p");
	lease->owner.namespace = strdup("ml");
	lease->owner.name = strdup("tenant");
	return attachment_new(&core, device, NULL, &lease);
}

static void expect_answer(const char *target, bool closed, const char *part)
{
	CLEANUP(json_free) struct json *result = json_new_object();
	CLEANUP(buffer_clear) struct buffer text = { 0 };

	assert_int_equal(core_cordon(&core, target, closed, result, NULL), 0);
	assert_int_equal(json_format(result, false, &text), 0);
	assert_contains(buffer_text(&text), part);
}

static int set_up(void **state)
{
	(void)state;
	TEXT_COPY(state_dir, "/tmp/vfplug-cordon-XXXXXX");
	core = (struct core){ .paths.runtime_dir = "/nonexistent",
			      .paths.state_dir = mkdtemp(state_dir),
			      .sources = no_sources };
	assert_int_equal(loop_new(&core.loop), 0);
	assert_int_equal(jobs_new(NULL, NULL, NULL, &core.jobs), 0);
	assert_int_equal(watch_new_timer(core.loop, ignore, NULL, &core.reconcile_timer), 0);
	reload(VFS(1));
	plug(PF);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	inventory_clear(&core);
	cordons_clear(&core.cordons);
	watch_free(&core.reconcile_timer);
	jobs_free(&core.jobs);
	loop_free(&core.loop);
	config_free(&config);
	shell("rm -r %s", state_dir);
	return 0;
}

static void test_a_pfs_cordon_is_stored_and_holds_for_later_vfs(void **state)
{
	struct device *vf;

	(void)state;
	expect_answer("ens2", true, "\"kind\":\"pf\",\"name\":\"" PF "\"");
	cordons_clear(&core.cordons);
	assert_int_equal(cordons_load(state_dir, &core.cordons, NULL), 0);
	vf = plug("0000:3b:00.2");
	assert_string_equal(cordon_reason(&core, vf), "its PF is cordoned");

	device_find(&core, PF)->present = false;
	inventory_prune(&core);
	expect_answer("3B:00.0", false, "\"pf\"");
	assert_null(cordon_reason(&core, vf));
	assert_int_equal(core_cordon(&core, PF, true, NULL, NULL), -ENOENT);
}

static void test_a_pf_is_drained_when_its_last_lease_ends(void **state)
{
	struct attachment *attachment = lend(plug("0000:3b:00.2"));
	struct cordon_view cordon;

	(void)state;
	expect_answer(PF, true, "\"devices\":[\"0000:3b:00.2\"],\"drained\":false");
	assert_true(view_cordon(&core, 0, &cordon) && cordon.held == 1);
	assert_false(view_cordon(&core, 1, &cordon));
	attachment_free(attachment);
	expect_answer(PF, true, "\"drained\":true");
}

static void test_a_whole_nic_counts_as_a_pf_once_its_vfs_are_in_a_pool(void **state)
{
	(void)state;
	reload("{name: h, mode: hostDevice, selectors: {ifNames: ens2}}");
	expect_answer("ens2", true, "\"device\"");
	reload("{name: h, mode: hostDevice, selectors: {ifNames: ens2}}, " VFS(1));
	expect_answer("ens2", true, "\"pf\"");
	assert_non_null(cordon_reason(&core, device_find(&core, PF)));
	expect_answer("ens2", false, "\"pf\"");
	assert_null(cordon_reason(&core, device_find(&core, PF)));
}

static void test_more_vfs_wait_for_a_drain_unless_the_card_cannot_make_them(void **state)
{
	CLEANUP(strv_clear) struct strv lines = { 0 };

	(void)state;
	lend(plug("0000:3b:00.2"));
	assert_null(num_vfs_awaited_pf(&core, config->pools));
	reload(VFS(9));
	assert_null(num_vfs_awaited_pf(&core, config->pools));
	reload(VFS(4));
	assert_string_equal(num_vfs_awaited_pf(&core, config->pools), "ens2");
	assert_int_equal(core_list_num_vfs_waits(&core, config, &lines), 0);
	assert_int_equal(lines.count, 1);
	assert_contains(lines.items[0],
			"waits for the PF to drain; run `vfplugctl cordon --wait ens2`");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_pfs_cordon_is_stored_and_holds_for_later_vfs),
		TEST(test_a_pf_is_drained_when_its_last_lease_ends),
		TEST(test_a_whole_nic_counts_as_a_pf_once_its_vfs_are_in_a_pool),
		TEST(test_more_vfs_wait_for_a_drain_unless_the_card_cannot_make_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
