/* SPDX-License-Identifier: Apache-2.0 */
/* The shares of constructed HCAs, through reloads. */
#include "unit.h"

#include <net/if_arp.h>

#include "base/jobs.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/text.h"
#include "core/attachment_list.h"
#include "core/availability.h"
#include "core/inventory.h"
#include "core/num_vfs.h"
#include "core/provision.h"
#include "core/view.h"

#define PF "0000:3b:00.0"
#define VF "0000:3b:00.2"
#define SHARED(pci, max) \
	"{name: hca, mode: shared, selectors: {pciAddresses: ['" pci "']}, rdmaHcaMax: " #max "}"

static const struct source_type *const no_sources[] = { NULL };
static struct core core;
static struct config *config;

static void ignore(void *userdata)
{
	(void)userdata;
}

static struct device *plug(const char *id, uint16_t link_type)
{
	struct device *device = device_ensure(&core, id);

	assert_non_null(device);
	device->present = true;
	device->info.ifindex = (int)core.device_count;
	device->info.up = true;
	device->info.hardware.link_type = link_type;
	TEXT_COPY(device->info.hardware.pci, id);
	device->info.rdma = (struct rdma_device){ .name = "mlx5_0",
						  .node_guid = 1,
						  .nodes[0].path = "/dev/infiniband/uverbs0" };
	return device;
}

static struct device *plug_vf(void)
{
	struct device *pf = plug(PF, ARPHRD_INFINIBAND), *vf = plug(VF, ARPHRD_INFINIBAND);

	pf->info.num_vfs = 1;
	pf->info.total_vfs = 8;
	vf->info.hardware.is_vf = true;
	TEXT_COPY(vf->info.hardware.pf_pci, PF);
	return vf;
}

static void reload(const char *pool)
{
	char text[256];

	TEXT_FORMAT(text, "pools: [%s]", pool);
	config_free(&config);
	assert_int_equal(config_load_text("test", text, strlen(text), &config, NULL), 0);
	core.config = config;
	inventory_assign_pools(&core);
	inventory_prune(&core);
}

static struct attachment *attach(const char *id)
{
	struct device *share = device_find(&core, id);
	struct lease *lease = calloc(1, sizeof(*lease));

	assert_true(share && lease);
	lease->kind = LEASE_HCA;
	lease->rdma.device = share->info.rdma;
	lease->pool = strdup("hca");
	lease->owner.namespace = strdup("ml");
	lease->owner.name = strdup("workload");
	return attachment_new(&core, share, NULL, &lease);
}

static void give_back(struct attachment *attachment)
{
	attachment_free(attachment);
	inventory_assign_pools(&core);
}

/* Now, or after a release that is under way. */
static size_t count_on_offer(void)
{
	CLEANUP(candidates_clear) struct candidates candidates = { 0 };
	size_t count = 0;

	assert_int_equal(candidates_list(&core, &candidates), 0);
	for (size_t i = 0; i < candidates.count; i++)
		count += candidates.items[i].availability == CANDIDATE_FREE ||
			 candidates.items[i].availability == CANDIDATE_SOON;
	return count;
}

static int set_up(void **state)
{
	(void)state;
	core = (struct core){ .rdma_mode = RDMA_SHARED,
			      .paths.runtime_dir = "/nonexistent",
			      .sources = no_sources };
	core.scans_done = 1;
	assert_int_equal(loop_new(&core.loop), 0);
	assert_int_equal(jobs_new(NULL, NULL, NULL, &core.jobs), 0);
	return watch_new_timer(core.loop, ignore, NULL, &core.reconcile_timer);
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
	return 0;
}

static void test_held_shares_count_towards_a_lowered_limit(void **state)
{
	struct attachment *first, *third, *fourth;

	(void)state;
	plug(PF, ARPHRD_INFINIBAND);
	reload(SHARED(PF, 4));
	first = attach(PF ":0");
	third = attach(PF ":2");
	fourth = attach(PF ":3");
	assert_int_equal(count_on_offer(), 1);

	reload(SHARED(PF, 2));
	assert_int_equal(count_on_offer(), 0);
	first->state = ATTACHMENT_RELEASING;
	assert_int_equal(count_on_offer(), 0);
	first->state = ATTACHMENT_RESERVED;
	give_back(first);
	assert_int_equal(count_on_offer(), 0);
	give_back(third);
	assert_int_equal(count_on_offer(), 1);
	give_back(fourth);
	assert_int_equal(count_on_offer(), 2);
}

