/* SPDX-License-Identifier: Apache-2.0 */
#include "sources/dra/names.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "kernel/pci/pci_function.h"

/* Leaves room for a prefix and a hash. */
#define KEPT_MAX 40

struct dns_label dns_label(const char *text)
{
	struct dns_label label;
	char kept[KEPT_MAX + 1];
	bool plain = TEXT_COPY(kept, text) && kept[0] && !text_ends_with(kept, "-");

	for (char *c = kept; *c; c++) {
		const char old = *c;

		*c = isalnum((unsigned char)old) ? (char)tolower((unsigned char)old) : '-';
		plain &= *c == old;
	}
	if (plain || pci_function_is_address(text))
		TEXT_COPY(label.text, kept);
	else
		TEXT_FORMAT(label.text, "%s-%08" PRIx32, kept, text_hash(TEXT_HASH_START, text));
	return label;
}

struct device_names device_names(const struct hardware *hardware)
{
	const struct device_id hca = hardware_hca_of(hardware->id);
	struct device_names names;
	struct dns_label pf;

	TEXT_COPY(names.pf_id, hca.text[0]	 ? hca.text
			       : hardware->is_vf ? hardware->pf_pci
						 : hardware->id);
	pf = dns_label(names.pf_id);
	TEXT_FORMAT(names.shared.text, "%s-%s", hca.text[0] ? "hca" : "pf", pf.text);
	if (hca.text[0])
		TEXT_FORMAT(names.own.text, "share-%s-%s", pf.text,
			    hardware->id + strlen(hca.text) + 1);
	else
		TEXT_FORMAT(names.own.text, "%s-%s", hardware->is_vf ? "vf" : "nic",
			    dns_label(hardware->id).text);
	return names;
}

bool device_names_fit(const struct device_names *names, const struct grant *grant)
{
	return text_equal(grant->device, names->shared.text) ||
	       text_equal(grant->device, names->own.text);
}
