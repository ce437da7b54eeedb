/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

struct error;
struct json;

/* Sends a request to the control socket and returns the whole answer, if that is a success. The
 * daemon has `timeout_msec` for its first line, and after `pending` what it asked for.
 * -EREMOTEIO: it refused, and the error is its own words. */
int ctl_client_call(const char *runtime_dir, const struct json *request, uint64_t timeout_msec,
		    struct json **ret, struct error *error);
