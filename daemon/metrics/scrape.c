/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/scrape.h"

#include <ctype.h>

#include "base/array.h"
#include "base/text.h"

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

static void label_attachment(const struct lease *lease, const struct strv *pod_keys,
			     struct buffer *labels)
{
	const struct hardware *hardware = &lease->hardware;
	struct label_name name;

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
	/* The config has no two keys that give one name. */
	for (size_t i = 0; i < pod_keys->count; i++) {
		const char *value = labels_get(&lease->labels, pod_keys->items[i]);

		if (value && name_pod_label(pod_keys->items[i], &name))
			exposition_label(labels, name.text, value);
	}
}

struct row *scrape_new_row(struct scrape *scrape, struct rows *rows,
			   const struct device_view *device)
{
	struct row *row = ARRAY_ADD(rows->items, rows->count);

	if (row)
		row->device = *device;
	scrape->out->failed |= !row;
	return row;
}

void scrape_rows_clear(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		buffer_clear(&rows->items[i].labels);
	free(rows->items);
}

void scrape_begin(struct scrape *scrape)
{
	const struct strv *pod_keys = &view_config(scrape->core)->metrics_pod_labels;
	struct device_view device;

	for (size_t i = 0; view_device(scrape->core, i, &device); i++) {
		struct row *row = device.attachment.attached
					  ? scrape_new_row(scrape, &scrape->attachments, &device)
					  : NULL;

		if (!row)
			continue;
		label_attachment(device.attachment.lease, pod_keys, &row->labels);
		row->hw = hw_counters_read(scrape->hw, &device);
		row->bpf = bpf_counters_read(scrape->bpf, device.attachment.lease);
	}
}

void scrape_write(struct scrape *scrape, const struct metric *metrics, size_t count,
		  const struct rows *rows)
{
	for (const struct metric *metric = metrics; metric < metrics + count; metric++) {
		scrape->metric = metric;
		scrape->described = false;
		if (metric->once)
			metric->once(scrape);
		for (size_t i = 0; metric->each && i < rows->count; i++)
			metric->each(scrape, &rows->items[i]);
	}
}

void scrape_describe(struct scrape *scrape)
{
	const struct metric *metric = scrape->metric;

	if (!scrape->described)
		exposition_family(scrape->out, metric->name, metric->type, metric->help);
	scrape->described = true;
}

void scrape_add_with(struct scrape *scrape, const struct buffer *labels, const char *name,
		     const char *text, uint64_t value)
{
	scrape_describe(scrape);
	buffer_add_text(scrape->out, scrape->metric->name);
	exposition_end_sample(scrape->out, labels, name, text, value);
}

void scrape_add(struct scrape *scrape, const struct buffer *labels, uint64_t value)
{
	scrape_add_with(scrape, labels, "", NULL, value);
}

void scrape_add_part(struct scrape *scrape, const char *suffix, const struct buffer *labels,
		     const char *bound, uint64_t value)
{
	scrape_describe(scrape);
	buffer_add_text(scrape->out, scrape->metric->name);
	buffer_add_text(scrape->out, suffix);
	exposition_end_sample(scrape->out, labels, "le", bound, value);
}
