/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/selftest/mask.h"

#include <ctype.h>
#include <endian.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define GUID_SIZE 8
#define IPOIB_SIZE 20
#define IPOIB_PREFIX_AT 4
#define IPOIB_GUID_AT 12
#define MAC_DIGITS 12
/* As attributes_verify() puts it. An alias is any text, so nothing shows where it ends. */
#define BEFORE_ALIAS "alias is "

/* From 1. */
static unsigned number_of(struct mask *mask, const char *value)
{
	size_t i = 0;

	while (i < mask->seen.count && !text_equal(mask->seen.items[i], value))
		i++;
	if (i == mask->seen.count && strv_add(&mask->seen, value) < 0)
		mask->failed = true;
	return (unsigned)i + 1;
}

static bool is_pci_address(const char *name)
{
	const size_t domain = strspn(name, HEX_DIGITS);

	return (domain == 4 || domain == 5) &&
	       fnmatch(":[0-9a-f][0-9a-f]:[01][0-9a-f].[0-7]?(:+([0-9]))", name + domain,
		       FNM_EXTMATCH) == 0;
}

void mask_learn_name(struct mask *mask, const char *name)
{
	if (name && name[0] && !is_pci_address(name) && !strv_contains(&mask->names, name) &&
	    strv_add(&mask->names, name) < 0)
		mask->failed = true;
}

struct net_text mask_name(struct mask *mask, const char *name)
{
	struct net_text masked;

	mask_learn_name(mask, name);
	if (!name[0] || is_pci_address(name))
		TEXT_COPY(masked.text, name);
	else
		TEXT_FORMAT(masked.text, "name%u", number_of(mask, name));
	return masked;
}

static void mask_bytes(struct mask *mask, uint8_t *bytes, size_t size)
{
	struct hwaddr value = { .length = (uint8_t)size };
	size_t ones = 0;
	unsigned number;

	memcpy(value.bytes, bytes, size);
	for (size_t i = 0; i < size; i++)
		ones += bytes[i] == 0xff;
	if (hwaddr_is_zero(&value) || ones == size)
		return;
	number = number_of(mask, hwaddr_text(&value).text);
	memset(bytes, 0, size);
	for (size_t i = size; i-- > 1; number >>= 8)
		bytes[i] = (uint8_t)number;
	/* Locally administered, and multicast if it was. */
	bytes[0] = 0x02 | (value.bytes[0] & 0x01);
}

struct hwaddr mask_hwaddr(struct mask *mask, const struct hwaddr *address)
{
	static const uint8_t default_prefix[GUID_SIZE] = { 0xfe, 0x80 };
	struct hwaddr masked = *address;
	uint8_t *prefix = masked.bytes + IPOIB_PREFIX_AT;

	if (masked.length != IPOIB_SIZE) {
		mask_bytes(mask, masked.bytes, masked.length);
	} else if (prefix[0] != 0xff) {
		/* A multicast group's address has a partition's key, and no GUID. */
		if (memcmp(prefix, default_prefix, GUID_SIZE) != 0)
			mask_bytes(mask, prefix, GUID_SIZE);
		mask_bytes(mask, masked.bytes + IPOIB_GUID_AT, GUID_SIZE);
	}
	return masked;
}

uint64_t mask_guid(struct mask *mask, uint64_t guid)
{
	uint64_t wire = htobe64(guid);

	mask_bytes(mask, (uint8_t *)&wire, sizeof(wire));
	return be64toh(wire);
}

static struct net_text mask_ip(struct mask *mask, const struct ip *ip)
{
	const unsigned number = number_of(mask, ip_text(ip).text);
	struct net_text masked;

	if (ip->family == AF_INET)
		TEXT_FORMAT(masked.text, "198.18.%u.%u", number >> 8 & 0xff, number & 0xff);
	else
		TEXT_FORMAT(masked.text, "2001:db8::%x", number);
	return masked;
}

/* The longest address that the text starts with, if that is longer than `least`, or 0. */
static size_t take_address(struct mask *mask, const char *text, size_t least, struct net_text *ret)
{
	const size_t digits = strspn(text, HEX_DIGITS);
	struct net_text word;
	struct hwaddr hwaddr;
	struct ip ip;

	TEXT_FORMAT(word.text, "%.*s", (int)strspn(text, HEX_DIGITS ":.-"), text);
	for (size_t length = strlen(word.text); length > MAX(least, 2); length--) {
		word.text[length] = '\0';
		if (hwaddr_parse(word.text, &hwaddr) == 0 && hwaddr.length >= 4) {
			hwaddr = mask_hwaddr(mask, &hwaddr);
			*ret = hwaddr_text(&hwaddr);
			return length;
		}
		/* udev makes names of a MAC's digits. */
		if (length <= digits && length >= MAC_DIGITS) {
			TEXT_FORMAT(ret->text, "name%u", number_of(mask, word.text));
			return length;
		}
		if (ip_parse(word.text, &ip) == 0) {
			*ret = mask_ip(mask, &ip);
			return length;
		}
	}
	return 0;
}

static const char *longest_name(const struct mask *mask, const char *text)
{
	const char *longest = "";

	for (size_t i = 0; i < mask->names.count; i++) {
		const char *name = mask->names.items[i], *rest = text_after(text, name);

		if (rest && !isalnum((unsigned char)*rest) && strlen(name) > strlen(longest))
			longest = name;
	}
	return longest;
}

void mask_text(struct mask *mask, const char *text, struct buffer *output)
{
	const char *alias = strstr(text, BEFORE_ALIAS "\"");

	for (const char *at = text; *at && (!alias || at < alias);) {
		const bool in_word = at > text && isalnum((unsigned char)at[-1]);
		const char *name = in_word ? "" : longest_name(mask, at);
		struct net_text masked = { { *at } };
		size_t length = take_address(mask, at, strlen(name), &masked);

		if (!length && name[0]) {
			length = strlen(name);
			masked = mask_name(mask, name);
		}
		buffer_add_text(output, masked.text);
		at += length ?: 1;
	}
	if (alias)
		buffer_add_text(output, BEFORE_ALIAS "not what it was");
}

void mask_clear(struct mask *mask)
{
	strv_clear(&mask->names);
	strv_clear(&mask->seen);
}
