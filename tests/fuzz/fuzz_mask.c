/* SPDX-License-Identifier: Apache-2.0 */
/* What a selftest's report masks: the input as a netlink message, as one in hex, and as a text. */
#include <linux/netlink.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"
#include "ctl/selftest/mask.h"
#include "ctl/selftest/recording.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pointer_free) struct nlmsghdr *message = malloc(size ?: 1);
	CLEANUP(pointer_free) char *text = strndup(size ? (const char *)data : "", size);
	CLEANUP(buffer_clear) struct buffer once = { 0 };
	CLEANUP(buffer_clear) struct buffer twice = { 0 };
	CLEANUP(buffer_clear) struct buffer decoded = { 0 };
	CLEANUP(mask_clear) struct mask mask = { 0 };

	if (!message || !text)
		abort();
	if (size > 0)
		memcpy(message, data, size);
	if (size >= sizeof(*message))
		message->nlmsg_len = (uint32_t)size;
	/* What comes out is a message too. */
	if (mask_link_message(&mask, message, size, &once) == 0 &&
	    mask_link_message(&mask, (const void *)once.data, once.length, &twice) < 0)
		abort();
	if (recording_decode(text, &decoded) == 0)
		require(2 * decoded.length == strlen(text));
	mask_text(&mask, text, &once);
	return 0;
}
