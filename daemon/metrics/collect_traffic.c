/* SPDX-License-Identifier: Apache-2.0 */
#include "base/buffer.h"
#include "base/text.h"
#include "core/state.h"
#include "metrics/collect.h"
#include "metrics/exposition.h"
#include "metrics/identity.h"

static const struct {
	const char *name;
	const char *help;
} families[] = {
	{ "vfplug_receive_bytes_total", "Bytes received since the attach, with Ethernet headers." },
	{ "vfplug_receive_packets_total", "Packets received since the attach." },
	{ "vfplug_transmit_bytes_total", "Bytes sent since the attach, with Ethernet headers." },
	{ "vfplug_transmit_packets_total", "Packets sent since the attach." },
};

#define FAMILY_COUNT ARRAY_SIZE(families)

static void add_attachment(const struct attachment *attachment, struct buffer samples[FAMILY_COUNT])
{
	CLEANUP(buffer_clear) struct buffer labels = { 0 };
	const struct traffic *from = &attachment->lease->counted_from;
	struct traffic now;

	if (attachment->state != ATTACHMENT_ATTACHED || attachment->counters_fd < 0 ||
	    counters_read(attachment->counters_fd, &now) < 0)
		return;
	/* Someone has replaced the pinned counters, so the start is lost. */
	if (now.receive_bytes < from->receive_bytes || now.transmit_bytes < from->transmit_bytes ||
	    now.receive_packets < from->receive_packets ||
	    now.transmit_packets < from->transmit_packets)
		return;

	const uint64_t values[FAMILY_COUNT] = {
		now.receive_bytes - from->receive_bytes,
		now.receive_packets - from->receive_packets,
		now.transmit_bytes - from->transmit_bytes,
		now.transmit_packets - from->transmit_packets,
	};

	identity_labels(attachment, &labels);
	for (size_t i = 0; i < FAMILY_COUNT; i++)
		exposition_sample(&samples[i], families[i].name, &labels, values[i]);
}

void collect_traffic(const struct core *core, struct buffer *out)
{
	struct buffer samples[FAMILY_COUNT] = { 0 };

	for (size_t i = 0; i < core->device_count; i++)
		if (core->devices[i]->attachment)
			add_attachment(core->devices[i]->attachment, samples);
	for (size_t i = 0; i < FAMILY_COUNT; i++) {
		if (samples[i].length)
			exposition_family(out, families[i].name, "counter", families[i].help);
		buffer_add(out, samples[i].data, samples[i].length);
		out->failed |= samples[i].failed;
		buffer_clear(&samples[i]);
	}
}
