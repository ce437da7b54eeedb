/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct error;
struct container_info;

/* Asks the Docker daemon for a container's labels and name. `id` is letters and digits. */
int docker_look_up(const char *socket_path, const char *id, uint64_t timeout_msec,
		   struct container_info *info, struct error *error);

/* Reads the whole HTTP response to that question. */
int docker_parse_response(const char *text, size_t length, const char *id,
			  struct container_info *info, struct error *error);
