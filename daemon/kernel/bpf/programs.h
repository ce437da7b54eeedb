/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct json;
struct netlink;

/* The XDP and tcx programs on a link, which follow it from one namespace to another. Our own
 * counters are not among them: they are known by the tcx links that are pinned under `bpf_dir`
 * for the device `id` (see counters.h), never by name. These calls block. */
struct programs;

int programs_read(struct netlink *netlink, int ifindex, const char *bpf_dir, const char *id,
		  struct programs **ret, struct error *error);
/* Removes those that are not in `keep`, however they were attached. NULL keeps none. Tries them
 * all and returns the first error. -ENOTUNIQ: an XDP link was left alone, because one in another
 * namespace has the same program and ifindex; a move to another ifindex or a rebind helps. */
int programs_remove_others(struct netlink *netlink, int ifindex, const char *bpf_dir,
			   const char *id, const struct programs *keep, struct error *error);
/* -EUCLEAN: there is one that is not in `keep`. */
int programs_verify(struct netlink *netlink, int ifindex, const char *bpf_dir, const char *id,
		    const struct programs *keep, struct error *error);

void programs_to_json(const struct programs *programs, struct json *object);
int programs_from_json(const struct json *object, struct programs **ret);
void programs_free(struct programs **programs);
