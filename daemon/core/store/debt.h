/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "core/store/lease.h"

struct cni_call;
struct strv;

/* An IPAM lease that is owed a DEL: ipam/TOKEN.json in the state directory. It is on disk before
 * the ADD runs, and outlives a reboot, as the plugin's own store does. */

#define DEBT_VERSION 1

struct debt {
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

int debt_from_lease(const struct lease *lease, struct debt *ret);
void debt_clear(struct debt *debt);
/* The call borrows from the debt. */
struct cni_call debt_call(const struct debt *debt, const char *runtime_dir,
			  const struct strv *cni_path, const char *netns_path,
			  uint64_t timeout_usec);

struct json *debt_to_json(const struct debt *debt);
int debt_from_json(const struct json *json, struct debt *ret);

int debt_save(const char *state_dir, const struct debt *debt, struct error *error);
bool debt_exists(const char *state_dir, const char *token);
int debt_remove(const char *state_dir, const char *token);
int debt_list(const char *state_dir, struct strv *tokens);
/* Sets a damaged file aside. */
int debt_load(const char *state_dir, const char *token, struct debt *ret, struct error *error);
