/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/pci/vf_guid.h"

#include "attach/drift.h"
#include "fake_pf.h"

static struct error failure;

/* It takes everything, and neither MAC follows the other. */
static int set_up(void **state)
{
	(void)state;
	fake_pf_start(&(struct card){ .driver = "igb" });
	return 0;
}

static int apply_one(enum vf_setting setting, uint32_t value)
{
	struct vf_settings settings = { 0 };

	settings.present[setting] = true;
	settings.value[setting] = value;
	return vf_apply(&vf, &settings, &failure);
}

static struct vf_settings all_of(const uint32_t *values)
{
	struct vf_settings settings;

	memset(settings.present, true, sizeof(settings.present));
	memcpy(settings.value, values, sizeof(settings.value));
	return settings;
}

static void reach_macs(struct hwaddr admin, struct hwaddr link)
{
	assert_int_equal(vf_set_macs(&vf, VF_IFINDEX, &admin, &link, &failure), 0);
	assert_true(hwaddr_equal(&pf.admin, &admin));
	assert_true(hwaddr_equal(&pf.link, &link));
}

static void test_nothing_that_is_right_is_written(void **state)
{
	const struct vf_settings settings = all_of(pf.values);

	(void)state;
	assert_int_equal(vf_apply(&vf, &settings, &failure), 0);
	reach_macs(pf.admin, pf.link);
	assert_int_equal(pf.writes, 0);
}

static void test_vlan_0_is_never_sent_unasked(void **state)
{
	(void)state;
	assert_int_equal(apply_one(VF_VLAN_PROTO, VF_PROTO_8021AD), 0);
	assert_int_equal(apply_one(VF_TRUST, 1), 0);
	assert_int_equal(pf.writes, 1);
	assert_int_equal(pf.last_type, IFLA_VF_TRUST);
}

static void test_unwritten_part_of_an_attribute_keeps_its_value(void **state)
{
	const uint32_t expected[] = { 100, 5, VF_PROTO_8021AD, 10, 900, 1, 0, 0 };

	(void)state;
	assert_int_equal(apply_one(VF_VLAN, 100), 0);
	assert_int_equal(apply_one(VF_VLAN_PROTO, VF_PROTO_8021AD), 0);
	assert_int_equal(apply_one(VF_VLAN_QOS, 5), 0);
	assert_int_equal(apply_one(VF_MAX_TX_RATE, 900), 0);
	assert_int_equal(pf.last_type, IFLA_VF_TX_RATE);
	assert_int_equal(apply_one(VF_MIN_TX_RATE, 10), 0);
	assert_memory_equal(pf.values, expected, sizeof(expected));
}

static void test_refusal_names_setting_and_driver(void **state)
{
	(void)state;
	pf.card = card_igb;
	assert_int_equal(apply_one(VF_LINK_STATE, 2), -EOPNOTSUPP);
	assert_string_equal(failure.message,
			    "driver igb refused linkState=disable: Operation not supported");
}

static void test_all_are_tried_and_the_baseline_comes_back_on_igb(void **state)
{
	const struct vf_settings wanted = all_of((uint32_t[]){ 9, 1, 0x8100, 10, 50, 0, 1, 2 });
	struct vf_state baseline;

	(void)state;
	pf.card = card_igb;
	assert_int_equal(vf_read(&vf, &baseline, &failure), 0);
	assert_int_equal(vf_apply(&vf, &wanted, &failure), -EINVAL);
	assert_contains(failure.message, "refused minTxRate=10 maxTxRate=50");
	assert_int_equal(pf.values[VF_TRUST], 1);
	assert_int_equal(vf_apply(&vf, &baseline.settings, &failure), 0);
	assert_memory_equal(pf.values, baseline.settings.value, sizeof(pf.values));
}

