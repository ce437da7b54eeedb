/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "config/config.h"
#include "model/hardware.h"
#include "model/settings.h"

struct error;
struct json;
struct owner;

/* Planning is pure: values in, values out. Wherever there is a `trace`, it may be NULL, and else
 * gets a line of reasons for each decision. */

/* What is known of a namespace's labels. */
struct namespace_labels {
	const struct labels *labels; /* NULL: nothing */
	const char *doubt; /* why they are unknown or may be out of date, or NULL */
	bool expected; /* the doubt will end in a moment */
};

/* What a CNI call asks for. It has no labels to show, and gets only policies that allow it. */
struct named_policies {
	const char *policy; /* of the network's configuration, or NULL */
	struct strv of_pod; /* from the pod's annotation */
	/* As one of plan/networks.h, for the policy's first interface. NULL if the call is chained:
	 * every pod makes it, so it is no error that the policy is not for this one. */
	const struct json *entry;
};

struct subject {
	const char *namespace;
	struct namespace_labels namespace_labels;
	const struct labels *labels;
	const struct labels *live_labels; /* for live policies, if it has others by now */
	bool without_live; /* live policies are left for later */
	const struct named_policies *named; /* if set, it decides in place of the labels */
	const struct strv *held; /* policies that it has, and does not get again; may be NULL */
	const struct labels *annotations;
	uint64_t numa_nodes; /* those of its CPUs; 0: unknown */
	/* Why they are unknown, for the refusal under `numa: require`. May be NULL. */
	const char *numa_unknown;
};

/* One interface that a workload is to get. The pointers are borrowed from the config. */
struct iface_request {
	const struct policy *policy;
	const struct interface *interface; /* those of one interface are placed together */
	struct settings settings; /* owned; with the pod's request applied */
	/* The interface's and the subject's, for the caller to narrow before plan_choose(). A
	 * device whose node is unknown counts as on every node. */
	enum numa_policy numa;
	uint64_t numa_nodes;
	const char *numa_unknown;
	const char *cpus; /* a list of the workload's, for the caller to fill in; NULL: unknown */
	const struct pool *pool; /* the interface's, for messages; may be NULL */
	char *network_title; /* owned; as the pod's networks annotation has it, or NULL */
	uint16_t pin; /* if an allocator sets it, only a candidate with the same will do */
	size_t candidate; /* set by plan_choose() */
};

struct plan {
	struct iface_request *ifaces;
	size_t count; /* 0: no policy matches */
};

/* What every matching policy asks for, in file order. -EPERM: the pod's request is not allowed.
 * -EINVAL: it is malformed. -E2BIG: over the limit of interfaces. -ENODEV: a pool is not on this
 * node. -EACCES: whether a policy applies cannot be checked. */
int plan_match(const struct config *config, const struct subject *subject, struct strv *trace,
	       struct plan *ret, struct error *error);
/* The same for one of its policies. */
int plan_match_one(const struct config *config, const struct policy *policy,
		   const struct subject *subject, struct plan *ret, struct error *error);

/* Gives each unnamed interface the lowest netN that is neither taken nor asked for by another.
 * -EEXIST: a written name is taken, or asked for twice. */
int plan_name(struct plan *plan, const struct strv *taken, struct error *error);

enum availability {
	CANDIDATE_FREE,
	CANDIDATE_SOON, /* being released, or not yet settled: worth waiting for */
	CANDIDATE_TAKEN,
	CANDIDATE_UNAVAILABLE,
};

struct candidate {
	const struct hardware *hardware;
	const char *pool;
	enum availability availability;
	const char *holder; /* TAKEN: the workload */
	const struct settings *held; /* TAKEN: what it has there */
	const struct owner *owner; /* TAKEN: of that workload, if it is still there */
	bool draining; /* TAKEN: it will not be free in this pool after that */
	const char *reason; /* UNAVAILABLE: why */
	/* The shares of one HCA have its id here, and count as one PF. Otherwise NULL. */
	const char *share_of;
	const char *pf_driver; /* of a VF; may be NULL */
	uint32_t pf_speed_mbps; /* 0: unknown */
	/* The minTxRate that its holder, or its quarantined lease, has booked on the PF. That of a
	 * CANDIDATE_SOON is worth waiting for. Candidates without a pool count too. */
	uint32_t booked_mbps;
	/* Higher is nearer to one of the workload's GPUs. It weighs less than the NUMA node. */
	uint8_t nearness;
	uint16_t pin; /* as in struct iface_request */
	uint32_t rail; /* as select_rail() gives it */
};

/* Chooses a device for every interface, or for none. Free devices go before those that will be free
 * soon, wherever the placement can be met with them, and so does bandwidth: the caller must wait
 * for both. Ties go to the earlier candidate.
 * The minTxRates on a PF, over all pools, never add up to more than its speed. A workload gets at
 * most one share of an HCA from each interface. With onePerPf, an interface's Nth device is on the
 * pool's Nth rail. A candidate without a pool is never chosen.
 * -ENOSPC: the message names the pool, what it lacks (devices, devices on the NUMA node, shares or
 * bandwidth), who holds it and what is unavailable; or says that the search reached its bound.
 * -EOPNOTSUPP: the drivers of all devices that an interface could have lack one of its settings.
 * -ENODATA: `numa: require`, and the workload's nodes are unknown.
 * -EADDRINUSE: a MAC, GUID or static address has a holder in the pool or on the network, whom the
 * message names. */
int plan_choose(struct plan *plan, const struct candidate *candidates, size_t count,
		struct strv *trace, struct error *error);

/* The -ENODATA of plan_choose(), which needs no devices. */
int plan_check_nodes(const struct plan *plan, struct error *error);

void plan_clear(struct plan *plan);

/* Whether two interfaces ask for the same MAC, GUID or static address. */
bool plan_settings_conflict(const struct settings *a, const struct settings *b);
bool plan_same_network(const struct settings *a, const struct settings *b);

/* Appends each label key that some policy needs a workload to carry, once. */
int plan_required_keys(const struct config *config, struct strv *keys);
/* Whether any policy admits the namespace. */
bool plan_admits(const struct config *config, const char *namespace);

/* A dry run, into an object: "matched" and "satisfiable" (booleans), "reason" if it is not,
 * "reasons" (the trace), and "interfaces" [{name, policy, pool, rail, network, device}]. With NULL
 * candidates it stops before devices, and leaves out "device". */
int plan_explain(const struct config *config, const struct subject *subject,
		 const struct candidate *candidates, size_t count, struct json *result);
