/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct json;

#define OWNER_TEXT_SIZE 256

/* A process that keeps a workload alive. */
struct process_ref {
	char id[OWNER_TEXT_SIZE];
	pid_t pid;
	uint64_t start_ticks;
	uint32_t bundle_hash; /* 0: unknown */
};

/* Who a workload is and how to find it again. Each of its leases has a copy. */
struct owner {
	char source[32]; /* its name */
	bool is_pod; /* by its source's flags; not stored */
	char *id;
	char *namespace;
	char *name;
	char *pod_uid; /* NULL: it is no Kubernetes pod */
	char *liveness_path; /* of its namespace; NULL: it lives as long as its processes */
	struct process_ref *processes;
	size_t process_count;
	uint64_t netns_cookie; /* 0 while a container's devices are reserved ahead of its start */
	uint64_t reservation; /* names such a reservation; 0: there was none */
	uint32_t interface_count;
	bool late;
};

/* Returned by value: "NAMESPACE/NAME". */
struct owner_title {
	char text[2 * OWNER_TEXT_SIZE];
};

struct owner_title owner_title(const struct owner *owner);

/* Replaces `target`. */
int owner_assign(struct owner *target, const struct owner *source);
void owner_to_json(const struct owner *owner, struct json *object);
/* Fills a zeroed owner; clear it after a failure too. */
int owner_from_json(const struct json *object, struct owner *owner);
void owner_clear(struct owner *owner);

void processes_to_json(const struct process_ref *processes, size_t count, struct json *array);
/* Appends. */
int processes_from_json(const struct json *array, struct process_ref **processes, size_t *count);