static void test_reset_in_the_background_is_waited_for(void **state)
{
	static const int codes[] = { -EBUSY, -EAGAIN, 0 };
	const struct vf_settings wanted = all_of((uint32_t[]){ 9, 1, 0x88a8, 10, 50, 0, 1, 2 });

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		set_up(state);
		pf.reset_calls = 6;
		pf.busy_code = codes[i];
		assert_int_equal(vf_apply(&vf, &wanted, &failure), 0);
		assert_memory_equal(pf.values, wanted.value, sizeof(pf.values));
		assert_int_equal(pf.writes, 5);
		reach_macs(MAC(1), MAC(1));
	}
}

static void test_driver_that_stays_busy_fails_at_the_deadline(void **state)
{
	(void)state;
	pf.busy_calls = INT32_MAX;
	pf.busy_code = -EBUSY;
	assert_int_equal(apply_one(VF_TRUST, 1), -EBUSY);
	assert_contains(failure.message, "trust=on");
}

static void test_write_that_does_not_read_back_fails(void **state)
{
	(void)state;
	pf.forgetful = true;
	assert_int_equal(apply_one(VF_VLAN, 100), -EIO);
	assert_string_equal(failure.message, "driver igb accepted vlan=100 but reports vlan=0");
	assert_int_equal(vf_assign_mac(&vf, VF_IFINDEX, &MAC(1), &failure), -EIO);
}

static void test_missing_vf_is_no_device(void **state)
{
	const struct vf other = { .host = &pf, .pf_ifindex = PF_IFINDEX, .index = 2 };
	struct vf_state unused;

	(void)state;
	assert_int_equal(vf_read(&other, &unused, &failure), -ENODEV);
}

static void test_both_macs_are_set_whichever_order_the_driver_needs(void **state)
{
	const struct card cards[] = { card_mlx5, card_igb, { .takes_only_admin_mac = true } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cards); i++) {
		fake_pf_start(&cards[i]);
		reach_macs(MAC(1), MAC(1));
		assert_int_equal(vf_assign_mac(&vf, VF_IFINDEX, &MAC(2), &failure), 0);
		reach_macs(MAC(1), MAC(1));
		if (!pf.card.takes_only_admin_mac)
			reach_macs(ZERO_MAC, MAC(0xb0));
	}
}

static void test_assigning_binds_the_vf_and_restoring_frees_it(void **state)
{
	(void)state;
	pf.card = card_igb;
	for (uint32_t trust = 0; trust <= 1; trust++) {
		pf.values[VF_TRUST] = trust;
		assert_int_equal(vf_assign_mac(&vf, VF_IFINDEX, &MAC(1), &failure), 0);
		assert_true(pf.bound);
		reach_macs(MAC(0xb0), MAC(0xb0));
		assert_false(pf.bound);
	}
}

static void test_admin_mac_that_was_in_the_way_binds_again(void **state)
{
	(void)state;
	pf.card = card_igb;
	pf.admin = MAC(1);
	pf.bound = true;
	reach_macs(MAC(1), MAC(1));
	assert_true(pf.bound);
}

static void test_mac_of_the_pf_or_another_vf_is_in_use(void **state)
{
	(void)state;
	pf.admin = MAC(1);
	assert_int_equal(vf_check_mac_unused(&vf, &MAC(1), &failure), 0);
	assert_int_equal(vf_check_mac_unused(&vf, &MAC(0xf0), &failure), -EADDRINUSE);
	assert_int_equal(vf_check_mac_unused(&vf, &MAC(0xf1), &failure), -EADDRINUSE);
	assert_contains(failure.message, "VF 0");
}

static void test_short_list_cannot_show_that_a_mac_is_unused(void **state)
{
	struct vf_state own;

	(void)state;
	pf.neighbour_hidden = true;
	assert_int_equal(vf_read(&vf, &own, &failure), 0);
	assert_int_equal(own.settings.value[VF_VLAN], 0);
	assert_int_equal(vf_check_mac_unused(&vf, &MAC(0xf1), &failure), -EAGAIN);
	assert_contains(failure.message, "lists only 1 of 2");
}

