/* SPDX-License-Identifier: Apache-2.0 */
/* The steps that involve a PF, against each driver's rules. */
#include <unistd.h>

#include "attach/drift.h"
#include "attach/steps.h"
#include "base/text.h"
#include "fake_pf.h"
#include "model/driver.h"

#define assert_done(call)                                                          \
	do {                                                                       \
		if ((call) < 0)                                                    \
			fail_msg("line %d, driver %s: %s", __LINE__, vf.pf_driver, \
				 failure.message);                                 \
	} while (0)

static const struct card card_unknown = { .driver = "acme",
					  .shows_chosen_mac = true,
					  .iavf = true };
static const struct card card_unknown_unlisted = { .driver = "acme", .no_list = true };
static const struct card *const listing_cards[] = {
	&card_igb, &card_ixgbe, &card_i40e, &card_ice, &card_mlx5, &card_bnxt, &card_unknown,
};
static const struct card *const unlisted_cards[] = { &card_idpf, &card_virtio,
						     &card_unknown_unlisted };

static char directory[] = "/tmp/vfplug-test-XXXXXX";
static struct paths paths = { .runtime_dir = directory };
static struct error failure;
static struct baseline baseline;
static struct lease lease;
static struct lease_op op;

static void start(const struct card *card)
{
	fake_pf_start(card);
	lease = (struct lease){
		.hardware = { .id = "0000:01:10.0",
			      .pci = "0000:01:10.0",
			      .link_type = card->infiniband ? ARPHRD_INFINIBAND : ARPHRD_ETHER,
			      .is_vf = true,
			      .vf_index = 1,
			      .pf_pci = "0000:01:00.0",
			      .pf_name = "ens1" },
		.baseline = &baseline,
	};
	op = (struct lease_op){
		.lease = &lease, .paths = &paths, .host = &pf, .info.pf_ifindex = PF_IFINDEX
	};
	TEXT_COPY(op.info.pf_driver, card->driver);
}

static void ask(enum vf_setting setting, uint32_t value)
{
	lease.settings.vf.present[setting] = true;
	lease.settings.vf.value[setting] = value;
}

static void look(void)
{
	op.link = pf.no_link ? (struct link){ 0 }
			     : (struct link){ .ifindex = VF_IFINDEX, .mac = pf.link };
	op.info.no_carrier = pf.no_carrier;
}

static int attach(void)
{
	baseline = (struct baseline){ 0 };
	look();
	if (step_vf.save(&op, &baseline, &failure) < 0 ||
	    step_mac.save(&op, &baseline, &failure) < 0 || step_vf.apply(&op, &failure) < 0 ||
	    step_mac.apply(&op, &failure) < 0 ||
	    (!pf.no_link && link_set_up(&pf, VF_IFINDEX, true, &failure) < 0))
		return -1;
	/* A link that comes up announces its MAC. */
	if (pf.card.iavf && !pf.no_link && hwaddr_is_zero(&pf.admin))
		pf.admin = pf.link;
	lease.pod_mac = pf.no_link ? lease.settings.mac : pf.link;
	return 0;
}

/* In one pass: the daemon's second is for what others do meanwhile. */
static int release(void)
{
	pf.up = false;
	look();
	if (step_mac.undo(&op, &failure) < 0 || step_vf.undo(&op, &failure) < 0)
		return -1;
	fake_pf_end_reset();
	look();
	return step_mac.verify(&op, &failure) ?: step_vf.verify(&op, &failure);
}

static struct drift_repair repair(void)
{
	struct drift_repair result = { 0 };

	drift_repair(&vf, &lease, &pf.link, &result);
	assert_string_equal(result.failure.message, "");
	return result;
}

