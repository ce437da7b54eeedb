/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct json;

/* The result of `status WORKLOAD`, for people. */
void ctl_print_workload(struct buffer *output, const struct json *workload);
