/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/net.h"
#include "base/strv.h"

struct buffer;
struct nlmsghdr;

/* Replaces names and addresses with numbered stand-ins, the same one wherever a value appears. The
 * numbers count first appearances, so they say nothing of the values. Pure. Start from zeroes. */
struct mask {
	struct strv names; /* to be looked for in texts */
	struct strv seen;
	bool failed; /* for lack of memory */
};

/* Accepts NULL. */
void mask_learn_name(struct mask *mask, const char *name);
/* "name7". A PCI address or a share of one stays, since it tells of the machine's model only. */
struct net_text mask_name(struct mask *mask, const char *name);
/* A MAC, GUID or IPoIB address. Zeroes and broadcast addresses stay. */
struct hwaddr mask_hwaddr(struct mask *mask, const struct hwaddr *address);
uint64_t mask_guid(struct mask *mask, uint64_t guid);
/* Appends the text, with its learnt names and all that looks like an address replaced. */
void mask_text(struct mask *mask, const char *text, struct buffer *output);
void mask_clear(struct mask *mask);

/* mask_link.c. Appends a copy of a message about a link, of `size` bytes, with only the attributes
 * that it knows to be harmless or how to mask. -EBADMSG. */
int mask_link_message(struct mask *mask, const struct nlmsghdr *message, size_t size,
		      struct buffer *output);
