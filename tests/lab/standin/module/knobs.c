/* SPDX-License-Identifier: GPL-2.0-only */
/* The files in debugfs by which a test steers the cards and looks into them: standin/PF/KNOB and
 * standin/PF/vfN/KNOB. docs/standins.md lists them. */
#include <linux/debugfs.h>

#include "standin.h"

static struct dentry *knob_root;

static int read_knob(void *knob, u64 *value)
{
	*value = READ_ONCE(*(u32 *)knob);
	return 0;
}

/* Whatever the knob has held up goes on. */
static int write_knob(void *knob, u64 value)
{
	struct function *f;

	rtnl_lock();
	WRITE_ONCE(*(u32 *)knob, value);
	for_each_function(f) {
		if (knob == &f->hold_reset)
			reset_end(f);
		if (knob == &f->card->pkey && f->link && family->link == LINK_IPOIB)
			ipoib_set_pkey(f->link, value);
	}
	rtnl_unlock();
	probes_wake();
	links_update();
	return 0;
}

static int read_mac_bound(void *f, u64 *value)
{
	*value = mac_is_bound(f);
	return 0;
}

DEFINE_DEBUGFS_ATTRIBUTE(knob_ops, read_knob, write_knob, "%llu\n");
DEFINE_DEBUGFS_ATTRIBUTE(mac_bound_ops, read_mac_bound, NULL, "%llu\n");

#define KNOB(folder, owner, name) \
	debugfs_create_file_unsafe(#name, 0600, folder, &(owner)->name, &knob_ops)
#define GAUGE(folder, owner, name) debugfs_create_u32(#name, 0400, folder, &(owner)->name)

static void add_vf_knobs(struct function *f)
{
	struct dentry *folder;
	char name[16];

	snprintf(name, sizeof(name), "vf%d", f->vf);
	folder = debugfs_create_dir(name, f->card->folder);
	KNOB(folder, f, hold_reset);
	KNOB(folder, f, hold_probe);
	KNOB(folder, f, hold_follow);
	GAUGE(folder, f, resetting);
	GAUGE(folder, f, resets);
	GAUGE(folder, f, refusals);
	GAUGE(folder, f, probing);
	GAUGE(folder, f, probes);
	GAUGE(folder, f, dropped);
	debugfs_create_file_unsafe("mac_bound", 0400, folder, f, &mac_bound_ops);
}

void knobs_add(struct card *card, const char *name)
{
	card->folder = debugfs_create_dir(name, knob_root);
	KNOB(card->folder, card, carrier);
	KNOB(card->folder, card, makes_no_vfs);
	KNOB(card->folder, card, old_iavf);
	KNOB(card->folder, card, pkey);
	KNOB(card->folder, card, group_mtu);
	KNOB(card->folder, card, preset_guids);
	KNOB(card->folder, card, one_mac);
	for (int i = 1; i <= MAX_VFS; i++)
		add_vf_knobs(&card->functions[i]);
}

void knobs_remove(struct card *card)
{
	debugfs_remove(card->folder);
}

void knobs_init(void)
{
	knob_root = debugfs_create_dir("standin", NULL);
}

void knobs_exit(void)
{
	debugfs_remove(knob_root);
}