static void lend_and_take_back(const struct hwaddr *mac)
{
	const struct netlink before = pf;

	lease.settings.mac = *mac;
	assert_done(attach());
	fake_pf_end_reset();
	assert_true(fake_pf_can_send());
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (lease.settings.vf.present[i])
			assert_int_equal(pf.values[i], lease.settings.vf.value[i]);
	assert_true(!mac->length || (pf.bound && hwaddr_equal(&pf.link, mac)));
	assert_string_equal(repair().found.text, "");

	assert_done(release());
	assert_memory_equal(pf.values, before.values, sizeof(pf.values));
	assert_true(hwaddr_equal(&pf.link, &before.link));
	assert_false(pf.bound);
	assert_true(fake_pf_can_send());
}

/* The reset ends before each of the daemon's next calls in turn. */
static void test_every_card_lends_and_takes_back_whenever_its_reset_ends(void **state)
{
	static const int codes[] = { -EBUSY, -EAGAIN, -ENODEV };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(listing_cards); i++)
		for (int calls = 0; calls < (listing_cards[i]->iavf ? 24 : 1); calls++) {
			start(listing_cards[i]);
			pf.link_reset_calls = calls / 3;
			pf.link_busy_code = codes[calls % 3];
			lend_and_take_back(&(struct hwaddr){ 0 });
			ask(VF_VLAN, 100);
			ask(VF_MAX_TX_RATE, 100);
			ask(VF_SPOOF_CHECK, 1);
			lend_and_take_back(&(struct hwaddr){ 0 });
			lend_and_take_back(&MAC(1));
			ask(VF_TRUST, 1);
			lend_and_take_back(&MAC(2));
		}
}

static void test_announced_mac_is_as_good_as_none(void **state)
{
	(void)state;
	start(&card_i40e);
	assert_done(attach());
	assert_done(release());
	assert_true(hwaddr_equal(&pf.admin, &pf.link));

	pf.admin = MAC(7);
	assert_int_equal(step_vf.verify(&op, &failure), -EUCLEAN);
}

static void test_admin_mac_that_stays_on_mlx5_is_not_taken_for_an_announcement(void **state)
{
	(void)state;
	start(&card_mlx5);
	assert_done(attach());
	pf.admin = pf.link;
	assert_int_equal(step_vf.verify(&op, &failure), -EUCLEAN);
}

static void test_putting_no_mac_back_does_not_fight_the_announcement(void **state)
{
	const uint64_t before_usec = now_usec;

	(void)state;
	start(&card_ice);
	assert_done(attach());
	pf.admin = MAC(7);
	pf.bound = true;
	assert_int_equal(repair().restored, 1 << DRIFT_MAC);
	assert_false(pf.bound);
	assert_int_equal(repair().found.settings, 0);
	assert_int_equal(now_usec, before_usec);
}

static void test_link_changes_wait_for_a_reset_but_not_for_a_link_that_is_gone(void **state)
{
	static const int codes[] = { -EBUSY, -EAGAIN, -ENODEV };
	uint64_t before_usec;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		start(&card_ice);
		pf.link_reset_calls = 10;
		pf.link_busy_code = codes[i];
		start_reset();
		assert_done(link_set_mtu(&pf, VF_IFINDEX, 9000, &failure));
		start_reset();
		assert_done(link_set_mac(&pf, VF_IFINDEX, &MAC(1), &failure));
		start_reset();
		assert_done(link_set_up(&pf, VF_IFINDEX, true, &failure));
		assert_true(pf.up && pf.mtu == 9000 && hwaddr_equal(&pf.link, &MAC(1)));
		pf.link_reset_calls = INT32_MAX;
		start_reset();
		assert_int_equal(link_set_up(&pf, VF_IFINDEX, true, &failure), codes[i]);
	}
	before_usec = now_usec;
	assert_int_equal(link_set_up(&pf, 99, true, &failure), -ENODEV);
	assert_int_equal(now_usec, before_usec);
}

