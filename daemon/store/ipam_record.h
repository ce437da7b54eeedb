/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "store/lease.h"

/* An IPAM lease that is owed a DEL: ipam/TOKEN.json in the state directory. It is on disk before
 * the ADD runs, and outlives a reboot, as the plugin's own store does. */

#define IPAM_RECORD_VERSION 1

struct ipam_record {
	char token[LEASE_TOKEN_SIZE];
	char boot_id[BOOT_ID_SIZE];
	char device[DEVICE_ID_SIZE];
	uint64_t netns_cookie;
	char container_id[96];
	char interface[LINK_NAME_SIZE];
	char *ipam;
	char *network;
	char *namespace;
	char *name;
	char *pod_uid; /* may be NULL */
};

int ipam_record_from_lease(const struct lease *lease, struct ipam_record *ret);
void ipam_record_clear(struct ipam_record *record);

struct json *ipam_record_to_json(const struct ipam_record *record);
int ipam_record_from_json(const struct json *json, struct ipam_record *ret);

int ipam_record_save(const char *state_dir, const struct ipam_record *record, struct error *error);
bool ipam_record_exists(const char *state_dir, const char *token);
int ipam_record_remove(const char *state_dir, const char *token);
int ipam_record_list(const char *state_dir, struct strv *tokens);
/* Sets a damaged file aside. */
int ipam_record_load(const char *state_dir, const char *token, struct ipam_record *ret,
		     struct error *error);
