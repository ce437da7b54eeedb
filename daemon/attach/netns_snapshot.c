/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/netns_snapshot.h"

#include <inttypes.h>
#include <linux/netlink.h>

#include "base/log.h"
#include "base/text.h"
#include "kernel/netlink/netlink.h"
#include "kernel/ns/netns.h"
#include "kernel/scan/scan.h"

struct cookie_text {
	char text[sizeof("18446744073709551615")];
};

static struct cookie_text cookie_text(uint64_t cookie)
{
	struct cookie_text text;

	TEXT_FORMAT(text.text, "%" PRIu64, cookie);
	return text;
}

static int add_link(struct netns_snapshot *snapshot, const struct link *link)
{
	int r = link->parent[0] ? strv_add(&snapshot->link_keys, link->parent) : 0;

	for (size_t i = 0; r == 0 && i < link->altnames.count; i++)
		if (text_after(link->altnames.items[i], MARKER_PREFIX))
			r = strv_add(&snapshot->link_keys, link->altnames.items[i]);
	return r;
}

static int add_namespace(int netns_fd, void *userdata)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(links_clear) struct links links = { 0 };
	struct netns_snapshot *snapshot = userdata;
	uint64_t cookie = 0;
	int r = netns_cookie(netns_fd, &cookie);

	if (r == 0)
		r = strv_add(&snapshot->cookies, cookie_text(cookie).text);
	if (r == 0)
		r = netlink_open(netns_fd, NETLINK_ROUTE, &netlink);
	if (r == 0)
		r = link_list(netlink, &links, NULL);
	for (size_t i = 0; r == 0 && i < links.count; i++)
		r = add_link(snapshot, &links.items[i]);
	return r;
}

/* Once this has returned, the snapshot no longer changes. */
static bool is_usable(struct netns_snapshot *snapshot)
{
	if (!snapshot)
		return false;
	pthread_mutex_lock(&snapshot->lock);
	if (!snapshot->taken) {
		snapshot->taken = true;
		snapshot->complete = netns_each_visible(add_namespace, snapshot) == 0;
		log_debug("took a snapshot of %zu namespaces", snapshot->cookies.count);
	}
	pthread_mutex_unlock(&snapshot->lock);
	return snapshot->complete;
}

bool netns_snapshot_may_have_namespace(struct netns_snapshot *snapshot, uint64_t cookie)
{
	return !is_usable(snapshot) || strv_contains(&snapshot->cookies, cookie_text(cookie).text);
}

bool netns_snapshot_may_have_link(struct netns_snapshot *snapshot, const char *marker,
				  const char *parent)
{
	return !is_usable(snapshot) || strv_contains(&snapshot->link_keys, marker) ||
	       strv_contains(&snapshot->link_keys, parent);
}

void netns_snapshot_clear(struct netns_snapshot *snapshot)
{
	strv_clear(&snapshot->cookies);
	strv_clear(&snapshot->link_keys);
}
