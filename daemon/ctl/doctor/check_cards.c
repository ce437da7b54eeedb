/* SPDX-License-Identifier: Apache-2.0 */
/* Whether the cards' drivers can do what the pools and the policies ask. */
#include <net/if_arp.h>

#include "base/text.h"
#include "ctl/doctor/doctor.h"
#include "kernel/scan/card.h"
#include "model/driver.h"
#include "plan/select.h"

/* One of a pool's PFs, which stands for all of them that have its driver. */
struct card {
	const struct pool *pool;
	const struct hardware *pf;
	const struct driver_traits *traits;
	bool alone; /* the pool has no other driver */
	char driver[DRIVER_NAME_SIZE + 16];
};

static bool has_vfs_in(const struct doctor *doctor, const struct device_info *pf,
		       const struct pool *pool)
{
	for (size_t i = 0; pf->total_vfs > 0 && i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];
		const struct hardware *hardware = &member->info.hardware;

		if (member->pool == pool &&
		    text_equal(member->planned ? hardware->id : hardware->pf_pci, pf->hardware.id))
			return true;
	}
	return false;
}

static bool is_alike(const struct hardware *a, const struct hardware *b)
{
	return text_equal(a->driver, b->driver) && a->link_type == b->link_type;
}

static void advise_on(struct doctor *doctor, const struct card *card, unsigned need)
{
	if (need == 1U << VF_MIN_TX_RATE)
		doctor_advise(doctor, "leave it out, or give pool %s `rateGuarantee: admission`",
			      card->pool->name);
	else
		doctor_advise(doctor, "leave it out, or use a pool of other cards");
}

/* Other cards of the pool may serve the policy, and then only its capacity is less. */
static void report_lack(struct doctor *doctor, const struct card *card, const struct policy *policy,
			const char *setting)
{
	doctor_find(doctor, card->alone ? SEVERITY_ERROR : SEVERITY_WARNING,
		    "policy %s asks pool %s for %s, which driver %s cannot do", policy->name,
		    card->pool->name, setting, card->driver);
}

static unsigned needs_on_request(const struct pool *pool, const struct pod_request *request)
{
	struct settings settings = { .mac.length = request->allow_mac ? 6 : 0 };

	settings.vf.present[VF_MIN_TX_RATE] = request->allow_min_tx_rate;
	settings.vf.present[VF_MAX_TX_RATE] = request->allow_max_tx_rate;
	settings.vf.value[VF_MIN_TX_RATE] = settings.vf.value[VF_MAX_TX_RATE] = 1;
	return select_needs(pool, &settings);
}

static void check_interface(struct doctor *doctor, const struct card *card,
			    const struct policy *policy, const struct interface *interface)
{
	const struct settings *settings = &interface->settings;
	const unsigned needs = select_needs(card->pool, settings);
	const unsigned requested = needs_on_request(card->pool, &interface->request) & ~needs;

	for (unsigned need = 1; need <= (needs | requested); need <<= 1) {
		if (need & needs & card->traits->lacks) {
			report_lack(doctor, card, policy, needs_text(need).text);
			advise_on(doctor, card, need);
		} else if (need & requested & card->traits->lacks) {
			doctor_find(
				doctor, SEVERITY_WARNING,
				"policy %s lets pods ask pool %s for %s, which driver %s cannot do",
				policy->name, card->pool->name, needs_text(need).text,
				card->driver);
			advise_on(doctor, card, need);
		} else if (need & needs & card->traits->may_lack) {
			doctor_find(
				doctor, SEVERITY_WARNING,
				"policy %s asks pool %s for %s, which driver %s can do only with some kernels or firmware",
				policy->name, card->pool->name, needs_text(need).text,
				card->driver);
			doctor_advise(doctor, "run `vfplugctl selftest --pool %s` to see",
				      card->pool->name);
		}
	}
	if (settings->guid && card->pf->link_type == ARPHRD_ETHER) {
		report_lack(doctor, card, policy, "guid");
		doctor_advise(doctor, "leave it out, since it is for InfiniBand");
	}
	if (card->traits->spoof_check_needs_admin_mac && settings_vf(settings, VF_SPOOF_CHECK) &&
	    (pool_flags(card->pool) & KIND_USER_DRIVER) && !settings->mac.length) {
		doctor_find(
			doctor, SEVERITY_WARNING,
			"policy %s asks pool %s for spoofChk, which driver %s can do only for a VF with a MAC",
			policy->name, card->pool->name, card->driver);
		doctor_advise(doctor, "give it `mac`, unless pods or the host set one");
	}
}

static void check_policies(struct doctor *doctor, const struct card *card)
{
	for (size_t i = 0; i < doctor->config->policy_count; i++) {
		const struct policy *policy = &doctor->config->policies[i];

		for (size_t k = 0; k < policy->interface_count; k++)
			if (text_equal(policy->interfaces[k].pool, card->pool->name))
				check_interface(doctor, card, policy, &policy->interfaces[k]);
	}
}

static void check_driver(struct doctor *doctor, const struct pool *pool,
			 const struct device_info *pf)
{
	const struct hardware *hardware = &pf->hardware;
	struct card card = { .pool = pool,
			     .pf = hardware,
			     .traits = driver_traits(hardware->driver, hardware->link_type),
			     .alone = true };

	for (size_t i = 0; i < doctor->scan.count; i++) {
		const struct device_info *other = &doctor->scan.items[i];

		if (!has_vfs_in(doctor, other, pool))
			continue;
		if (other < pf && is_alike(&other->hardware, hardware))
			return;
		card.alone &= is_alike(&other->hardware, hardware);
	}
	TEXT_FORMAT(card.driver, "%s%s", hardware->driver,
		    hardware->link_type == ARPHRD_INFINIBAND ? " on InfiniBand" : "");
	check_policies(doctor, &card);
}

