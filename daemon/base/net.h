/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Addresses as values. All zeroes means "none". The parsers return -EINVAL. */

#define LINK_NAME_SIZE 16
#define HWADDR_MAX 32

struct hwaddr {
	uint8_t length;
	uint8_t bytes[HWADDR_MAX];
};

struct ip {
	uint8_t family; /* AF_INET or AF_INET6 */
	uint8_t bytes[16];
};

struct prefix {
	struct ip ip;
	uint8_t length;
};

/* Returned by value, so that `ip_text(&ip).text` can be an argument. */
struct net_text {
	char text[3 * HWADDR_MAX];
};

/* Hex pairs joined by ':' or '-'. The empty text is the empty address. */
int hwaddr_parse(const char *text, struct hwaddr *ret);
struct net_text hwaddr_text(const struct hwaddr *hwaddr);
bool hwaddr_equal(const struct hwaddr *a, const struct hwaddr *b);
bool hwaddr_is_zero(const struct hwaddr *hwaddr);
/* Six bytes, neither zero nor multicast. */
bool hwaddr_is_unicast_mac(const struct hwaddr *hwaddr);

/* Eight hex pairs joined by ':'. */
struct net_text guid_text(uint64_t guid);

int ip_parse(const char *text, struct ip *ret);
struct net_text ip_text(const struct ip *ip);
size_t ip_size(const struct ip *ip);
bool ip_equal(const struct ip *a, const struct ip *b);
/* IPv4 comes before IPv6. */
int ip_order(const struct ip *a, const struct ip *b);
bool ip_is_link_local(const struct ip *ip);

/* ADDRESS/LENGTH. The host bits are kept. */
int prefix_parse(const char *text, struct prefix *ret);
struct net_text prefix_text(const struct prefix *prefix);
/* The prefix with its host bits cleared. */
struct prefix prefix_network(const struct prefix *prefix);
bool prefix_same_network(const struct prefix *a, const struct prefix *b);
bool prefix_contains(const struct prefix *prefix, const struct ip *ip);

/* Whether the kernel takes the name as it is. */
bool link_name_is_valid(const char *name);
