/* SPDX-License-Identifier: GPL-2.0-only */
/* The PFs' RDMA devices: one each, or one for both while they are bonded and have no VFs. That one
 * is on the first PF, and names its link and not the bond. */
#include "standin.h"

/* Taken before the RTNL lock. It guards what follows, and the PFs' RDMA devices. */
static DEFINE_MUTEX(bond_lock);
static bool pf_present[CARD_COUNT];
static bool pf_has_vfs[CARD_COUNT];
static bool bonded;

static bool can_bond(void)
{
	struct net_device *master;
	bool same;

	if (!family->bond_name || !pf_present[0] || !pf_present[1] || pf_has_vfs[0] ||
	    pf_has_vfs[1])
		return false;
	rtnl_lock();
	master = netdev_master_upper_dev_get(cards[0].functions[0].link);
	same = master && netif_is_bond_master(master) &&
	       master == netdev_master_upper_dev_get(cards[1].functions[0].link);
	rtnl_unlock();
	return same;
}

static void arrange_hcas(void)
{
	const bool was_bonded = bonded;

	bonded = can_bond();
	for (int i = 0; i < CARD_COUNT; i++)
		if (bonded != was_bonded || !pf_present[i])
			rdma_remove(&cards[i].functions[0]);
	for (int i = 0; i < (bonded ? 1 : CARD_COUNT); i++) {
		struct function *pf = &cards[i].functions[0];

		if (family->rdma_name && pf_present[i] && !pf->hca)
			WARN_ON(rdma_add(pf, bonded ? family->bond_name : family->rdma_name));
	}
}

void bond_set_present(struct card *card, bool present)
{
	guard(mutex)(&bond_lock);
	pf_present[card - cards] = present;
	pf_has_vfs[card - cards] = false;
	arrange_hcas();
}

void bond_expect_vfs(struct card *card, bool expected)
{
	guard(mutex)(&bond_lock);
	pf_has_vfs[card - cards] = expected;
	arrange_hcas();
}

static void arrange_hcas_later(struct work_struct *work)
{
	guard(mutex)(&bond_lock);
	arrange_hcas();
}

static DECLARE_WORK(bond_work, arrange_hcas_later);

static int on_bond_event(struct notifier_block *block, unsigned long event, void *details)
{
	if (event == NETDEV_CHANGEUPPER && family->bond_name)
		schedule_work(&bond_work);
	return NOTIFY_DONE;
}

static struct notifier_block bond_listener = { .notifier_call = on_bond_event };

int bond_init(void)
{
	return register_netdevice_notifier(&bond_listener);
}

void bond_exit(void)
{
	unregister_netdevice_notifier(&bond_listener);
	cancel_work_sync(&bond_work);
}
