/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/identity.h"

#include "base/text.h"
#include "core/state.h"
#include "metrics/exposition.h"

void identity_labels(const struct attachment *attachment, struct buffer *labels)
{
	const struct lease *lease = attachment->lease;
	const struct hardware *hardware = &lease->hardware;
	char number[16];

	exposition_label(labels, "namespace", lease->owner.namespace);
	exposition_label(labels, "pod", lease->owner.name);
	exposition_label(labels, "interface", lease->settings.name);
	exposition_label(labels, "pool", lease->pool);
	exposition_label(labels, "device", hardware->id);
	if (hardware->is_vf) {
		exposition_label(labels, "pf", hardware->pf_name);
		TEXT_FORMAT(number, "%u", hardware->vf_index);
		exposition_label(labels, "vf", number);
	}
	if (hardware->numa_node >= 0) {
		TEXT_FORMAT(number, "%d", hardware->numa_node);
		exposition_label(labels, "numa_node", number);
	}
}
