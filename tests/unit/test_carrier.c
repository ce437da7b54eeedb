/* SPDX-License-Identifier: Apache-2.0 */
/* The carrier of each kind of lease, on a clock that the test moves. */
#include "unit.h"

#include <linux/if.h>
#include <linux/if_link.h>
#include <stdio.h>

#include "base/log.h"
#include "core/carrier.h"
#include "core/state.h"
#include "core/device.h"
#include "core/attachment.h"

#define WITH_CARRIER (IFF_UP | IFF_LOWER_UP)

static uint64_t now_usec;
static unsigned line_count;
static char last_line[128];
static struct lease lease;
static struct device leased;
static struct attachment attachment;

uint64_t clock_now_usec(void)
{
	return now_usec;
}

bool core_is_due(struct core *core, uint64_t due_usec)
{
	(void)core;
	return due_usec <= now_usec;
}

void log_about(int priority, const char *workload, const char *device, const char *format, ...)
{
	va_list arguments;

	(void)priority, (void)workload, (void)device;
	va_start(arguments, format);
	vsnprintf(last_line, sizeof(last_line), format, arguments);
	va_end(arguments);
	line_count++;
}

static enum carrier_state after(uint64_t seconds)
{
	now_usec += seconds * USEC_PER_SEC;
	carrier_advance(&attachment);
	return attachment.carrier.state;
}

static enum carrier_state with_flags(uint32_t flags)
{
	carrier_note_link(&attachment, flags);
	return after(0);
}

/* As a restart finds it. */
static void adopt(enum lease_kind kind)
{
	now_usec = 1000 * USEC_PER_SEC;
	line_count = 0;
	lease = (struct lease){ .kind = kind, .settings.name = "net1" };
	leased = (struct device){ .present = true };
	attachment = (struct attachment){ .device = &leased,
					  .lease = &lease,
					  .state = ATTACHMENT_ATTACHED,
					  .ifindex = lease_has_link(&lease) };
}

static void set_link_state(uint32_t value)
{
	lease.settings.vf.present[VF_LINK_STATE] = true;
	lease.settings.vf.value[VF_LINK_STATE] = value;
}

static void test_a_new_link_may_be_slow_and_reset_once(void **state)
{
	(void)state;
	adopt(LEASE_LINK);
	carrier_expect(&attachment);
	assert_int_equal(with_flags(IFF_UP), CARRIER_UNKNOWN);
	assert_int_equal(after(5), CARRIER_UNKNOWN);
	assert_int_equal(with_flags(WITH_CARRIER), CARRIER_ON);
	assert_int_equal(with_flags(IFF_UP), CARRIER_UNKNOWN);
	assert_int_equal(after(1), CARRIER_UNKNOWN);
	assert_int_equal(line_count, 0);
	assert_int_equal(after(1), CARRIER_OFF);
	assert_string_equal(last_line, "net1 has no carrier");
}

static void test_a_link_that_is_off_on_purpose_has_lost_nothing(void **state)
{
	(void)state;
	adopt(LEASE_LINK);
	with_flags(0);
	assert_int_equal(after(60), CARRIER_UNKNOWN);
	set_link_state(IFLA_VF_LINK_STATE_DISABLE);
	with_flags(IFF_UP);
	assert_int_equal(after(60), CARRIER_UNKNOWN);
	assert_int_equal(line_count, 0);
}

static void test_a_flapping_link_gets_few_lines_and_the_last_is_true(void **state)
{
	(void)state;
	adopt(LEASE_LINK);
	for (int i = 0; i < 50; i++) {
		assert_int_equal(with_flags(IFF_UP), CARRIER_OFF);
		assert_int_equal(with_flags(WITH_CARRIER), CARRIER_ON);
	}
	with_flags(IFF_UP);
	assert_int_equal(line_count, 4);
	after(10);
	assert_string_equal(last_line, "net1 has no carrier (97 changes since the last line)");
	after(60);
	assert_int_equal(line_count, 5);
}

static void test_a_vf_under_vfio_has_the_carrier_of_its_pf(void **state)
{
	(void)state;
	adopt(LEASE_VFIO);
	leased.info.hardware.is_vf = true;
	assert_int_equal(after(0), CARRIER_UNKNOWN);
	leased.info.pf_ifindex = 2;
	assert_int_equal(after(0), CARRIER_ON);
	leased.info.no_carrier = true;
	assert_int_equal(after(0), CARRIER_OFF);
	assert_string_equal(last_line, "net1 has no carrier: its PF is down or has none");
	set_link_state(IFLA_VF_LINK_STATE_ENABLE);
	assert_int_equal(after(0), CARRIER_UNKNOWN);
}

static void test_a_macvlan_has_no_carrier_above_a_link_that_is_down(void **state)
{
	(void)state;
	adopt(LEASE_MACVLAN);
	leased.info = (struct device_info){ .ifindex = 2, .up = true };
	assert_int_equal(with_flags(IFF_UP), CARRIER_OFF);
	assert_int_equal(with_flags(WITH_CARRIER), CARRIER_ON);
	leased.info.up = false;
	assert_int_equal(after(0), CARRIER_OFF);
	assert_string_equal(last_line, "net1 has no carrier: its HCA's link is down");
}

static void test_a_share_without_a_link_has_the_carrier_of_its_hca(void **state)
{
	(void)state;
	adopt(LEASE_HCA);
	leased.info.ifindex = 2;
	assert_int_equal(after(0), CARRIER_UNKNOWN);
	leased.info.up = true;
	assert_int_equal(after(0), CARRIER_ON);
	leased.info.no_carrier = true;
	assert_int_equal(after(0), CARRIER_OFF);
}

static void test_a_bonds_leg_goes_by_its_pf_too(void **state)
{
	(void)state;
	adopt(LEASE_LINK);
	leased.info =
		(struct device_info){ .hardware.is_vf = true, .pf_ifindex = 2, .no_carrier = true };
	assert_int_equal(with_flags(WITH_CARRIER), CARRIER_ON);
	lease.settings.bond.leg = BOND_SECOND_LEG;
	assert_int_equal(after(0), CARRIER_OFF);
	assert_contains(last_line, "its PF is down");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_bonds_leg_goes_by_its_pf_too),
		cmocka_unit_test(test_a_new_link_may_be_slow_and_reset_once),
		cmocka_unit_test(test_a_link_that_is_off_on_purpose_has_lost_nothing),
		cmocka_unit_test(test_a_flapping_link_gets_few_lines_and_the_last_is_true),
		cmocka_unit_test(test_a_vf_under_vfio_has_the_carrier_of_its_pf),
		cmocka_unit_test(test_a_macvlan_has_no_carrier_above_a_link_that_is_down),
		cmocka_unit_test(test_a_share_without_a_link_has_the_carrier_of_its_hca),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
