/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct addressing;
struct buffer;
struct error;
struct json;

/* What a CNI IPAM plugin prints. */

/* -EBADMSG: not a result, or one without an address. */
int cni_result_parse(const char *text, size_t length, struct addressing *ret, struct error *error);
/* Appends the "routes" of a result or of a plugin's configuration. Clear after a failure too. */
int cni_result_routes(const struct json *object, struct addressing *addressing,
		      struct error *error);
/* Whether it is the error for a cniVersion that the plugin does not speak. */
bool cni_result_refuses_version(const char *text, size_t length);
/* Appends the message of an error object, made printable. False if the text is not one. */
bool cni_result_message(const char *text, size_t length, struct buffer *message);
