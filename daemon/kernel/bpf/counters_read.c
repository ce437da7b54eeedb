/* SPDX-License-Identifier: Apache-2.0 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "counters_map.h"
#include "kernel/bpf/counters.h"
#include "kernel/bpf/counters_pins.h"

static const uint32_t only_key;

int counters_open(const char *bpf_dir, const char *id, struct counters *ret)
{
	CLEANUP(fd_close) int totals_fd = -1, details_fd = -1;
	uint32_t details_id = 0;
	struct stamp stamp;
	struct pins pins;
	const int r = pins_locate(bpf_dir, id, &pins);

	totals_fd = r < 0 ? r : pins_open_map(&pins, PINNED_TOTALS, NULL);
	if (totals_fd < 0)
		return totals_fd;
	details_fd = pins_open_map(&pins, PINNED_DETAILS, &details_id);
	if (details_fd < 0 && details_fd != -ENOENT)
		return details_fd;
	*ret = (struct counters){ .totals_fd = TAKE_FD(totals_fd), .details_id = details_id };
	if (pins_read_stamp(&pins, &stamp) == 0)
		memcpy(ret->program_ids, stamp.program_ids, sizeof(ret->program_ids));
	return 0;
}

/* Only its tcx link or its filter holds a program, so it ends with that. Asking the link itself
 * would take the RTNL lock. */
bool counters_have_stopped(const struct counters *counters)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters->program_ids); i++) {
		const uint32_t id = counters->program_ids[i];
		uint32_t next = id;

		if (id && (bpf_prog_get_next_id(id - 1, &next) == -ENOENT || next != id))
			return true;
	}
	return false;
}

bool counters_are_detached(const char *bpf_dir, const char *id)
{
	struct pins pins;

	if (pins_locate(bpf_dir, id, &pins) < 0)
		return false;
	for (enum tc_side side = 0; side < TC_SIDE_COUNT; side++) {
		CLEANUP(fd_close) int fd = bpf_obj_get(pins.links[side]);
		struct bpf_link_info info = { 0 };
		uint32_t size = sizeof(info);

		/* Older headers have no `tcx`, whose ifindex is in the same place. */
		if (fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && !info.xdp.ifindex)
			return true;
	}
	return false;
}

void counters_close(struct counters *counters)
{
	fd_close(&counters->totals_fd);
	*counters = COUNTERS_NONE;
}

int counters_read(const struct counters *counters, struct traffic *ret)
{
	CLEANUP(pointer_free) struct counters_value *values = NULL;
	const int cpus = libbpf_num_possible_cpus();
	struct traffic total = { 0 };
	int r;

	if (cpus < 0)
		return cpus;
	values = calloc(cpus, sizeof(*values));
	r = values ? bpf_map_lookup_elem(counters->totals_fd, &only_key, values) : -ENOMEM;
	if (r < 0)
		return r;
	for (int i = 0; i < cpus; i++) {
		total.receive_bytes += values[i].receive.bytes;
		total.receive_packets += values[i].receive.packets;
		total.transmit_bytes += values[i].transmit.bytes;
		total.transmit_packets += values[i].transmit.packets;
	}
	*ret = total;
	return 0;
}

static int open_details(const struct counters *counters)
{
	return counters->details_id ? bpf_map_get_fd_by_id(counters->details_id) : -ENOENT;
}

static void add_detail(struct counters_detail *total, const struct counters_detail *part)
{
	total->multicast += part->multicast;
	total->broadcast += part->broadcast;
	total->sized_bytes += part->sized_bytes;
	for (size_t i = 0; i < COUNTERS_SIZE_CLASSES; i++)
		total->sizes[i] += part->sizes[i];
}

int counters_read_details(const struct counters *counters, struct counters_details *ret)
{
	CLEANUP(pointer_free) struct counters_details *values = NULL;
	CLEANUP(fd_close) int fd = open_details(counters);
	const int cpus = libbpf_num_possible_cpus();
	struct counters_details total = { 0 };
	int r;

	if (fd < 0 || cpus < 0)
		return fd < 0 ? fd : cpus;
	values = calloc(cpus, sizeof(*values));
	r = values ? bpf_map_lookup_elem(fd, &only_key, values) : -ENOMEM;
	if (r < 0)
		return r;
	for (int i = 0; i < cpus; i++) {
		add_detail(&total.receive, &values[i].receive);
		add_detail(&total.transmit, &values[i].transmit);
	}
	*ret = total;
	return 0;
}

int counters_clear_details(const struct counters *counters)
{
	CLEANUP(pointer_free) struct counters_details *zeroes = NULL;
	CLEANUP(fd_close) int fd = open_details(counters);
	const int cpus = libbpf_num_possible_cpus();

	if (fd < 0 || cpus < 0)
		return fd < 0 ? fd : cpus;
	zeroes = calloc(cpus, sizeof(*zeroes));
	return zeroes ? bpf_map_update_elem(fd, &only_key, zeroes, BPF_ANY) : -ENOMEM;
}