static void test_spoof_check_on_mlx5_lets_the_vf_send(void **state)
{
	(void)state;
	start(&card_mlx5);
	ask(VF_SPOOF_CHECK, 1);
	ask(VF_TRUST, 1);
	assert_done(attach());
	assert_true(fake_pf_can_send());
	for (uint8_t last = 0; last < 2; last++) {
		pf.admin = last ? MAC(7) : ZERO_MAC;
		assert_int_equal(repair().restored, 1 << DRIFT_MAC);
		assert_true(fake_pf_can_send());
	}
	assert_done(release());
	assert_true(hwaddr_is_zero(&pf.admin));
}

static void test_spoof_check_that_the_host_set_on_mlx5_lets_the_vf_send(void **state)
{
	(void)state;
	for (uint8_t last = 0; last < 2; last++) {
		const struct hwaddr admin = last ? MAC(7) : ZERO_MAC;

		start(&card_mlx5);
		pf.values[VF_SPOOF_CHECK] = 1;
		pf.admin = admin;
		assert_done(attach());
		assert_true(fake_pf_can_send());
		assert_int_equal(pf.link.bytes[5], last ? 7 : 0xb0);
		assert_int_equal(repair().found.settings, 0);
		assert_done(release());
		assert_true(hwaddr_equal(&pf.admin, &admin));
	}
}

static void test_spoof_check_on_mlx5_without_any_mac_is_refused(void **state)
{
	(void)state;
	start(&card_mlx5);
	pf.no_link = true;
	ask(VF_SPOOF_CHECK, 1);
	assert_true(attach() < 0);
	assert_contains(failure.message, "with spoofChk, driver mlx5_core drops all");
}

static void test_no_other_card_gets_an_admin_mac_unasked(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(listing_cards); i++) {
		start(listing_cards[i]);
		ask(VF_SPOOF_CHECK, !pf.card.checks_against_admin_mac);
		assert_done(attach());
		assert_false(pf.bound);
	}
}

static void test_clearing_gives_what_the_driver_gives_a_new_vf(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(listing_cards); i++) {
		struct netlink fresh;

		start(listing_cards[i]);
		fresh = pf;
		ask(VF_VLAN, 100);
		ask(VF_SPOOF_CHECK, pf.card.spoof_check_off);
		lease.settings.mac = MAC(1);
		assert_done(attach());
		assert_done(vf_clear(&vf, ARPHRD_ETHER, VF_IFINDEX, &failure));
		fake_pf_end_reset();
		assert_memory_equal(pf.values, fresh.values, sizeof(pf.values));
		assert_false(pf.bound || hwaddr_equal(&pf.admin, &MAC(1)));
		assert_true(fake_pf_can_send());
	}
}

static void test_clearing_writes_only_the_link_state_on_infiniband(void **state)
{
	(void)state;
	start(&card_ipoib);
	pf.values[VF_LINK_STATE] = IFLA_VF_LINK_STATE_DISABLE;
	assert_done(vf_clear(&vf, ARPHRD_INFINIBAND, VF_IFINDEX, &failure));
	assert_int_equal(pf.values[VF_LINK_STATE], IFLA_VF_LINK_STATE_AUTO);
	assert_int_equal(pf.writes, 1);
}

static void test_pf_without_a_list_lends_what_needs_no_pf(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(unlisted_cards); i++) {
		start(unlisted_cards[i]);
		ask(VF_VLAN, 0);
		ask(VF_TRUST, 0);
		lease.settings.mac = MAC(1);
		assert_done(attach());
		assert_true(hwaddr_equal(&pf.link, &MAC(1)));
		assert_false(drift_applies(&lease));
		assert_done(release());
		assert_done(vf_clear(&vf, ARPHRD_ETHER, VF_IFINDEX, &failure));
		assert_int_equal(pf.last_type, 0);
	}
}