static void test_vf_without_a_link_gets_only_its_admin_mac(void **state)
{
	(void)state;
	assert_int_equal(vf_assign_mac(&vf, 0, &MAC(7), &failure), 0);
	assert_true(hwaddr_equal(&pf.admin, &MAC(7)));
	assert_int_equal(vf_set_macs(&vf, 0, &ZERO_MAC, &MAC(8), &failure), 0);
	assert_true(hwaddr_is_zero(&pf.admin));
	assert_int_equal(pf.writes, 2);
}

static void test_guids_are_written_and_read_back(void **state)
{
	const struct vf_guids wanted = { .node = 0x0211223344556677, .port = 0x02112233445566ff };
	struct vf_guids now;

	(void)state;
	assert_int_equal(vf_guids_write(&vf, &wanted, &failure), 0);
	assert_int_equal(vf_guids_read(&vf, &now, &failure), 0);
	assert_false(now.present);
	pf.guids.present = true;
	assert_int_equal(vf_guids_read(&vf, &now, &failure), 0);
	assert_true(now.present && now.node == wanted.node && now.port == wanted.port);

	pf.forgetful = true;
	assert_int_equal(vf_guids_write(&vf, &(struct vf_guids){ 0 }, &failure), -EIO);
	assert_contains(failure.message, "reports 02:11:22:33:44:55:66:77 for the node");
	pf.no_guids = true;
	assert_int_equal(vf_guids_write(&vf, &wanted, &failure), -EOPNOTSUPP);
	assert_contains(failure.message, "driver igb refused guid=02:11:22:33:44:55:66:77");
}

static struct baseline baseline;
static struct lease lease;

static void lend(enum vf_setting setting, uint32_t value)
{
	baseline = (struct baseline){ 0 };
	lease = (struct lease){ .baseline = &baseline, .pod_mac = pf.link };
	lease.settings.vf.present[setting] = true;
	lease.settings.vf.value[setting] = value;
	assert_int_equal(vf_read(&vf, &baseline.vf, &failure), 0);
	assert_int_equal(vf_apply(&vf, &lease.settings.vf, &failure), 0);
	pf.writes = 0;
}

static struct drift_repair repair(void)
{
	struct drift_repair result = { 0 };

	drift_repair(&vf, &lease, &pf.link, &result);
	return result;
}

static void test_drift_is_put_back_to_the_policy_or_else_the_baseline(void **state)
{
	struct drift_repair result;

	(void)state;
	lend(VF_VLAN, 200);
	assert_int_equal(repair().found.settings, 0);
	assert_int_equal(pf.writes, 0);
	pf.values[VF_VLAN] = 300;
	pf.values[VF_VLAN_PROTO] = 0x88a8;
	pf.values[VF_TRUST] = 1;
	result = repair();
	assert_string_equal(
		result.found.text,
		"vlan is 300, not 200; vlanProto is 802.1ad, not 802.1Q; trust is on, not off");
	assert_int_equal(result.restored, result.found.settings);
	assert_string_equal(result.failure.message, "");
	assert_int_equal(pf.values[VF_VLAN], 200);
	assert_int_equal(pf.values[VF_TRUST], 0);
	assert_int_equal(pf.writes, 2);
}

static void test_drift_that_is_refused_does_not_keep_back_the_rest(void **state)
{
	struct drift_repair result;

	(void)state;
	lend(VF_LINK_STATE, 1);
	pf.card = card_igb;
	pf.values[VF_LINK_STATE] = 0;
	pf.values[VF_VLAN] = 300;
	result = repair();
	assert_int_equal(result.restored, 1 << VF_VLAN);
	assert_contains(
		result.failure.message,
		"linkState is auto, not enable, and cannot be put back: driver igb refused");
}

