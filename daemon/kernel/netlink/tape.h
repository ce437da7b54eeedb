/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>

struct json;
struct nlmsghdr;

/* Records what one thread asks the kernel about single links, for a selftest's report. On a thread
 * that does not record, each call returns at once. */

/* Appends to the array, which stays the caller's, until this is called with NULL. Each entry has
 * "step", "request", "errno" and "usec", and may have "reply" and "in_workload". */
void tape_record(struct json *calls);
/* Names the step of the calls that follow. The texts must outlast the recording. */
void tape_mark(const char *direction, const char *step);

/* For netlink_call(). */
void tape_add_request(int protocol, bool in_workload, const struct nlmsghdr *request);
void tape_add_reply(const struct nlmsghdr *reply);
void tape_add_result(int result);