static void test_hca_whose_link_has_left_the_host_is_not_shared(void **state)
{
	struct device *hca = plug(PF, ARPHRD_ETHER);
	const char *reason;

	(void)state;
	reload(SHARED(PF, 2));
	assert_int_equal(count_on_offer(), 2);

	/* A PF's link type is known only from its link. */
	hca->info.ifindex = 0;
	hca->info.hardware.link_type = 0;
	inventory_assign_pools(&core);
	assert_int_equal(count_on_offer(), 0);
	assert_int_equal(device_state(&core, hca, &reason), DEVICE_UNAVAILABLE);
	assert_string_equal(reason, "it has no link on the host");
}

static void test_hca_is_not_leased_whole_while_a_share_is_held(void **state)
{
	struct attachment *share;

	(void)state;
	plug(PF, ARPHRD_INFINIBAND);
	reload(SHARED(PF, 2));
	share = attach(PF ":1");
	reload("{name: whole, mode: hostDevice, selectors: {linkTypes: ib}}");
	assert_int_equal(count_on_offer(), 0);
	give_back(share);
	assert_int_equal(count_on_offer(), 1);
}

static void test_vf_is_not_bound_to_vfio_while_a_share_is_held(void **state)
{
	struct attachment *share;

	(void)state;
	plug_vf();
	reload(SHARED(VF, 2));
	share = attach(VF ":1");
	reload("{name: dpdk, deviceType: vfio-pci, selectors: {linkTypes: ib}}");
	assert_false(provision_is_pending(&core));
	give_back(share);
	assert_true(provision_is_pending(&core));
}

static void test_vf_is_not_removed_while_a_share_is_held(void **state)
{
	const struct device *vf = plug_vf();
	struct attachment *share;

	(void)state;
	reload(SHARED(VF, 2));
	share = attach(VF ":1");
	reload("{name: vfs, numVfs: 4, selectors: {rootDevices: ['" PF "']}}");
	assert_false(num_vfs_wants_back(&core, vf));
	give_back(share);
	assert_true(num_vfs_wants_back(&core, vf));
}

static void assert_hca_row(const char *state, uint32_t free_shares, const char *reason, size_t rows)
{
	CLEANUP(json_free) struct json *status = json_new_object();
	size_t counts[DEVICE_STATE_COUNT];
	const struct json *row;
	uint32_t count;

	status_to_json(&core, status);
	row = json_at(json_get(status, "devices"), 0);
	assert_string_equal(json_get_text(row, "state"), state);
	assert_string_equal(json_get(row, "reason") ? json_get_text(row, "reason") : "", reason);
	assert_int_equal(json_to_u32(json_get(row, "free_shares"), &count), 0);
	assert_int_equal(count, free_shares);
	assert_int_equal(json_length(json_get(status, "devices")), rows);
	/* What the pool's row and vfplug_pool_devices say. */
	view_count_devices(&core, "hca", counts);
	assert_int_equal(counts[DEVICE_FREE], free_shares);
}

static void test_hca_is_free_only_while_a_share_is(void **state)
{
	struct attachment *first, *second;

	(void)state;
	plug(PF, ARPHRD_INFINIBAND);
	reload(SHARED(PF, 2));
	first = attach(PF ":0");
	second = attach(PF ":1");
	first->state = second->state = ATTACHMENT_ATTACHED;
	assert_hca_row("unavailable", 0, "none of its shares is free: 2 attached", 3);
	second->state = ATTACHMENT_QUARANTINED;
	assert_hca_row("unavailable", 0, "none of its shares is free: 1 attached, 1 quarantined",
		       3);
	give_back(second);
	assert_hca_row("free", 1, "", 2);
	assert_int_equal(strv_add(&core.cordons.devices, PF ":1"), 0);
	assert_hca_row("unavailable", 0, "none of its shares is free: 1 attached, 1 unavailable",
		       3);
}

static void test_shares_stay_cordoned_when_their_hca_changes_pool(void **state)
{
	(void)state;
	plug(PF, ARPHRD_INFINIBAND);
	reload(SHARED(PF, 2));
	assert_int_equal(cordons_add_member(&core.cordons, PF, "former"), 0);
	assert_int_equal(count_on_offer(), 0);
	assert_hca_row("unavailable", 0, "its former pool is cordoned", 1);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_held_shares_count_towards_a_lowered_limit),
		TEST(test_hca_whose_link_has_left_the_host_is_not_shared),
		TEST(test_hca_is_not_leased_whole_while_a_share_is_held),
		TEST(test_vf_is_not_bound_to_vfio_while_a_share_is_held),
		TEST(test_vf_is_not_removed_while_a_share_is_held),
		TEST(test_hca_is_free_only_while_a_share_is),
		TEST(test_shares_stay_cordoned_when_their_hca_changes_pool),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
