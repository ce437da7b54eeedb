/* SPDX-License-Identifier: GPL-2.0-only */
/* The cards' state, which the RTNL lock guards unless a comment says otherwise. */
#pragma once

#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/pci.h>
#include <net/rtnetlink.h>

#include "family.h"

#define CARD_COUNT 2
#define MAX_VFS 7
#define SPEED_MBPS 25000

/* What a PF holds for a VF. It outlasts the VF's driver. */
struct vf_settings {
	u8 admin_mac[ETH_ALEN];
	u8 announced_mac[ETH_ALEN];
	bool mac_from_pf;
	u16 vlan;
	u8 qos;
	__be16 vlan_protocol;
	u32 min_rate;
	u32 max_rate;
	bool spoof_check;
	bool trusted;
	u32 link_state;
	/* What the next bind gets, and what the PF reports: only GUIDs that were set through it. */
	u64 node_guid;
	u64 port_guid;
	u64 reported_node_guid;
	u64 reported_port_guid;
};

enum direction {
	RECEIVED,
	SENT
};

struct tally {
	u64 packets;
	u64 bytes;
};

/* A PF or a VF. */
struct function {
	struct card *card;
	/* -1 for the PF. */
	int vf;
	struct vf_settings settings;

	/* From the latest bind. */
	struct pci_dev *pci;
	u64 node_guid;
	u64 port_guid;
	struct hca *hca;

	/* Changed under the switch's lock too. */
	struct net_device *link;
	struct net_device *master;
	/* Under the switch's lock alone. */
	struct tally all[2];
	struct tally ipv6[2];
	u32 dropped;

	/* IPoIB's MTU is the lower of these. */
	u32 asked_mtu;
	u32 joined_mtu;
	struct delayed_work reset_end;

	/* Knobs. */
	u32 hold_reset;
	u32 hold_probe;
	u32 hold_follow;
	u32 resetting;
	u32 resets;
	u32 refusals;
	u32 probing;
	u32 probes;
};

struct card {
	/* The PF, and then its VFs. */
	struct function functions[1 + MAX_VFS];
	struct dentry *folder;

	/* Knobs. */
	u32 carrier;
	u32 makes_no_vfs;
	u32 old_iavf;
	u32 pkey;
	u32 group_mtu;
	u32 preset_guids;
	u32 one_mac;
};

extern struct card cards[CARD_COUNT];

#define for_each_function(f) \
	for (int f##_at = 0; \
	     f##_at < CARD_COUNT * (1 + MAX_VFS) && ((f) = function_at(f##_at), true); f##_at++)

static inline struct function *function_at(int position)
{
	return &cards[position / (1 + MAX_VFS)].functions[position % (1 + MAX_VFS)];
}

static inline struct function *function_of(const struct net_device *link)
{
	return *(struct function **)netdev_priv(link);
}

/* What the factory or the hypervisor gave it. */
static inline u64 function_mac(const struct function *f)
{
	return 0x0a5700000000ULL | (u64)(f->card - cards + 1) << 8 | (f->vf + 1);
}

static inline u64 function_guid(const struct function *f)
{
	return 0x0a57000300000000ULL | (function_mac(f) & 0xffff);
}

/* pci.c */
void probes_wake(void);

/* link.c */
struct net_device *link_new(struct function *f, const char *name,
			    void (*setup)(struct net_device *));
int link_add(struct function *f);
void link_remove(struct function *f);
void link_set_filters(struct net_device *link);
bool port_is_up(const struct function *f);
/* Has the links catch up with the settings and knobs, in the background. */
void links_update(void);
int links_init(void);
void links_exit(void);

/* ipoib.c */
void ipoib_setup(struct net_device *link);
void ipoib_prepare(struct function *f, struct net_device *link);
int ipoib_set_mtu(struct net_device *link, int mtu);
int ipoib_set_address(struct net_device *link, void *address);
void ipoib_join(struct function *f);
void ipoib_set_pkey(struct net_device *link, u16 pkey);
bool ipoib_accepts(const struct net_device *to, const struct sk_buff *frame);
void ipoib_unwrap(struct sk_buff *frame, struct net_device *to);
extern struct rtnl_link_ops ipoib_kind;

/* settings.c */
void settings_start(struct function *f);
void settings_offer(struct net_device_ops *ops);

/* mac.c */
void mac_at_bind(struct function *f, struct net_device *link);
void mac_announce(struct function *f, const u8 *mac);
void mac_after_reset(struct function *f);
bool mac_is_bound(const struct function *f);
const u8 *mac_reported(const struct function *f);
int mac_set_admin(struct function *f, const u8 *mac);
int mac_set_link(struct net_device *link, void *address);

/* reset.c */
void reset_init(struct function *f);
void reset_begin(struct function *f);
void reset_end(struct function *f);
/* True, and counted, while a reset is open. */
bool reset_refuses(struct function *f);

/* switch.c */
void switch_plug(struct net_device **socket, struct net_device *link);
netdev_tx_t switch_send(struct sk_buff *frame, struct net_device *link);

/* rdma.c */
int rdma_add(struct function *f, const char *name);
void rdma_remove(struct function *f);

/* rdma_counters.c */
struct ib_device;
struct function *rdma_function(struct ib_device *device);
void rdma_counters_offer(struct ib_device *device);

/* bond.c, which adds and removes the PFs' RDMA devices. */
int bond_init(void);
void bond_exit(void);
void bond_set_present(struct card *card, bool present);
void bond_expect_vfs(struct card *card, bool expected);

/* netvsc.c */
int netvsc_init(void);
void netvsc_exit(void);
int netvsc_add(struct function *f);
void netvsc_remove(struct function *f);
void netvsc_follow(struct function *f);

/* knobs.c */
void knobs_init(void);
void knobs_exit(void);
void knobs_add(struct card *card, const char *name);
void knobs_remove(struct card *card);
