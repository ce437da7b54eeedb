/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "store/lease.h"

/* A second copy of a lease's addresses from the built-in IPAM, for when the lease is lost:
 * addresses/TOKEN.json in the state directory. It means nothing after a reboot, so no attach waits
 * for the disk. */

#define ADDRESS_RECORD_VERSION 1

struct address_record {
	char token[LEASE_TOKEN_SIZE];
	char boot_id[BOOT_ID_SIZE];
	char device[DEVICE_ID_SIZE];
	uint64_t netns_cookie;
	char space[ADDRESS_SPACE_SIZE];
	struct addressing assigned;
};

/* Clear it after a failure too. */
int address_record_from_json(const struct json *json, struct address_record *record);
void address_record_clear(struct address_record *record);

int address_record_save(const char *state_dir, const struct lease *lease, struct error *error);
void address_record_remove(const char *state_dir, const char *token);
/* Calls back for each of this boot, which the callback may take, and removes all others. */
int address_record_load(const char *state_dir, const char *boot_id,
			int (*callback)(struct address_record *record, void *userdata),
			void *userdata);
