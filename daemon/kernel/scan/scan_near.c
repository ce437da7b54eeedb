/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/scan/scan_near.h"

#include <limits.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/link/link.h"
#include "kernel/pci/pci_function.h"

#define LINK_PATH PCI_SYSFS "/class/net/%s"

static bool shows_value(const struct link *link, const char *file, const char *expected)
{
	char value[sizeof(struct net_text) + 1];

	return file_read_value(value, sizeof(value), LINK_PATH "/%s", link->name, file) == 0 &&
	       text_equal(value, expected);
}

/* Whether the link of that name in sysfs is this very one. */
static bool sysfs_shows(const struct link *link)
{
	char ifindex[16];

	TEXT_FORMAT(ifindex, "%d", link->ifindex);
	return link->mac.length > 0 && shows_value(link, "ifindex", ifindex) &&
	       shows_value(link, "address", hwaddr_text(&link->mac).text);
}

static bool stands_alone(const struct link *link)
{
	CLEANUP(strv_clear) struct strv files = { 0 };
	char path[PATH_MAX];

	TEXT_FORMAT(path, LINK_PATH, link->name);
	if (link->master || directory_list(path, &files) < 0)
		return false;
	for (size_t i = 0; i < files.count; i++)
		if (text_after(files.items[i], "upper_") || text_after(files.items[i], "lower_"))
			return false;
	return true;
}

static bool add_link(struct netlink *netlink, const char *name, bool alone, struct links *links)
{
	struct link *link = ARRAY_ADD(links->items, links->count);

	return link && link_get_by_name(netlink, name, link, NULL) == 0 &&
	       text_equal(link->name, name) && sysfs_shows(link) && (!alone || stands_alone(link));
}

static bool add_links_of(struct netlink *netlink, const struct pci_function *function, bool alone,
			 struct links *links)
{
	CLEANUP(strv_clear) struct strv names = { 0 };
	const bool direct = text_equal(function->link_parent, function->address);
	char path[PATH_MAX];
	int r;

	TEXT_FORMAT(path, PCI_DEVICE_PATH "/%s/net", PCI_SYSFS, function->address,
		    direct ? "." : function->link_parent);
	r = directory_list(path, &names);
	if (r < 0)
		return r == -ENOENT;
	for (size_t i = 0; i < names.count; i++)
		if (!add_link(netlink, names.items[i], alone, links))
			return false;
	return true;
}

bool scan_near_links(struct netlink *netlink, const char *id, const struct pci_functions *functions,
		     struct links *ret)
{
	CLEANUP(links_clear) struct links links = { 0 };

	if (functions->count == 0 && !add_link(netlink, id, true, &links))
		return false;
	for (size_t i = 0; i < functions->count; i++) {
		const struct pci_function *function = &functions->items[i];

		if (!add_links_of(netlink, function, text_equal(function->address, id), &links))
			return false;
	}
	/* It takes one link that checks out to believe sysfs about those that it does not show. */
	if (links.count == 0)
		return false;
	*ret = TAKE_STRUCT(links);
	return true;
}