static void test_what_is_not_reported_or_not_written_is_no_drift(void **state)
{
	(void)state;
	pf.values[VF_TRUST] = UINT32_MAX;
	lend(VF_MAX_TX_RATE, 100);
	lease.settings.vf.present[VF_TRUST] = lease.settings.vf.present[VF_MIN_TX_RATE] = true;
	lease.settings.vf.value[VF_TRUST] = lease.settings.vf.value[VF_MIN_TX_RATE] = 1;
	lease.rate_by_admission = true;
	pf.values[VF_VLAN_PROTO] = 0x88a8;
	assert_int_equal(repair().found.settings, 0);

	/* After what looks like a reset, the setting that cannot be read is written too. */
	pf.values[VF_MAX_TX_RATE] = 0;
	assert_int_equal(repair().restored, 1 << VF_MAX_TX_RATE);
	assert_int_equal(pf.values[VF_TRUST], 1);
	assert_int_equal(pf.values[VF_MIN_TX_RATE], 0);
}

static bool mac_is_put_back(struct hwaddr admin, struct hwaddr link)
{
	bool restored;

	pf.admin = admin;
	pf.link = link;
	restored = repair().restored == 1 << DRIFT_MAC;
	assert_int_equal(hwaddr_equal(&pf.admin, &admin), !restored);
	return restored;
}

static void test_mac_that_the_vf_may_have_chosen_is_left_alone(void **state)
{
	const struct hwaddr no_link = { 0 };

	(void)state;
	lend(VF_TRUST, 0);
	assert_false(mac_is_put_back(MAC(2), MAC(2)));
	assert_false(mac_is_put_back(MAC(2), no_link));
	assert_true(mac_is_put_back(MAC(2), MAC(3)));

	lease.settings.mac = lease.pod_mac = MAC(1);
	assert_true(mac_is_put_back(MAC(2), MAC(2)));
	assert_true(mac_is_put_back(MAC(2), no_link));

	pf.values[VF_TRUST] = lease.settings.vf.value[VF_TRUST] = 1;
	assert_false(mac_is_put_back(MAC(2), MAC(2)));
	assert_false(mac_is_put_back(MAC(2), no_link));
	assert_true(mac_is_put_back(MAC(2), MAC(1)));
	assert_true(mac_is_put_back(ZERO_MAC, no_link));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_drift_is_put_back_to_the_policy_or_else_the_baseline,
				       set_up),
		cmocka_unit_test_setup(test_drift_that_is_refused_does_not_keep_back_the_rest,
				       set_up),
		cmocka_unit_test_setup(test_what_is_not_reported_or_not_written_is_no_drift,
				       set_up),
		cmocka_unit_test_setup(test_mac_that_the_vf_may_have_chosen_is_left_alone, set_up),
		cmocka_unit_test_setup(test_vf_without_a_link_gets_only_its_admin_mac, set_up),
		cmocka_unit_test_setup(test_guids_are_written_and_read_back, set_up),
		cmocka_unit_test_setup(test_nothing_that_is_right_is_written, set_up),
		cmocka_unit_test_setup(test_vlan_0_is_never_sent_unasked, set_up),
		cmocka_unit_test_setup(test_unwritten_part_of_an_attribute_keeps_its_value, set_up),
		cmocka_unit_test_setup(test_refusal_names_setting_and_driver, set_up),
		cmocka_unit_test_setup(test_all_are_tried_and_the_baseline_comes_back_on_igb,
				       set_up),
		cmocka_unit_test_setup(test_reset_in_the_background_is_waited_for, set_up),
		cmocka_unit_test_setup(test_driver_that_stays_busy_fails_at_the_deadline, set_up),
		cmocka_unit_test_setup(test_write_that_does_not_read_back_fails, set_up),
		cmocka_unit_test_setup(test_missing_vf_is_no_device, set_up),
		cmocka_unit_test_setup(test_both_macs_are_set_whichever_order_the_driver_needs,
				       set_up),
		cmocka_unit_test_setup(test_assigning_binds_the_vf_and_restoring_frees_it, set_up),
		cmocka_unit_test_setup(test_admin_mac_that_was_in_the_way_binds_again, set_up),
		cmocka_unit_test_setup(test_mac_of_the_pf_or_another_vf_is_in_use, set_up),
		cmocka_unit_test_setup(test_short_list_cannot_show_that_a_mac_is_unused, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
