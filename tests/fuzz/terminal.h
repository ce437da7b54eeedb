/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdlib.h>

#include "base/buffer.h"
#include "base/text.h"

/* Aborts unless it is UTF-8 with no control character but the newline. */
static inline void require_printable(const struct buffer *output)
{
	if (output->failed || !text_is_utf8(output->data))
		abort();
	for (const unsigned char *c = (const unsigned char *)output->data; *c; c++)
		if ((*c < 0x20 && *c != '\n') || *c == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0))
			abort();
}
