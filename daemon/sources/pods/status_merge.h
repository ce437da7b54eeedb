/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct buffer;
struct json;

/* Puts vfplug's entries into a pod's network-status annotation, which may be NULL, after those of
 * other interfaces. Each of its own gets the key "vfplug", by which it is known again. It
 * leaves out one that another writer has with the same MAC and addresses.
 * Returns 1 and the new text, which is empty if no entry is left, or 0 if nothing is to change. */
int status_merge(const char *annotation, const struct json *own, struct buffer *ret);
