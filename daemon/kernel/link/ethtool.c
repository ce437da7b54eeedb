/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/link/ethtool.h"

#include <linux/ethtool.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"
#include "base/text.h"
#include "kernel/link/link.h"
#include "kernel/ns/netns.h"

#define BLOCK_BITS 32U
#define FEATURES_MAX 512U
#define RENAME_ATTEMPTS 4

/* A link's features as the kernel numbers them. */
struct feature_table {
	int fd;
	int ifindex;
	uint32_t count;
	struct ethtool_gstrings *names;
	struct ethtool_gfeatures *states;
};

static void table_clear(struct feature_table *table)
{
	fd_close(&table->fd);
	pointer_free(&table->names);
	pointer_free(&table->states);
}

/* A socket of any family passes SIOCETHTOOL on to the links of its namespace. */
static int make_socket(void *userdata)
{
	int *fd = userdata;

	*fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	return *fd < 0 ? -errno : 0;
}

/* The ioctl goes by name, and udev may be renaming a link that has just appeared. */
static int run_on_link(int fd, int ifindex, void *command)
{
	for (int attempt = 0; attempt < RENAME_ATTEMPTS; attempt++) {
		struct ifreq request = { .ifr_ifindex = ifindex };

		if (ioctl(fd, SIOCGIFNAME, &request) < 0)
			return -errno;
		request.ifr_data = command;
		if (ioctl(fd, SIOCETHTOOL, &request) >= 0)
			return 0;
		if (errno != ENODEV)
			return -errno;
	}
	return -ENODEV;
}

static int run_past_reset(int fd, int ifindex, void *command)
{
	const uint64_t deadline_usec = clock_now_usec() + LINK_RESET_USEC;
	struct ifreq request = { .ifr_ifindex = ifindex };
	int r;

	do
		r = run_on_link(fd, ifindex, command);
	while (link_may_be_resetting(r) && ioctl(fd, SIOCGIFNAME, &request) == 0 &&
	       clock_pause_before(deadline_usec));
	return r;
}

int link_versions_read(int ifindex, struct link_versions *ret)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	CLEANUP(fd_close) int fd = -1;
	int r = make_socket(&fd);

	if (r == 0)
		r = run_on_link(fd, ifindex, &info);
	if (r < 0)
		return r;
	TEXT_FORMAT(ret->driver, "%.*s", (int)sizeof(info.version), info.version);
	TEXT_FORMAT(ret->firmware, "%.*s", (int)sizeof(info.fw_version), info.fw_version);
	return 0;
}

int link_speed_read(int ifindex, uint32_t *ret_mbps)
{
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };
	CLEANUP(fd_close) int fd = -1;
	uint32_t speed;
	int r = make_socket(&fd);

	if (r == 0)
		r = run_on_link(fd, ifindex, &settings);
	if (r < 0)
		return r;
	speed = (uint32_t)settings.speed_hi << 16 | settings.speed;
	/* Some drivers cut SPEED_UNKNOWN to 16 bits. */
	*ret_mbps = speed == (uint32_t)SPEED_UNKNOWN || speed == UINT16_MAX ? 0 : speed;
	return 0;
}

static uint32_t block_count(const struct feature_table *table)
{
	return (table->count + BLOCK_BITS - 1) / BLOCK_BITS;
}

static int read_count(struct feature_table *table)
{
	CLEANUP(pointer_free) struct ethtool_sset_info *info = NULL;
	int r;

	info = calloc(1, sizeof(*info) + sizeof(info->data[0]));
	if (!info)
		return -ENOMEM;
	info->cmd = ETHTOOL_GSSET_INFO;
	info->sset_mask = UINT64_C(1) << ETH_SS_FEATURES;
	r = run_past_reset(table->fd, table->ifindex, info);
	if (r < 0)
		return r;
	table->count = info->data[0];
	return table->count > FEATURES_MAX ? -E2BIG : 0;
}

static int table_read(int netns_fd, int ifindex, struct feature_table *table)
{
	int r;

	table->ifindex = ifindex;
	r = netns_run(netns_fd, make_socket, &table->fd);
	if (r >= 0)
		r = read_count(table);
	if (r < 0)
		return r;

	table->names = calloc(1, sizeof(*table->names) + table->count * ETH_GSTRING_LEN);
	table->states = calloc(1, sizeof(*table->states) +
					  block_count(table) * sizeof(table->states->features[0]));
	if (!table->names || !table->states)
		return -ENOMEM;
	table->names->cmd = ETHTOOL_GSTRINGS;
	table->names->string_set = ETH_SS_FEATURES;
	table->names->len = table->count;
	table->states->cmd = ETHTOOL_GFEATURES;
	table->states->size = block_count(table);
	r = run_past_reset(table->fd, table->ifindex, table->names);
	return r < 0 ? r : run_past_reset(table->fd, table->ifindex, table->states);
}