static void test_pf_without_a_list_refuses_the_rest_by_name(void **state)
{
	(void)state;
	start(&card_idpf);
	ask(VF_VLAN, 100);
	assert_true(attach() < 0);
	assert_contains(failure.message, "driver idpf cannot do vlan=100");
	assert_done(release());

	start(&card_idpf);
	pf.no_link = true;
	lease.settings.mac = MAC(1);
	assert_true(attach() < 0);
	assert_contains(failure.message, "driver idpf cannot do mac=");
}

static void test_mac_binds_an_ice_vf_even_if_it_has_announced_it(void **state)
{
	(void)state;
	for (int run = 0; run < 32; run++) {
		start(&card_ice);
		pf.link_reset_calls = run / 8;
		pf.no_link = run & 1;
		pf.admin = run & 2 ? pf.link : ZERO_MAC;
		lease.settings.mac = run & 4 ? pf.link : MAC(1);
		ask(VF_VLAN, 100);
		assert_done(attach());
		assert_true(pf.bound && hwaddr_equal(&pf.admin, &lease.settings.mac));
		assert_true(pf.no_link || hwaddr_equal(&pf.link, &lease.settings.mac));
	}
}

static void test_8021ad_on_bnxt_arrives_stays_and_goes(void **state)
{
	(void)state;
	/* The host may have had the same tag on it. */
	for (uint32_t tag = 0; tag <= 100; tag += 100) {
		start(&card_bnxt);
		pf.values[VF_VLAN] = tag;
		ask(VF_VLAN, 100);
		ask(VF_VLAN_PROTO, VF_PROTO_8021AD);
		assert_done(attach());
		assert_int_equal(pf.values[VF_VLAN_PROTO], VF_PROTO_8021AD);
		assert_int_equal(repair().found.settings, 0);

		pf.values[VF_TRUST] = 1;
		assert_int_equal(repair().restored, 1 << VF_TRUST);
		pf.values[VF_VLAN] = 300;
		pf.values[VF_VLAN_PROTO] = VF_PROTO_8021Q;
		assert_int_equal(repair().restored, 1 << VF_VLAN);
		assert_int_equal(pf.values[VF_VLAN_PROTO], VF_PROTO_8021AD);
		assert_false(pf.was_untagged);

		assert_done(release());
		assert_memory_equal(pf.values, ((uint32_t[]){ tag, 0, VF_PROTO_8021Q }), 12);
	}
}

static void test_mac_that_bnxt_remembers_does_not_keep_a_vf_without_a_link_back(void **state)
{
	(void)state;
	start(&card_bnxt);
	pf.no_link = true;
	assert_done(attach());
	pf.admin = pf.link = MAC(7);
	assert_done(release());
	assert_done(vf_clear(&vf, ARPHRD_ETHER, 0, &failure));
	assert_false(pf.bound);
}

static void test_rate_that_needs_carrier_says_so(void **state)
{
	const struct card *const cards[] = { &card_ice, &card_igb, &card_ixgbe };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cards); i++) {
		start(cards[i]);
		ask(VF_VLAN, 100);
		ask(VF_MAX_TX_RATE, 100);
		assert_done(attach());
		pf.no_carrier = true;
		assert_true(release() < 0 && op.needs_carrier);
		assert_contains(failure.message, "while its PF ens1 has no carrier");
		assert_int_equal(pf.values[VF_VLAN], 0);
		pf.no_carrier = false;
		assert_done(release());
		assert_false(op.needs_carrier);
	}
}

static void test_list_that_the_kernel_cuts_is_not_waited_for(void **state)
{
	const uint64_t before_usec = now_usec;
	struct vf_state unused;
	struct vf far;

	(void)state;
	start(&card_mlx5);
	far = vf;
	far.index = 256;
	pf.vf_count = 300;
	assert_done(vf_read(&far, &unused, &failure));
	pf.listed_count = 256;
	lend_and_take_back(&MAC(1));
	assert_int_equal(vf_check_mac_unused(&vf, &MAC(0xf1), &failure), -EADDRINUSE);
	assert_int_equal(vf_read(&far, &unused, &failure), -ERANGE);
	assert_contains(failure.message, "only the first 256 VFs");
	assert_int_equal(now_usec, before_usec);

	pf.neighbour_hidden = true;
	assert_int_equal(vf_check_mac_unused(&vf, &MAC(0xf1), &failure), -EAGAIN);
}

