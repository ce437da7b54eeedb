/* SPDX-License-Identifier: Apache-2.0 */
#include "model/hardware.h"

#include "base/text.h"

/* A link's name has no colon, and a PCI address has a dot after its last. */
struct device_id hardware_hca_of(const char *id)
{
	const char *colon = strrchr(id, ':');
	struct device_id hca = { "" };
	uint64_t number;

	if (colon && text_to_u64(colon + 1, 10, UINT32_MAX, &number) == 0)
		TEXT_FORMAT(hca.text, "%.*s", (int)(colon - id), id);
	return hca;
}
