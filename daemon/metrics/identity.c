/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/identity.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "core/state.h"
#include "metrics/exposition.h"
#include "core/device.h"
#include "core/attachment.h"

#define POD_LABEL_PREFIX "label_"

/* A key that is too long for this is no Kubernetes label. */
struct label_name {
	char text[sizeof(POD_LABEL_PREFIX) + 320];
};

static bool name_pod_label(const char *key, struct label_name *name)
{
	char *c = stpcpy(name->text, POD_LABEL_PREFIX);

	for (; *key && c < name->text + sizeof(name->text) - 1; key++)
		*c++ = isalnum((unsigned char)*key) ? *key : '_';
	*c = '\0';
	return !*key;
}

/* The config has no two keys that give one name. */
static void add_pod_labels(const struct strv *keys, const struct labels *own, struct buffer *labels)
{
	struct label_name name;

	for (size_t i = 0; i < keys->count; i++) {
		const char *value = labels_get(own, keys->items[i]);

		if (value && name_pod_label(keys->items[i], &name))
			exposition_label(labels, name.text, value);
	}
}

void identity_labels(const struct attachment *attachment, struct buffer *labels)
{
	const struct lease *lease = attachment->lease;
	const struct hardware *hardware = &lease->hardware;

	exposition_label(labels, "namespace", lease->owner.namespace);
	exposition_label(labels, "pod", lease->owner.name);
	exposition_label(labels, "interface", lease->settings.name);
	exposition_label(labels, "pool", lease->pool);
	exposition_label(labels, "device", hardware->id);
	if (hardware->is_vf) {
		exposition_label(labels, "pf", hardware->pf_name);
		exposition_label_number(labels, "vf", hardware->vf_index);
	}
	if (hardware->numa_node >= 0)
		exposition_label_number(labels, "numa_node", (uint64_t)hardware->numa_node);
	add_pod_labels(&attachment->core->config->metrics_pod_labels, &lease->labels, labels);
}

int roster_fill(struct roster *roster, const struct core *core)
{
	roster->items = calloc(core->device_count + 1, sizeof(*roster->items));
	if (!roster->items)
		return -ENOMEM;
	for (size_t i = 0; i < core->device_count; i++) {
		const struct attachment *attachment = core->devices[i]->attachment;
		struct roster_entry *entry = &roster->items[roster->count];

		if (!attachment || attachment_status(attachment) != DEVICE_ATTACHED)
			continue;
		entry->attachment = attachment;
		identity_labels(attachment, &entry->labels);
		roster->count++;
	}
	return 0;
}

void roster_clear(struct roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		buffer_clear(&roster->items[i].labels);
	pointer_free(&roster->items);
	roster->count = 0;
}
