/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "base/hardware.h"
#include "base/settings.h"
#include "core/store/baseline.h"
#include "core/store/owner.h"
#include "kernel/counters.h"

#define LEASE_VERSION 1
#define LEASE_TOKEN_SIZE 17
#define BOOT_ID_SIZE 40

enum lease_phase {
	LEASE_ATTACHING,
	LEASE_ATTACHED,
	LEASE_RELEASING,
	LEASE_QUARANTINED, /* releasing, and the one rebind has been spent */
	LEASE_PHASE_COUNT,
};

/* Binds a device to a workload. It holds all that a release needs, with no config at hand. */
struct lease {
	char token[LEASE_TOKEN_SIZE]; /* random hex; names its IPAM lease and its marker */
	char boot_id[BOOT_ID_SIZE];
	enum lease_phase phase;
	bool delivered; /* has been attached; with LEASE_ATTACHING, it is being put back */
	struct owner owner;
	uint32_t position; /* among the owner's interfaces */
	struct hardware hardware;
	char *pool;
	char *policy;
	bool reset;
	struct settings settings;

	struct baseline *baseline; /* NULL: nothing has been changed */
	struct addressing assigned; /* static or from IPAM, with the policy's routes */
	bool ipam_refused; /* the plugin answered ADD with an error */
	uint32_t pod_ifindex;
	struct hwaddr pod_mac;
	uint32_t pod_mtu;
	bool announced;
	bool counted;
	struct traffic counted_from;
};

/* NULL, or incomplete, without memory. */
struct json *lease_to_json(const struct lease *lease);
/* -EINVAL: the error names the part that is wrong. */
int lease_from_json(const struct json *json, struct lease **ret, struct error *error);
int lease_copy(const struct lease *lease, struct lease **ret);
void lease_free(struct lease **lease);
