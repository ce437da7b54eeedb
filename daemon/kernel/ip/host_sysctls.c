/* SPDX-License-Identifier: Apache-2.0 */
#include "kernel/ip/host_sysctls.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/ip/host_sysctl_keys.h"
#include "kernel/ip/route_ties.h"
#include "kernel/ip/route_watch.h"
#include "kernel/link/ipoib.h"
#include "kernel/link/link.h"
#include "kernel/link/link_message.h"
#include "kernel/netlink/message.h"
#include "kernel/ns/sysctl.h"

#define SYSCTL_PATH "/proc/sys/net/%s/%s/%s"
#define SECRET_SIZE 40
#define MSEC_PER_SEC 1000

struct host_sysctls {
	char stable_secret[SECRET_SIZE]; /* empty unless the link makes its addresses from it */
	size_t count; /* a lease of an older release has fewer */
	uint32_t values[]; /* 0 for a key that this kernel lacks */
};

struct sysctl_text {
	char text[80];
};

/* Stays open for the next key, since walking a path in /proc/sys costs more than reading a file. */
struct directory {
	const char *name;
	int fd;
};

static struct host_sysctls *sysctls_new(size_t count)
{
	struct host_sysctls *sysctls = calloc(1, sizeof(*sysctls) + count * sizeof(uint32_t));

	if (sysctls)
		sysctls->count = count;
	return sysctls;
}

static bool is_ipv6_key(const struct host_sysctl_key *key, const char *name)
{
	return key->family == AF_INET6 && text_equal(key->name, name);
}

struct host_sysctls *host_sysctls_new(void)
{
	return sysctls_new(host_sysctl_key_count);
}

int host_sysctls_parse(struct nlmsghdr *message, struct host_sysctls *sysctls)
{
	const struct nlattr *families, *ipv4, *ipv6;

	if (!link_reply_header(message))
		return -EBADMSG;
	families = nlmsg_find_attr(message, sizeof(struct ifinfomsg), IFLA_AF_SPEC);
	ipv4 = netlink_nested(netlink_nested(families, AF_INET), IFLA_INET_CONF);
	ipv6 = netlink_nested(netlink_nested(families, AF_INET6), IFLA_INET6_CONF);
	for (size_t i = 0; i < sysctls->count; i++) {
		const struct host_sysctl_key *key = &host_sysctl_keys[i];
		const struct nlattr *conf = key->family == AF_INET ? ipv4 : ipv6;

		if (key->family && conf && key->index < (size_t)nla_len(conf) / sizeof(uint32_t))
			sysctls->values[i] = ((const uint32_t *)nla_data(conf))[key->index] /
					     (key->in_seconds ? MSEC_PER_SEC : 1);
	}
	return 0;
}

static int take_conf(struct nlmsghdr *message, void *sysctls)
{
	return host_sysctls_parse(message, sysctls);
}

static void directory_close(struct directory *directory)
{
	fd_close(&directory->fd);
}

static int directory_enter(struct directory *directory, const struct link *link, const char *name)
{
	struct sysctl_text path;

	if (directory->fd >= 0 && text_equal(directory->name, name))
		return 0;
	directory_close(directory);
	TEXT_FORMAT(path.text, SYSCTL_PATH, name, link->name, "");
	*directory = (struct directory){ name, open(path.text, O_PATH | O_DIRECTORY | O_CLOEXEC) };
	return directory->fd < 0 ? -errno : 0;
}

static int read_file(struct directory *directory, const struct link *link,
		     const struct host_sysctl_key *key, uint32_t *ret, struct error *error)
{
	char text[16];
	int r = directory_enter(directory, link, key->directory);

	if (r == 0)
		r = file_read_value_at(text, sizeof(text), directory->fd, key->name);
	if (r < 0 && r != -ENOENT)
		return error_errno(error, r, "cannot read the sysctl %s/%s/%s", key->directory,
				   link->name, key->name);
	*ret = r < 0 ? 0 : (uint32_t)strtoll(text, NULL, 10);
	return 0;
}

int host_sysctls_read(struct netlink *host, const struct link *link, struct host_sysctls **ret,
		      struct error *error)
{
	CLEANUP(host_sysctls_free) struct host_sysctls *sysctls = host_sysctls_new();
	CLEANUP(directory_close) struct directory directory = { .fd = -1 };
	int r;

	if (!sysctls)
		return error_no_memory(error);
	r = netlink_send(host, link_query(0, link->ifindex, 0), take_conf, sysctls, error);
	if (r < 0)
		return error_prefix(error, r, "cannot read the sysctls");
	for (size_t i = 0; r == 0 && i < sysctls->count; i++) {
		const struct host_sysctl_key *key = &host_sysctl_keys[i];

		if (!key->family)
			r = read_file(&directory, link, key, &sysctls->values[i], error);
		else if (sysctls->values[i] == IN6_ADDR_GEN_MODE_STABLE_PRIVACY &&
			 is_ipv6_key(key, "addr_gen_mode"))
			file_read_value(sysctls->stable_secret, SECRET_SIZE, SYSCTL_PATH,
					key->directory, link->name, "stable_secret");
	}
	if (r == 0)
		*ret = TAKE_PTR(sysctls);
	return r;
}

static struct sysctl_text value_text(const struct host_sysctl_key *key, uint32_t value)
{
	struct sysctl_text out;

