/* SPDX-License-Identifier: Apache-2.0 */
#include "metrics/scrape.h"

#include <ctype.h>

#include "base/text.h"

#define POD_LABEL_PREFIX "label_"

static void add_number(struct buffer *out, const char *before, uint64_t value, char after)
{
	char text[32], *const end = text + sizeof(text), *start = end;

	*--start = after;
	do
		*--start = (char)('0' + value % 10);
	while (value /= 10);
	for (size_t i = strlen(before); i-- > 0;)
		*--start = before[i];
	buffer_add(out, start, (size_t)(end - start));
}

static size_t plain_length(const char *text)
{
	const unsigned char *c = (const unsigned char *)text;

	while (*c && *c < 0x80 && *c != '\\' && *c != '"' && *c != '\n')
		c++;
	return (size_t)((const char *)c - text);
}

/* Returns how many bytes of the text that character took. */
static size_t add_special(struct buffer *out, const char *text)
{
	const size_t length = text_utf8_length(text);

	if (length == 1)
		buffer_add(out, "\\", 1);
	if (length)
		buffer_add(out, *text == '\n' ? "n" : text, length);
	else
		buffer_add_text(out, "\xef\xbf\xbd");
	return length ? length : 1;
}

static void add_pair(struct buffer *out, const char *name, const char *value)
{
	buffer_add_text(out, name);
	buffer_add(out, "=\"", 2);
	while (*value) {
		const size_t length = plain_length(value);

		buffer_add(out, value, length);
		value += length;
		if (*value)
			value += add_special(out, value);
	}
	buffer_add(out, "\"", 1);
}

void exposition_label(struct buffer *labels, const char *name, const char *value)
{
	if (!value[0])
		return;
	if (labels->length)
		buffer_add(labels, ",", 1);
	add_pair(labels, name, value);
}

void exposition_label_number(struct buffer *labels, const char *name, uint64_t value)
{
	if (labels->length)
		buffer_add(labels, ",", 1);
	buffer_add_text(labels, name);
	add_number(labels, "=\"", value, '"');
}

/* All that follows a sample's name. `labels` may be NULL, and so may the value of the one more. */
static void exposition_end_sample(struct buffer *out, const struct buffer *labels,
				  const char *extra_name, const char *extra_value, uint64_t value)
{
	const bool has_labels = labels && labels->length;
	const bool has_extra = extra_value && extra_value[0];

	if (has_labels) {
		buffer_add(out, "{", 1);
		buffer_add(out, labels->data, labels->length);
	}
	if (has_extra) {
		buffer_add(out, has_labels ? "," : "{", 1);
		add_pair(out, extra_name, extra_value);
	}
	add_number(out, has_labels || has_extra ? "} " : " ", value, '\n');
	out->failed |= labels && labels->failed;
}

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
		buffer_printf(scrape->out, "# HELP %s %s\n# TYPE %s %s\n", metric->name,
			      metric->help, metric->name, metric->type);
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