/* False for a feature that is fixed, or a number that is not in use. */
static bool table_get(const struct feature_table *table, uint32_t number, struct feature *ret)
{
	const struct ethtool_get_features_block *block =
		&table->states->features[number / BLOCK_BITS];
	const char *name = (const char *)table->names->data + number * ETH_GSTRING_LEN;
	const uint32_t bit = 1U << (number % BLOCK_BITS);

	if (!(block->available & bit) || block->never_changed & bit || name[0] == '\0')
		return false;
	*ret = (struct feature){ .wanted = block->requested & bit, .active = block->active & bit };
	TEXT_FORMAT(ret->name, "%.*s", ETH_GSTRING_LEN, name);
	return true;
}

static const struct feature *find_feature(const struct features *features, const char *name)
{
	for (size_t i = 0; i < features->count; i++)
		if (text_equal(features->items[i].name, name))
			return &features->items[i];
	return NULL;
}

int features_read(int netns_fd, int ifindex, struct features *ret, struct error *error)
{
	CLEANUP(features_clear) struct features features = { 0 };
	CLEANUP(table_clear) struct feature_table table = { .fd = -1 };
	int r = table_read(netns_fd, ifindex, &table);

	for (uint32_t i = 0; r >= 0 && i < table.count; i++) {
		struct feature feature;

		if (table_get(&table, i, &feature))
			r = ARRAY_APPEND(features.items, features.count, feature);
	}
	if (r < 0)
		return error_errno(error, r, "cannot read the link's features");
	*ret = TAKE_STRUCT(features);
	return 0;
}

int features_restore(int netns_fd, int ifindex, const struct features *features,
		     struct error *error)
{
	CLEANUP(table_clear) struct feature_table table = { .fd = -1 };
	CLEANUP(pointer_free) struct ethtool_sfeatures *change = NULL;
	const char *changed = NULL;
	int r = table_read(netns_fd, ifindex, &table);

	if (r < 0)
		return error_errno(error, r, "cannot read the link's features");
	change = calloc(1, sizeof(*change) + block_count(&table) * sizeof(change->features[0]));
	if (!change)
		return error_no_memory(error);
	change->cmd = ETHTOOL_SFEATURES;
	change->size = block_count(&table);

	for (uint32_t i = 0; i < table.count; i++) {
		struct ethtool_set_features_block *block = &change->features[i / BLOCK_BITS];
		const uint32_t bit = 1U << (i % BLOCK_BITS);
		const struct feature *before;
		struct feature now;

		if (!table_get(&table, i, &now))
			continue;
		before = find_feature(features, now.name);
		if (!before || before->wanted == now.wanted)
			continue;
		block->valid |= bit;
		block->requested |= before->wanted ? bit : 0;
		changed = before->name;
	}
	r = changed ? run_past_reset(table.fd, ifindex, change) : 0;
	return r < 0 ? error_errno(error, r, "cannot restore the feature %s", changed) : 0;
}

/* Neither state alone can be relied on: a driver may drop a wish that it cannot meet, and what is
 * active also depends on things outside the link, such as its master. */
int features_compare(const struct features *before, const struct features *now, struct error *error)
{
	for (size_t i = 0; i < before->count; i++) {
		const struct feature *was = &before->items[i];
		const struct feature *is = find_feature(now, was->name);

		if (is && is->wanted != was->wanted && is->active != was->active)
			return error_set(error, -EUCLEAN, "feature %s is %s, and was %s", was->name,
					 is->active ? "on" : "off", was->active ? "on" : "off");
	}
	return 0;
}

void features_to_json(const struct features *features, struct json *object)
{
	struct json *on = json_add_array(object, "wanted_on");
	struct json *off = json_add_array(object, "wanted_off");
	struct json *active = json_add_array(object, "active");

	for (size_t i = 0; i < features->count; i++) {
		const struct feature *feature = &features->items[i];

		json_add_text(feature->wanted ? on : off, NULL, feature->name);
		if (feature->active)
			json_add_text(active, NULL, feature->name);
	}
}

static int add_from_json(const struct json *names, bool wanted, const struct strv *active,
			 struct features *features)
{
	if (!json_is_array(names) || json_length(names) > FEATURES_MAX)
		return -EINVAL;
	for (size_t i = 0; i < json_length(names); i++) {
		struct feature feature = { .wanted = wanted };

		if (json_to_chars(json_at(names, i), feature.name, sizeof(feature.name)) < 0 ||
		    find_feature(features, feature.name))
			return -EINVAL;
		feature.active = strv_contains(active, feature.name);
		if (ARRAY_APPEND(features->items, features->count, feature) < 0)
			return -ENOMEM;
	}
	return 0;
}

int features_from_json(const struct json *object, struct features *ret)
{
	CLEANUP(features_clear) struct features features = { 0 };
	CLEANUP(strv_clear) struct strv active = { 0 };
	int r = json_to_strv(json_get(object, "active"), &active);

	if (r >= 0)
		r = add_from_json(json_get(object, "wanted_on"), true, &active, &features);
	if (r >= 0)
		r = add_from_json(json_get(object, "wanted_off"), false, &active, &features);
	if (r < 0)
		return r;
	*ret = TAKE_STRUCT(features);
	return 0;
}
