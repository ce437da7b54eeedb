/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/drift.h"

#include "base/text.h"
#include "model/driver.h"

bool drift_applies(const struct lease *lease)
{
	return lease->hardware.is_vf && lease_has_function(lease) && lease->baseline &&
	       vf_state_is_listed(&lease->baseline->vf);
}

static const struct driver_traits *traits_of(const struct lease *lease, const char *pf_driver)
{
	return driver_traits(pf_driver, lease->hardware.link_type);
}

bool spoof_check_needs_mac(const struct lease *lease, const char *pf_driver)
{
	const struct vf_settings *asked = &lease->settings.vf;
	const struct vf_settings *deciding =
		asked->present[VF_SPOOF_CHECK] ? asked : &lease->baseline->vf.settings;

	return traits_of(lease, pf_driver)->spoof_check_needs_admin_mac &&
	       deciding->value[VF_SPOOF_CHECK];
}

static bool policy_writes(const struct lease *lease, enum vf_setting setting)
{
	return lease->settings.vf.present[setting] &&
	       !(setting == VF_MIN_TX_RATE && lease->rate_by_admission);
}

struct vf_state drift_expected(const struct lease *lease, const char *pf_driver)
{
	struct vf_state expected = lease->baseline->vf;
	struct vf_settings *settings = &expected.settings;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (policy_writes(lease, i)) {
			settings->present[i] = true;
			settings->value[i] = lease->settings.vf.value[i];
		}
	/* A protocol without a tag means nothing. */
	if (!settings->value[VF_VLAN] && !settings->value[VF_VLAN_QOS])
		settings->present[VF_VLAN_PROTO] = false;
	if (lease->settings.mac.length)
		expected.admin_mac = lease->settings.mac;
	else if (lease->pod_mac.length && spoof_check_needs_mac(lease, pf_driver))
		expected.admin_mac = lease->pod_mac;
	return expected;
}

/* Intel's drivers report a MAC that the VF chose as its admin MAC, and forget it when the VF is
 * reset. A VF may choose unless the policy has given it a MAC and no trust. So another MAC is known
 * to come from the host only if the VF's link does not have it. */
static bool mac_has_drifted(const struct lease *lease, const char *pf_driver,
			    const struct vf_state *expected, const struct hwaddr *admin,
			    const struct hwaddr *link_mac)
{
	const bool given = lease->settings.mac.length || spoof_check_needs_mac(lease, pf_driver);

	if (!admin->length || !expected->admin_mac.length ||
	    hwaddr_equal(admin, &expected->admin_mac))
		return false;
	if (hwaddr_is_zero(admin))
		return given;
	if (given && (!expected->settings.value[VF_TRUST] ||
		      traits_of(lease, pf_driver)->admin_mac_is_exact))
		return true;
	/* A reattach gives the VF the MAC that it had. */
	return link_mac->length && !hwaddr_equal(admin, link_mac) &&
	       !hwaddr_equal(admin, &lease->pod_mac);
}

static void note(struct drift *drift, unsigned setting, const char *is, const char *expected)
{
	const size_t used = strlen(drift->text);

	drift->settings |= 1U << setting;
	text_format(drift->text + used, sizeof(drift->text) - used, "%s%s is %s, not %s",
		    used ? "; " : "", drift_setting_name(setting), is, expected);
}

struct drift drift_find(const struct lease *lease, const char *pf_driver,
			const struct vf_state *now, const struct hwaddr *link_mac)
{
	struct vf_state expected = drift_expected(lease, pf_driver);
	const struct vf_settings *is = &now->settings, *wanted = &expected.settings;
	struct drift drift = { 0 };

	if (traits_of(lease, pf_driver)->hides_vlan_proto)
		expected.settings.present[VF_VLAN_PROTO] = false;
	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		if (wanted->present[i] && is->present[i] && is->value[i] != wanted->value[i])
			note(&drift, i, vf_value_text(i, is->value[i]).text,
			     vf_value_text(i, wanted->value[i]).text);
	if (mac_has_drifted(lease, pf_driver, &expected, &now->admin_mac, link_mac))
		note(&drift, DRIFT_MAC, hwaddr_text(&now->admin_mac).text,
		     hwaddr_text(&expected.admin_mac).text);
	return drift;
}

/* What changed the others may have been a reset, so what the policy set and the driver does not
 * report is written too. */
static int write_back(const struct vf *vf, const struct lease *lease, const struct vf_state *now,
		      unsigned wrong, const struct hwaddr *link_mac, struct error *error)
{
	struct vf_state expected = drift_expected(lease, vf->pf_driver);
	int first, r = 0;

	for (enum vf_setting i = 0; i < VF_SETTING_COUNT; i++)
		expected.settings.present[i] &= now->settings.present[i] || policy_writes(lease, i);
	first = vf_apply(vf, &expected.settings, error);
	if (wrong & 1U << DRIFT_MAC)
		r = vf_set_macs(vf, 0, &expected.admin_mac, link_mac, first < 0 ? NULL : error);
	return first < 0 ? first : r;
}

void drift_repair(const struct vf *vf, const struct lease *lease, const struct hwaddr *link_mac,
		  struct drift_repair *ret)
{
	struct drift left;
	struct vf_state now;
	struct error error;

	if (vf_read(vf, &now, &ret->failure) < 0)
		return;
	ret->failure.message[0] = '\0';
	left = ret->found = drift_find(lease, vf->pf_driver, &now, link_mac);
	if (!left.settings)
		return;
	if (write_back(vf, lease, &now, left.settings, link_mac, &error) == 0)
		left.settings = 0;
	else if (vf_read(vf, &now, NULL) == 0)
		left = drift_find(lease, vf->pf_driver, &now, link_mac);
	ret->restored = ret->found.settings & ~left.settings;
	if (left.settings)
		error_set(&ret->failure, 0, "%s, and cannot be put back: %s", left.text,
			  error.message);
}
