/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct cni_request;
struct error;
struct json;
struct lease;

/* What the runtime is told. Pure. */

/* Fills an empty object with the result of the plugin before, for the interfaces to be added to. */
void cni_answer_begin(const struct cni_request *request, struct json *result);
/* `mac` may be NULL. A chained call's result gets no addresses or routes. */
void cni_answer_add(const struct cni_request *request, const struct lease *lease, const char *mac,
		    struct json *result);

/* Fails for an interface of the live status that is not as it was given. What a later plugin of the
 * chain may have changed does not count: the MAC, the MTU, routes and further addresses. */
int cni_answer_check(const struct json *interface, struct error *error);