	TEXT_FORMAT(out.text, "%lld", key->is_unsigned ? (long long)value : (int32_t)value);
	return out;
}

static bool forwards_ipv6(const char *name)
{
	char text[16];

	return file_read_value(text, sizeof(text), SYSCTL_PATH, "ipv6/conf", name, "forwarding") ==
		       0 &&
	       !text_equal(text, "0");
}

bool host_sysctls_need_ipv6_forwarding(const struct link *link)
{
	return forwards_ipv6(link->name) && !forwards_ipv6("default");
}

/* Such a link is not leased, but the advertisement may have come since. */
static int refuse_if_advertised(struct netlink *host, struct error *error)
{
	CLEANUP(route_ties_clear) struct route_ties ties = { 0 };
	const int r = route_watch_read(host, true, &ties, error);

	if (r < 0 || !route_ties_have(&ties, 0, TIE_ADVERTISED))
		return r;
	return error_set(
		error, -EBUSY,
		"turning its IPv6 forwarding back on would remove the default route that a router advertised to the host; set that sysctl yourself");
}

static int write_value(struct netlink *host, const struct link *link,
		       const struct host_sysctl_key *key, uint32_t value, struct error *error)
{
	const int r =
		value && is_ipv6_key(key, "forwarding") ? refuse_if_advertised(host, error) : 0;
	struct sysctl_text path;

	TEXT_FORMAT(path.text, "%s/%s", key->directory, key->name);
	return r < 0 ? r
		     : sysctl_write(-1, link->name, path.text, value_text(key, value).text, error);
}

static bool lacks_secret(const struct host_sysctls *is, const struct host_sysctls *was)
{
	return was->stable_secret[0] && !text_equal(is->stable_secret, was->stable_secret);
}

/* IPv6 takes no MTU above the link's. */
static uint32_t right_value(const struct link *link, const struct host_sysctls *was, size_t index)
{
	const uint32_t value = was->values[index];

	return is_ipv6_key(&host_sysctl_keys[index], "mtu") &&
			       ipoib_has_lowered_mtu(link->type, link->mtu, value)
		       ? link->mtu
		       : value;
}

int host_sysctls_restore(struct netlink *host, const struct link *link,
			 const struct host_sysctls *sysctls, struct error *error)
{
	CLEANUP(host_sysctls_free) struct host_sysctls *now = NULL;
	int first = host_sysctls_read(host, link, &now, error);

	if (first != 0)
		return first;
	/* addr_gen_mode cannot name a secret that is not there. */
	if (lacks_secret(now, sysctls))
		first = sysctl_write(-1, link->name, "ipv6/conf/stable_secret",
				     sysctls->stable_secret, NULL);
	if (first < 0)
		error_errno(error, first, "cannot set the link's stable_secret");
	for (size_t i = 0; i < sysctls->count; i++) {
		const uint32_t value = right_value(link, sysctls, i);
		int r;

		if (now->values[i] == value)
			continue;
		r = write_value(host, link, &host_sysctl_keys[i], value, first ? NULL : error);
		first = first ? first : r;
	}
	return first;
}

int host_sysctls_verify(struct netlink *host, const struct link *link,
			const struct host_sysctls *sysctls, struct error *error)
{
	CLEANUP(host_sysctls_free) struct host_sysctls *now = NULL;
	const int r = host_sysctls_read(host, link, &now, error);

	if (r != 0)
		return r;
	for (size_t i = 0; i < sysctls->count; i++) {
		const struct host_sysctl_key *key = &host_sysctl_keys[i];
		const uint32_t is = now->values[i], was = right_value(link, sysctls, i);

		if ((is > was ? is - was : was - is) > key->rounding)
			return error_set(error, -EUCLEAN, "its sysctl %s/%s is %s, not %s",
					 key->directory, key->name, value_text(key, is).text,
					 value_text(key, was).text);
	}
	return lacks_secret(now, sysctls)
		       ? error_set(error, -EUCLEAN, "its sysctl ipv6/conf/stable_secret differs")
		       : 0;
}

void host_sysctls_to_json(const struct host_sysctls *sysctls, struct json *object)
{
	struct json *values = json_add_array(object, "values");

	for (size_t i = 0; i < sysctls->count; i++)
		json_add_u64(values, NULL, sysctls->values[i]);
	if (sysctls->stable_secret[0])
		json_add_text(object, "stable_secret", sysctls->stable_secret);
}

int host_sysctls_from_json(const struct json *object, struct host_sysctls **ret)
{
	CLEANUP(host_sysctls_free) struct host_sysctls *sysctls = NULL;
	const struct json *values = json_get(object, "values");
	const size_t count = json_length(values);

	if (!json_is_array(values))
		return -EINVAL;
	sysctls = sysctls_new(count < host_sysctl_key_count ? count : host_sysctl_key_count);
	if (!sysctls)
		return -ENOMEM;
	for (size_t i = 0; i < sysctls->count; i++)
		if (json_to_u32(json_at(values, i), &sysctls->values[i]) < 0)
			return -EINVAL;
	if (json_get(object, "stable_secret") &&
	    JSON_GET_CHARS(object, "stable_secret", sysctls->stable_secret) < 0)
		return -EINVAL;
	*ret = TAKE_PTR(sysctls);
	return 0;
}

void host_sysctls_free(struct host_sysctls **sysctls)
{
	pointer_free(sysctls);
}
