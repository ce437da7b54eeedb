/* SPDX-License-Identifier: Apache-2.0 */
#include "attach/survey.h"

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

static int add_link(struct survey *survey, const struct link *link)
{
	int r = link->parent[0] ? strv_add(&survey->link_keys, link->parent) : 0;

	for (size_t i = 0; r == 0 && i < link->altnames.count; i++)
		if (text_after(link->altnames.items[i], MARKER_PREFIX))
			r = strv_add(&survey->link_keys, link->altnames.items[i]);
	return r;
}

static int add_namespace(int netns_fd, void *userdata)
{
	CLEANUP(netlink_free) struct netlink *netlink = NULL;
	CLEANUP(links_clear) struct links links = { 0 };
	struct survey *survey = userdata;
	uint64_t cookie = 0;
	int r = netns_cookie(netns_fd, &cookie);

	if (r == 0)
		r = strv_add(&survey->cookies, cookie_text(cookie).text);
	if (r == 0)
		r = netlink_open(netns_fd, NETLINK_ROUTE, &netlink);
	if (r == 0)
		r = link_list(netlink, &links, NULL);
	for (size_t i = 0; r == 0 && i < links.count; i++)
		r = add_link(survey, &links.items[i]);
	return r;
}

/* Once this has returned, the survey no longer changes. */
static bool is_usable(struct survey *survey)
{
	if (!survey)
		return false;
	pthread_mutex_lock(&survey->lock);
	if (!survey->taken) {
		survey->taken = true;
		survey->complete = netns_each_visible(add_namespace, survey) == 0;
		log_debug("surveyed %zu namespaces", survey->cookies.count);
	}
	pthread_mutex_unlock(&survey->lock);
	return survey->complete;
}

bool survey_may_have_namespace(struct survey *survey, uint64_t cookie)
{
	return !is_usable(survey) || strv_contains(&survey->cookies, cookie_text(cookie).text);
}

bool survey_may_have_link(struct survey *survey, const char *marker, const char *parent)
{
	return !is_usable(survey) || strv_contains(&survey->link_keys, marker) ||
	       strv_contains(&survey->link_keys, parent);
}

void survey_clear(struct survey *survey)
{
	strv_clear(&survey->cookies);
	strv_clear(&survey->link_keys);
}
