/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

struct error;
struct json;
struct netlink;
struct nlmsghdr;
struct tunable_values;
struct tuning;

/* What a workload can change about a link and what then follows it to the host, apart from its
 * names, its MAC and whether it is up: alias, broadcast address, MTU, flags, queue length, group,
 * link mode, protodown, GSO and GRO limits, and ethtool's features, channels, rings and coalescing.
 */
struct attributes;

int attributes_read(struct netlink *netlink, int ifindex, struct attributes **ret,
		    struct error *error);
/* Writes only what differs. Tries everything, and returns the first error. */
int attributes_restore(struct netlink *netlink, int ifindex, const struct attributes *attributes,
		       struct error *error);
/* Reads them back. -EUCLEAN: the error names the first that differs, with both values. */
int attributes_verify(struct netlink *netlink, int ifindex, const struct attributes *attributes,
		      struct error *error);
/* Applies all but its interrupts, and gives what ethtool then reads, since drivers round. */
int attributes_tune(struct netlink *netlink, int ifindex, const struct tuning *tuning,
		    struct tunable_values *ret, struct error *error);
/* Only the queue length and the GSO and GRO limits. */
int attributes_tune_sizes(struct netlink *netlink, int ifindex, const struct tunable_values *values,
			  struct error *error);

void attributes_to_json(const struct attributes *attributes, struct json *object);
int attributes_from_json(const struct json *object, struct attributes **ret);
void attributes_free(struct attributes **attributes);

/* All but ethtool's, from an RTM_NEWLINK message and without system calls. -EBADMSG. */
int attributes_parse(const struct nlmsghdr *message, struct attributes **ret);
