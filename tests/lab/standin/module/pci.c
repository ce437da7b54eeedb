/* SPDX-License-Identifier: GPL-2.0-only */
/* Binds the lab's emulated cards under a family's driver names. It touches none of their
 * registers: the PCI core makes the VFs, and all the rest is software. */
#include <linux/module.h>

#include "standin.h"

#define IGB_PF 0x10c9
#define IGB_VF 0x10ca
#define LONGEST_HOLD (120UL * HZ)

struct card cards[CARD_COUNT];

static char *family_name = "";
module_param_named(family, family_name, charp, 0444);

static DECLARE_WAIT_QUEUE_HEAD(held_probes);

void probes_wake(void)
{
	wake_up_all(&held_probes);
}

/* Each card has a NUMA node of its own. */
static struct card *card_of(struct pci_dev *pci)
{
	return &cards[dev_to_node(&pci_physfn(pci)->dev) == 1];
}

static struct function *function_of_pci(struct pci_dev *pci)
{
	return &card_of(pci)->functions[pci->is_virtfn ? 1 + pci_iov_vf_id(pci) : 0];
}

static void hide_pf(const struct function *f)
{
	char name[24];

	snprintf(name, sizeof(name), "virtfn%d", f->vf);
	sysfs_remove_link(&pci_physfn(f->pci)->dev.kobj, name);
	sysfs_remove_link(&f->pci->dev.kobj, "physfn");
	/* A guest's kernel does not know that it is a VF, and so has no such file. */
	sysfs_remove_file(&f->pci->dev.kobj, &(struct attribute){ .name = "sriov_vf_msix_count" });
}

static int probe_vf(struct function *f)
{
	int r;

	if (family->hidden_pf)
		hide_pf(f);
	WRITE_ONCE(f->probing, 1);
	wait_event_idle_timeout(held_probes, !READ_ONCE(f->hold_probe), LONGEST_HOLD);
	f->node_guid = f->settings.node_guid;
	f->port_guid = f->settings.port_guid;
	f->probes++;
	r = family->link == LINK_NONE ? 0 : link_add(f);
	if (r == 0 && family->rdma_on_vfs)
		r = rdma_add(f, family->rdma_name);
	if (r < 0)
		link_remove(f);
	WRITE_ONCE(f->probing, 0);
	return r;
}

static int probe_pf(struct function *f)
{
	struct card *card = f->card;
	int r;

	card->carrier = 1;
	card->pkey = 0xffff;
	card->group_mtu = 2044;
	f->node_guid = f->port_guid = function_guid(f);
	if (!family->hidden_pf) {
		r = link_add(f);
		if (r < 0)
			return r;
		bond_set_present(card, true);
	}
	knobs_add(card, pci_name(f->pci));
	return 0;
}

static int probe_function(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct function *f = function_of_pci(pci);

	f->pci = pci;
	return pci->is_virtfn ? probe_vf(f) : probe_pf(f);
}

static void remove_vfs(struct pci_dev *pci)
{
	pci_disable_sriov(pci);
	for (int i = 1; i <= MAX_VFS; i++)
		netvsc_remove(&card_of(pci)->functions[i]);
}

static void remove_function(struct pci_dev *pci)
{
	struct function *f = function_of_pci(pci);

	if (pci->is_virtfn) {
		rdma_remove(f);
	} else {
		knobs_remove(f->card);
		remove_vfs(pci);
		bond_set_present(f->card, false);
	}
	link_remove(f);
}

static int set_vf_count(struct pci_dev *pci, int count)
{
	struct card *card = card_of(pci);
	int r = 0;

	if (count > MAX_VFS)
		return -ERANGE;
	if (card->makes_no_vfs)
		count = 0;
	for (int i = 1; i <= count && r == 0; i++) {
		settings_start(&card->functions[i]);
		if (family->netvsc)
			r = netvsc_add(&card->functions[i]);
	}
	if (count > 0 && r == 0) {
		bond_expect_vfs(card, true);
		r = pci_enable_sriov(pci, count);
	}
	if (count == 0 || r < 0) {
		remove_vfs(pci);
		bond_expect_vfs(card, false);
	}
	return r < 0 ? r : count;
}

static const struct pci_device_id pf_ids[] = { { PCI_VDEVICE(INTEL, IGB_PF) }, {} };
static const struct pci_device_id vf_ids[] = { { PCI_VDEVICE(INTEL, IGB_VF) }, {} };
static const struct pci_device_id both_ids[] = {
	{ PCI_VDEVICE(INTEL, IGB_PF) },
	{ PCI_VDEVICE(INTEL, IGB_VF) },
	{},
};

static struct pci_driver pf_driver = {
	.probe = probe_function,
	.remove = remove_function,
	.sriov_configure = set_vf_count,
};

static struct pci_driver vf_driver = {
	.id_table = vf_ids,
	.probe = probe_function,
	.remove = remove_function,
};

static bool has_one_driver(void)
{
	return strcmp(family->pf_driver, family->vf_driver) == 0;
}

static int register_drivers(void)
{
	int r;

	pf_driver.name = family->pf_driver;
	pf_driver.id_table = has_one_driver() ? both_ids : pf_ids;
	vf_driver.name = family->vf_driver;
	r = pci_register_driver(&pf_driver);
	if (r < 0 || has_one_driver())
		return r;
	r = pci_register_driver(&vf_driver);
	if (r < 0)
		pci_unregister_driver(&pf_driver);
	return r;
}

static int __init standin_init(void)
{
	int r;

	family = family_find(family_name);
	if (!family)
		return -EINVAL;
	for (struct card *card = cards; card < cards + CARD_COUNT; card++)
		for (int i = 0; i <= MAX_VFS; i++) {
			card->functions[i] = (struct function){ .card = card, .vf = i - 1 };
			reset_init(&card->functions[i]);
		}

	r = links_init();
	if (r < 0)
		return r;
	r = bond_init();
	if (r < 0)
		goto no_bond;
	r = netvsc_init();
	if (r < 0)
		goto no_netvsc;
	knobs_init();
	r = register_drivers();
	if (r == 0)
		return 0;

	knobs_exit();
	netvsc_exit();
no_netvsc:
	bond_exit();
no_bond:
	links_exit();
	return r;
}

static void __exit standin_exit(void)
{
	if (!has_one_driver())
		pci_unregister_driver(&vf_driver);
	pci_unregister_driver(&pf_driver);
	knobs_exit();
	netvsc_exit();
	bond_exit();
	links_exit();
}

module_init(standin_init);
module_exit(standin_exit);
MODULE_DESCRIPTION("Stand-ins for SR-IOV drivers, for vfplug's tests only");
MODULE_LICENSE("GPL");
