/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct error;
struct json;

#define KUBE_UID_SIZE 64
#define KUBE_LABEL_SIZE 64
#define KUBE_NAME_SIZE 254
/* Kubernetes allows half as many. */
#define CLAIM_GRANTS_MAX 64

/* One device, or one part of a PF, that the scheduler has allocated. */
struct grant {
	char request[2 * KUBE_LABEL_SIZE]; /* "REQUEST" or "REQUEST/SUBREQUEST" */
	char pool[KUBE_LABEL_SIZE]; /* of the config */
	char slice_pool[KUBE_NAME_SIZE];
	char device[KUBE_LABEL_SIZE];
	char share_id[KUBE_UID_SIZE]; /* empty: the device is this grant's alone */
	uint32_t mbps; /* that the scheduler has counted, with a share_id */
};

/* What vfplug has of a ResourceClaim that the kubelet has had prepared. */
struct claim {
	char uid[KUBE_UID_SIZE];
	char namespace[KUBE_LABEL_SIZE];
	char name[KUBE_NAME_SIZE];
	char pod_uid[KUBE_UID_SIZE];
	char pod_name[KUBE_NAME_SIZE];
	struct grant *grants;
	size_t grant_count;
};

void claim_clear(struct claim *claim);
/* Whether it is letters, digits and '-', and so can name a file. */
bool claim_uid_is_valid(const char *uid);

/* Fills a zeroed claim; clear it after a failure too. -EBADMSG. */
int claim_from_json(const struct json *json, struct claim *claim);

int claim_file_save(const char *runtime_dir, const struct claim *claim, struct error *error);
int claim_file_remove(const char *runtime_dir, const char *uid, struct error *error);
/* Calls back for each stored one, which `take` may leave empty. A damaged file is logged and set
 * aside, and one of a later release is logged and left. */
int claim_files_load(const char *runtime_dir, int (*take)(void *userdata, struct claim *claim),
		     void *userdata, struct error *error);
