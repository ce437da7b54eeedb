/* SPDX-License-Identifier: Apache-2.0 */
#include "ctl/doctor/tally.h"

#include "base/text.h"

void tally_add(struct tally *tally, const char *id)
{
	if (tally->count++ == 0) {
		TEXT_COPY(tally->first, id);
		TEXT_COPY(tally->text, id);
	} else {
		TEXT_FORMAT(tally->text, "%s and %zu more", tally->first, tally->count - 1);
	}
}
