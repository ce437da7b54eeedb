/* SPDX-License-Identifier: GPL-2.0-only */
/* iavf's reset, which goes on after the PF's call has returned. */
#include "standin.h"

#define RESET_MSEC 30

void reset_begin(struct function *f)
{
	if (family->mac != MAC_RESETS || !f->link)
		return;
	f->resets++;
	f->resetting = 1;
	netif_carrier_off(f->link);
	/* The kernel then answers ENODEV without asking the driver, so no refusal is counted. */
	if (f->card->old_iavf)
		netif_device_detach(f->link);
	mod_delayed_work(system_wq, &f->reset_end, msecs_to_jiffies(RESET_MSEC));
}

void reset_end(struct function *f)
{
	if (!f->resetting || f->hold_reset)
		return;
	f->resetting = 0;
	netif_device_attach(f->link);
	mac_after_reset(f);
	links_update();
}

bool reset_refuses(struct function *f)
{
	f->refusals += f->resetting;
	return f->resetting;
}

static void end_reset_later(struct work_struct *work)
{
	rtnl_lock();
	reset_end(container_of(work, struct function, reset_end.work));
	rtnl_unlock();
}

void reset_init(struct function *f)
{
	INIT_DELAYED_WORK(&f->reset_end, end_reset_later);
}