/* The VFs that numVfs is yet to make count too. */
static bool has_unbound_vf(const struct doctor *doctor, const struct pool *pool,
			   const struct device_info *pf)
{
	for (size_t i = 0; pf->autoprobe_off && i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];
		const struct hardware *hardware = &member->info.hardware;

		if (member->pool != pool)
			continue;
		if (member->planned ? text_equal(hardware->id, pf->hardware.id)
				    : card_left_unbound(&member->info) &&
					      text_equal(hardware->pf_pci, pf->hardware.id))
			return true;
	}
	return false;
}

static void check_pf(struct doctor *doctor, const struct pool *pool, const struct device_info *pf)
{
	const char *name = pf->hardware.name[0] ? pf->hardware.name : pf->hardware.id;
	const char *bond = pf->num_vfs == 0 ? card_rdma_bond(&doctor->scan, pf) : NULL;

	if (bond) {
		doctor_find(
			doctor, SEVERITY_ERROR,
			"pool %s has numVfs for %s, and with driver %s that would destroy %s, the RDMA device of its bond",
			pool->name, name, pf->hardware.driver, bond);
		doctor_advise(doctor,
			      "share the bond with `mode: shared`, or take the PF out of it");
	}
	if (!(pool_flags(pool) & KIND_USER_DRIVER) && has_unbound_vf(doctor, pool, pf)) {
		doctor_find(
			doctor, SEVERITY_ERROR,
			"pool %s needs links, and the VFs of %s get no driver, since it has sriov_drivers_autoprobe off",
			pool->name, name);
		doctor_advise(
			doctor,
			"run `echo 1 > /sys/bus/pci/devices/%s/sriov_drivers_autoprobe`, and write the address of each VF that exists to /sys/bus/pci/drivers_probe",
			pf->hardware.id);
	}
}

/* A link tells its own limit, with any driver. Returns whether the MTU is above one. */
static bool check_mtu(struct doctor *doctor, const struct policy *policy,
		      const struct interface *interface)
{
	const uint32_t mtu = interface->settings.mtu;
	const struct device_info *first = NULL;
	struct device_list unable = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < doctor->member_count; i++) {
		const struct pooled *member = &doctor->members[i];

		if (!text_equal(member->pool->name, interface->pool))
			continue;
		count++;
		if (member->planned || (pool_flags(member->pool) & KIND_USER_DRIVER) ||
		    !member->info.max_mtu || mtu <= member->info.max_mtu)
			continue;
		device_list_add(&unable, member->info.hardware.id);
		first = first ?: &member->info;
	}
	if (!first)
		return false;
	doctor_find(doctor, unable.count == count ? SEVERITY_ERROR : SEVERITY_WARNING,
		    "policy %s asks pool %s for mtu: %u, and driver %s takes at most %u on %s",
		    policy->name, interface->pool, mtu, first->hardware.driver, first->max_mtu,
		    unable.text);
	doctor_advise(doctor, "lower it, or use a pool of other cards");
	return true;
}

/* Some drivers let a VF have such an MTU, and then drop its large packets. */
static void check_pf_mtu(struct doctor *doctor, const struct pool *pool,
			 const struct policy *policy, uint32_t mtu)
{
	struct device_list below = { 0 };

	for (size_t i = 0; i < doctor->scan.count; i++) {
		const struct device_info *pf = &doctor->scan.items[i];

		if (!pf->mtu || mtu <= pf->mtu || pf->hardware.link_type != ARPHRD_ETHER ||
		    mtu <= select_pf_mtu(doctor->config, &pf->hardware) ||
		    !has_vfs_in(doctor, pf, pool))
			continue;
		device_list_add(&below, pf->hardware.name);
	}
	if (!below.count)
		return;
	doctor_find(doctor, SEVERITY_WARNING,
		    "policy %s asks pool %s for mtu: %u, which is above that of the PF %s",
		    policy->name, pool->name, mtu, below.text);
	doctor_advise(doctor, "give the pool `pfMtu: %u`, or lower the policy's mtu", mtu);
}

static void check_pf_mtus(struct doctor *doctor, const struct pool *pool)
{
	if (pool->mode != POOL_SRIOV || (pool_flags(pool) & KIND_USER_DRIVER))
		return;
	for (size_t i = 0; i < doctor->config->policy_count; i++) {
		const struct policy *policy = &doctor->config->policies[i];
		uint32_t mtu = 0;

		for (size_t k = 0; k < policy->interface_count; k++) {
			const struct interface *interface = &policy->interfaces[k];

			if (text_equal(interface->pool, pool->name) &&
			    interface->settings.mtu > mtu)
				mtu = interface->settings.mtu;
		}
		check_pf_mtu(doctor, pool, policy, mtu);
	}
}

bool check_cards(struct doctor *doctor)
{
	bool needed = false;

	for (size_t i = 0; i < doctor->config->policy_count; i++) {
		const struct policy *policy = &doctor->config->policies[i];

		for (size_t k = 0; k < policy->interface_count; k++)
			needed |= check_mtu(doctor, policy, &policy->interfaces[k]);
	}
	for (size_t i = 0; i < doctor->config->pool_count; i++) {
		const struct pool *pool = &doctor->config->pools[i];

		check_pf_mtus(doctor, pool);
		for (size_t k = 0; k < doctor->scan.count; k++) {
			const struct device_info *pf = &doctor->scan.items[k];

			if (!has_vfs_in(doctor, pf, pool))
				continue;
			needed = true;
			check_pf(doctor, pool, pf);
			if (pool->mode != POOL_SHARED)
				check_driver(doctor, pool, pf);
		}
	}
	return needed;
}
