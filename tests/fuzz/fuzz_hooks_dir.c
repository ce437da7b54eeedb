/* SPDX-License-Identifier: Apache-2.0 */
#include <stdint.h>

#include "base/buffer.h"
#include "base/strv.h"
#include "ctl/doctor/doctor.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buffer_clear) struct buffer text = { 0 };
	CLEANUP(strv_clear) struct strv folders = { 0 };

	buffer_add(&text, data, size);
	if (hooks_dir_apply(buffer_text(&text), &folders) < 0)
		abort();
	return 0;
}
