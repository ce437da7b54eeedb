/* SPDX-License-Identifier: Apache-2.0 */
#include "base/net.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>

#include "base/text.h"

int hwaddr_parse(const char *text, struct hwaddr *ret)
{
	struct hwaddr hwaddr = { 0 };

	while (*text) {
		char pair[3] = { 0 };

		if (hwaddr.length > 0 && *text != ':' && *text != '-')
			return -EINVAL;
		text += hwaddr.length > 0;
		if (hwaddr.length == HWADDR_MAX || !isxdigit((unsigned char)text[0]) ||
		    !isxdigit((unsigned char)text[1]))
			return -EINVAL;
		memcpy(pair, text, 2);
		hwaddr.bytes[hwaddr.length++] = (uint8_t)strtoul(pair, NULL, 16);
		text += 2;
	}
	*ret = hwaddr;
	return 0;
}

struct net_text hwaddr_text(const struct hwaddr *hwaddr)
{
	struct net_text out = { "" };

	for (size_t i = 0; i < hwaddr->length; i++) {
		const size_t used = strlen(out.text);

		text_format(out.text + used, sizeof(out.text) - used, "%s%02x", i ? ":" : "",
			    hwaddr->bytes[i]);
	}
	return out;
}

bool hwaddr_equal(const struct hwaddr *a, const struct hwaddr *b)
{
	return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}

bool hwaddr_is_zero(const struct hwaddr *hwaddr)
{
	const struct hwaddr zero = { .length = hwaddr->length };

	return hwaddr_equal(hwaddr, &zero);
}

bool hwaddr_is_unicast_mac(const struct hwaddr *hwaddr)
{
	return hwaddr->length == 6 && !(hwaddr->bytes[0] & 1) && !hwaddr_is_zero(hwaddr);
}

struct net_text guid_text(uint64_t guid)
{
	struct hwaddr bytes = { .length = sizeof(guid) };

	for (size_t i = 0; i < sizeof(guid); i++)
		bytes.bytes[i] = (uint8_t)(guid >> (56 - 8 * i));
	return hwaddr_text(&bytes);
}

int ip_parse(const char *text, struct ip *ret)
{
	struct ip ip = { .family = strchr(text, ':') ? AF_INET6 : AF_INET };

	if (inet_pton(ip.family, text, ip.bytes) != 1)
		return -EINVAL;
	*ret = ip;
	return 0;
}

struct net_text ip_text(const struct ip *ip)
{
	struct net_text out = { "" };

	if (ip->family)
		inet_ntop(ip->family, ip->bytes, out.text, sizeof(out.text));
	return out;
}

size_t ip_size(const struct ip *ip)
{
	return ip->family == AF_INET ? 4 : 16;
}

bool ip_equal(const struct ip *a, const struct ip *b)
{
	return a->family == b->family && memcmp(a->bytes, b->bytes, ip_size(a)) == 0;
}

int ip_order(const struct ip *a, const struct ip *b)
{
	return a->family - b->family ?: memcmp(a->bytes, b->bytes, ip_size(a));
}

bool ip_is_link_local(const struct ip *ip)
{
	if (ip->family == AF_INET)
		return ip->bytes[0] == 169 && ip->bytes[1] == 254;
	return ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80;
}

int prefix_parse(const char *text, struct prefix *ret)
{
	char copy[INET6_ADDRSTRLEN + 8];
	uint64_t length;
	struct ip ip;
	char *slash;

	if (!TEXT_COPY(copy, text))
		return -EINVAL;
	slash = strchr(copy, '/');
	if (!slash)
		return -EINVAL;
	*slash = '\0';
	if (ip_parse(copy, &ip) < 0 || text_to_u64(slash + 1, 10, ip_size(&ip) * 8, &length) < 0)
		return -EINVAL;
	*ret = (struct prefix){ .ip = ip, .length = (uint8_t)length };
	return 0;
}

struct net_text prefix_text(const struct prefix *prefix)
{
	struct net_text out;

	TEXT_FORMAT(out.text, "%s/%u", ip_text(&prefix->ip).text, prefix->length);
	return out;
}

struct prefix prefix_network(const struct prefix *prefix)
{
	struct prefix network = *prefix;

	for (size_t bit = prefix->length; bit < sizeof(network.ip.bytes) * 8; bit++)
		network.ip.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
	return network;
}

bool prefix_contains(const struct prefix *prefix, const struct ip *ip)
{
	const struct prefix other = { .ip = *ip, .length = prefix->length };
	const struct prefix a = prefix_network(prefix), b = prefix_network(&other);

	return ip_equal(&a.ip, &b.ip);
}

bool prefix_same_network(const struct prefix *a, const struct prefix *b)
{
	return a->length == b->length && prefix_contains(a, &b->ip);
}

bool link_name_is_valid(const char *name)
{
	/* The kernel would read '%' as a pattern to number. */
	return name[0] && strlen(name) < LINK_NAME_SIZE && !text_equal(name, ".") &&
	       !text_equal(name, "..") && !strpbrk(name, "/:% \t\n\v\f\r\xa0");
}
