/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include "config/draft.h"
#include "config/scalar.h"

/* The readers of a file's sections, from the top down. Each is in the file of its section's name.
 */

#define POOL_NAME_MAX 63U

int config_set_defaults(struct config *config);
/* Adds one file to the draft. The root is NULL for a file without content. */
int config_read_top(struct draft *draft, const struct node *root);
/* Appends the globs of a file's `nodes`. */
int config_read_nodes(const struct node *list, struct strv *globs, struct error *error);

/* Reads a file's nodeSelector, or that it has none, into the draft. */
int config_select_file(struct draft *draft, const struct node *root);
/* In place of config_read_top() if that does not select it: adds its pools, for policies to name,
 * and while it is undecided its policies, to refuse workloads with. */
int config_read_unselected(struct draft *draft, const struct node *root);

/* requirements.c: these three append to a struct label_selector. The last reads a map of both. */
int config_read_match_labels(const struct value *value, void *target);
int config_add_expression(const struct value *value, void *target);
int config_read_label_selector(const struct value *value, void *target);
/* enum selection */
int config_read_node_selector(const struct value *value, void *target);

/* These three read into the struct config. */
extern const struct field config_metrics_fields[];
int config_add_pool(const struct value *value, void *target);
int config_add_policy(const struct value *value, void *target);
void config_clear_metrics(struct config *config);
void config_clear_pool(struct pool *pool);
void config_clear_policy(struct policy *policy);

/* Fills the struct selectors of the draft's last pool. */
int config_read_selectors(const struct value *value, void *target);
void config_clear_selectors(struct selectors *selectors);
/* char *: a domain that Kubernetes takes for an extended resource. */
int config_read_resource_prefix(const struct value *value, void *target);

/* Fills a zeroed interface. Whether its pool exists is checked once all files are read. */
int config_read_interface(const struct value *value, struct interface *interface);
void config_clear_interface(struct interface *interface);
/* Calls `add`, which appends an interface, for each of the entry's `rails`. */
int config_add_rails(const struct value *entry, struct policy *policy,
		     int (*add)(const struct value *, struct policy *));
/* Once an interface's map is read: settles which of its default routes are preferred, and warns of
 * routes that will not do what they seem to. */
int config_settle_routing(const struct value *value, struct interface *interface);

/* char[LINK_NAME_SIZE] */
int config_read_link_name(const struct value *value, void *target);

/* bond.c. The first reads a struct bond. The second fills a zeroed interface. */
int config_read_bond(const struct value *value, void *target);
int config_make_second_leg(const struct value *entry, struct interface *first,
			   struct interface *second);

/* link_options.c: into a struct vrf, and a struct link_options. */
int config_read_vrf(const struct value *value, void *target);
int config_add_neighbour(const struct value *value, void *target);
/* Once an interface's map is read. */
int config_check_vrf(const struct value *value, const struct settings *settings);

/* These two append to a struct addressing. */
int config_add_address(const struct value *value, void *target);
int config_add_route(const struct value *value, void *target);
/* Appends to a struct settings. */
int config_add_kept_range(const struct value *value, void *target);
/* Fills the sysctls of a struct settings, whose name has been read. */
int config_read_sysctls(const struct value *value, void *target);
/* tuning.c: these three fill a struct tuning *, which they make if need be. */
extern const struct field config_ethtool_fields[];
int config_read_link_size(const struct value *value, void *target);
int config_read_irq_affinity(const struct value *value, void *target);
/* Stores the map as JSON text in a struct settings. An empty map leaves that NULL. */
int config_read_ipam(const struct value *value, void *target);
/* Reads that text, if it is for the built-in IPAM, and fills what follows from it. */
int config_check_builtin_ipam(const struct value *value, struct settings *settings);

/* dra.c: sources.dra, and its defaults. */
extern const struct field config_dra_fields[];
int config_reset_dra(const struct value *value, struct config *config);