static void check_table(const struct card *card, enum vf_setting setting, uint32_t value)
{
	const struct driver_traits *traits;
	const unsigned need = vf_setting_needs(setting, value);

	start(card);
	traits = driver_traits(card->driver, lease.hardware.link_type);
	if (setting == VF_VLAN_PROTO && !card->infiniband && !card->no_list)
		ask(VF_VLAN, 100);
	ask(setting, value);
	/* A protocol without a tag is not written. */
	if (setting == VF_VLAN_PROTO && card->infiniband)
		return;
	if (!(traits->may_lack & need) && (attach() < 0) != (bool)(traits->lacks & need))
		fail_msg("the table is wrong about %s on %s", needs_text(need).text, card->driver);
}

static void test_table_lacks_what_the_cards_refuse(void **state)
{
	const struct card *const cards[] = { &card_igb,	 &card_ixgbe,  &card_i40e,
					     &card_ice,	 &card_mlx5,   &card_bnxt,
					     &card_idpf, &card_virtio, &card_ipoib };
	static const uint32_t values[] = { 100, 3, VF_PROTO_8021AD, 10, 50, 1, 1, 2 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cards); i++) {
		for (enum vf_setting k = 0; k < VF_SETTING_COUNT; k++)
			check_table(cards[i], k, values[k]);
		check_table(cards[i], VF_SPOOF_CHECK, 0);
	}
}

static int make_directory(void **state)
{
	(void)state;
	return mkdtemp(directory) ? 0 : -1;
}

static int remove_directory(void **state)
{
	(void)state;
	shell("rm -r %s", directory);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_card_lends_and_takes_back_whenever_its_reset_ends),
		cmocka_unit_test(test_announced_mac_is_as_good_as_none),
		cmocka_unit_test(
			test_admin_mac_that_stays_on_mlx5_is_not_taken_for_an_announcement),
		cmocka_unit_test(test_putting_no_mac_back_does_not_fight_the_announcement),
		cmocka_unit_test(
			test_link_changes_wait_for_a_reset_but_not_for_a_link_that_is_gone),
		cmocka_unit_test(test_spoof_check_on_mlx5_lets_the_vf_send),
		cmocka_unit_test(test_spoof_check_that_the_host_set_on_mlx5_lets_the_vf_send),
		cmocka_unit_test(test_spoof_check_on_mlx5_without_any_mac_is_refused),
		cmocka_unit_test(test_no_other_card_gets_an_admin_mac_unasked),
		cmocka_unit_test(test_clearing_gives_what_the_driver_gives_a_new_vf),
		cmocka_unit_test(test_clearing_writes_only_the_link_state_on_infiniband),
		cmocka_unit_test(test_pf_without_a_list_lends_what_needs_no_pf),
		cmocka_unit_test(test_pf_without_a_list_refuses_the_rest_by_name),
		cmocka_unit_test(test_mac_binds_an_ice_vf_even_if_it_has_announced_it),
		cmocka_unit_test(test_8021ad_on_bnxt_arrives_stays_and_goes),
		cmocka_unit_test(
			test_mac_that_bnxt_remembers_does_not_keep_a_vf_without_a_link_back),
		cmocka_unit_test(test_rate_that_needs_carrier_says_so),
		cmocka_unit_test(test_list_that_the_kernel_cuts_is_not_waited_for),
		cmocka_unit_test(test_table_lacks_what_the_cards_refuse),
	};

	return cmocka_run_group_tests(tests, make_directory, remove_directory);
}
