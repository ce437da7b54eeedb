/* SPDX-License-Identifier: Apache-2.0 */
#include "core/history.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "store/lease.h"

struct record {
	struct buffer line;
	struct buffer fields;
};

static void record_clear(struct record *record)
{
	buffer_clear(&record->line);
	buffer_clear(&record->fields);
}

static void add_fact(struct record *record, const char *key, const char *value)
{
	if (!value || !value[0])
		return;
	log_add_field(&record->fields, key, value);
	buffer_add_text(&record->line, " ");
	for (; *key; key++)
		buffer_printf(&record->line, "%c", tolower((unsigned char)*key));
	buffer_printf(&record->line, "=%s", value);
}

static void add_number(struct record *record, const char *key, uint32_t number)
{
	char text[16];

	TEXT_FORMAT(text, "%u", number);
	add_fact(record, key, text);
}

static void add_facts(struct record *record, const struct lease *lease)
{
	const struct hardware *hardware = &lease->hardware;
	const struct settings *settings = &lease->settings;
	const struct hwaddr mac = lease_mac(lease, (struct hwaddr){ 0 });

	add_fact(record, "INTERFACE", settings->name);
	/* The field is for an exact match, so only the text has the prefix length. */
	for (size_t i = 0; i < lease->assigned.address_count; i++) {
		const struct prefix *prefix = &lease->assigned.addresses[i].prefix;

		add_fact(record, "ADDRESS", ip_text(&prefix->ip).text);
		buffer_printf(&record->line, "/%u", prefix->length);
	}
	/* The link's own is noted only at the end of an attach. */
	add_fact(record, "MAC",
		 hwaddr_text(lease->pod_mac.length || !settings->mac.length ? &mac : &settings->mac)
			 .text);
	if (settings->guid)
		add_fact(record, "GUID", guid_text(settings->guid).text);
	if (settings->vf.present[VF_VLAN])
		add_number(record, "VLAN", settings_vlan(settings));
	if (hardware->is_vf) {
		add_fact(record, "PF", hardware->pf_name[0] ? hardware->pf_name : hardware->pf_pci);
		add_number(record, "VF", hardware->vf_index);
	}
	add_fact(record, "POOL", lease->pool);
	add_fact(record, "POLICY", lease->policy);
	add_fact(record, "POD_UID", lease->owner.pod_uid);
}

void history_log(int priority, const char *event, const struct lease *lease, const char *format,
		 ...)
{
	CLEANUP(record_clear) struct record record = { 0 };
	char message[2048];

	TEXT_FORMAT_ARGUMENTS(message, format);
	buffer_printf(&record.line, "%s;", message);
	add_fact(&record, "EVENT", event);
	add_facts(&record, lease);
	log_record(priority, owner_title(&lease->owner).text, lease->hardware.id,
		   buffer_text(&record.fields),
		   record.line.failed ? message : buffer_text(&record.line));
}
