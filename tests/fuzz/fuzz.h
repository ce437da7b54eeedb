/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <linux/netlink.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
	if (!condition)
		abort();
}

/* Aborts unless it is UTF-8 with no control character but the newline. */
static inline void require_printable(const struct buffer *output)
{
	if (output->failed || !text_is_utf8(output->data))
		abort();
	for (const unsigned char *c = (const unsigned char *)output->data; *c; c++)
		if ((*c < 0x20 && *c != '\n') || *c == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0))
			abort();
}

/* A netlink message with no room after its payload, so that a read past the end shows. */
static inline struct nlmsghdr *message_of(uint16_t type, const uint8_t *payload, size_t size)
{
	struct nlmsghdr *message = malloc(NLMSG_LENGTH(size));

	if (!message)
		abort();
	*message = (struct nlmsghdr){ .nlmsg_len = NLMSG_LENGTH(size), .nlmsg_type = type };
	memcpy(NLMSG_DATA(message), payload, size);
	return message;
}
