/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "core/observer.h"
#include "core/statistics.h"
#include "core/unused_slots.h"
#include "ipam/space_addresses.h"
#include "kernel/scan/scan.h"
#include "model/paths.h"
#include "model/states.h"
#include "store/cordons.h"
#include "store/lease.h"

/* The core's state, for reading. Every pointer is borrowed from the core, and is good until the
 * loop turns or the core is changed. A function that takes an index returns false past the end. */

struct core;
struct json;
struct netns;
struct workload;

/* The observer stays the caller's, to remove before the core is freed. */
void view_observe(struct core *core, struct observer *observer);
/* Accepts one that was never added. */
void view_stop_observing(struct observer *observer);

const struct config *view_config(const struct core *core);
/* Why the last reload failed, or NULL. */
const char *view_reload_error(const struct core *core);
const struct paths *view_paths(const struct core *core);
const struct statistics *view_statistics(const struct core *core);

struct attachment_view {
	const struct lease *lease; /* NULL: there is none, and the rest is zero */
	bool attached; /* its attach has succeeded, and its release has not been asked for */
	bool carrier_known;
	bool has_carrier;
	bool drifted; /* a setting on its PF is wrong, and is not put back yet */
	bool modified; /* its workload has changed its link */
	bool in_bond; /* when it was last read; only then are the next two set */
	bool bond_active;
	uint32_t bond_failures;
	const struct workload *workload; /* NULL: quarantined, or left from before a restart */
	const struct netns *netns; /* that workload's */
};

struct device_view {
	const char *id;
	const struct device_info *info; /* as last scanned */
	const struct hardware *hardware; /* its lease's, if it has one */
	const struct pool *pool; /* that selects it, or NULL */
	const char *pool_name; /* that it counts in: its lease's, if it has one; or NULL */
	bool present; /* in the last scan */
	bool is_hca; /* of a shared pool; only its shares are leased */
	bool is_share;
	bool lease_damaged;
	bool busy; /* a job has it, or its driver or udev is still setting it up */
	struct attachment_view attachment;
};

/* In the order of strcmp() on their ids. It only copies a few fields. */
bool view_device(const struct core *core, size_t index, struct device_view *ret);
/* `ret_reason` gets NULL if all is well. */
enum device_state view_device_state(const struct core *core, size_t index, const char **ret_reason);

/* These two go through every device. The second is the sum of the leases' minTxRates. */
void view_count_devices(const struct core *core, const char *pool,
			size_t counts[DEVICE_STATE_COUNT]);
uint64_t view_reserved_mbps(const struct core *core, const char *pool);

/* Whether a cordon holds for the pool, or for any of its devices. */
bool view_pool_has_cordon(const struct core *core, const struct pool *pool);

struct cordon_view {
	enum cordon_kind kind;
	const char *name; /* of a pool; a PF's PCI address; a device's id */
	size_t held; /* its devices that have a lease, in any state */
};

/* drain.c: these two go through every device. */
bool view_cordon(const struct core *core, size_t index, struct cordon_view *ret);
void status_cordon_to_json(const struct core *core, const struct cordon_view *cordon,
			   struct json *object);

struct workload_view {
	const struct workload *handle;
	const struct owner *owner;
	enum workload_state state;
	struct error reason; /* an empty message if all is well */
};

/* Those that have or are to get devices, oldest first. Start `cursor` at 0. */
bool view_next_workload(const struct core *core, size_t *cursor, struct workload_view *ret);
/* In the order of its interfaces. NULL past the end. */
const struct lease *view_workload_lease(const struct workload *workload, size_t index);

/* Appends the entries of its network-status.json. */
void network_status_to_json(const struct workload *workload, struct json *array);

/* When a later pod of the same name began its attach, or 0. The owner must be a workload's own. */
uint64_t view_pod_replaced_usec(const struct core *core, const struct owner *owner);

struct source_view {
	const char *name;
	bool connected;
};

/* Those that have a peer, and that the config has on. Start `cursor` at 0. */
bool view_next_source(const struct core *core, size_t *cursor, struct source_view *ret);

/* address_status.c: the ranges of the built-in IPAM that the config has. Start from zeroes. */
struct range_view {
	const char *space;
	const char *name;
	uint64_t size;
	struct space_use use;
	size_t space_index, next_index;
};

bool view_next_range(const struct core *core, struct range_view *view);
uint64_t view_probe_answers(const struct core *core);
/* Adds "address_ranges", if there are any. */
void status_ranges_to_json(const struct core *core, struct json *object);

/* outdated.c: a workload that a config would treat differently if it started now. */
struct outdated {
	const struct owner *owner;
	const char *policy;
	const char *reason; /* "changed", "removed", "unmatched", "newly_matched" or "off_rail" */
};

void view_each_outdated(const struct core *core, const struct config *config,
			void (*each)(void *userdata, const struct outdated *outdated),
			void *userdata);
/* Adds "outdated", if there are any, and for another config than the core's the "live_changes" that
 * it would make at once. */
void outdated_to_json(const struct core *core, const struct config *config, struct json *object);

/* status.c: the state as JSON, in the shape of docs/control.md. */
void status_to_json(const struct core *core, struct json *object);
void status_workload_to_json(const struct workload *workload, struct json *object);
