/* SPDX-License-Identifier: Apache-2.0 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/strv.h"
#include "config/label_selector.h"
#include "model/hardware.h"
#include "model/kind.h"
#include "model/paths.h"
#include "model/settings.h"

struct error;

enum pool_mode {
	POOL_SRIOV,
	POOL_HOST_DEVICE,
	POOL_SHARED,
};

enum share_link {
	SHARE_MACVLAN,
	SHARE_IPVLAN,
};

enum rate_guarantee {
	RATE_BY_HARDWARE,
	RATE_BY_ADMISSION, /* minTxRate is booked, and not written to the PF */
};

/* One entry of pfNames or rootDevices; "ens1#0-3,6" makes two. */
struct pf_selector {
	char pf[PCI_ADDRESS_SIZE]; /* a name, or a whole PCI address */
	uint32_t first_vf;
	uint32_t last_vf; /* 0 to UINT32_MAX where no range was written */
};

struct pf_selectors {
	struct pf_selector *items;
	size_t count;
};

/* An empty list is a key that was not written. Values are in one normal form. */
struct selectors {
	struct strv vendors; /* "15b3" */
	struct strv devices;
	struct strv pf_devices;
	struct strv drivers;
	struct strv pci_addresses; /* "0000:41:10.0" */
	struct strv link_types; /* "ether" or "infiniband" */
	struct strv if_names; /* globs */
	struct strv mac_addresses; /* "02:00:00:00:00:0a" */
	struct pf_selectors pf_names;
	struct pf_selectors root_devices;
};

struct pool {
	char *name;
	enum pool_mode mode;
	struct selectors selectors;
	int32_t num_vfs; /* -1: use those that exist */
	uint32_t pf_mtu; /* the least that its PFs are to have, or 0 */
	bool reset;
	bool require_carrier;
	bool allow_default_route;
	bool allow_no_iommu;
	bool needs_address; /* some interface has inheritAddresses */
	enum device_type device_type;
	bool is_rdma; /* always true in a shared pool */
	uint32_t rdma_hca_max; /* of a shared pool: the shares of each HCA */
	enum share_link share_link; /* what those get on Ethernet */
	struct rdma_limits rdma_limits;
	bool need_vhost_net;
	enum rate_guarantee rate_guarantee;

	bool has_rails; /* some interface has onePerPf; only then are the next two set */
	struct strv rails; /* names, PCI addresses or MACs, as the selectors list them, or none */
	bool rails_are_pfs; /* they name the PFs of the pool's devices, and not the devices */

	char *resource_prefix; /* always set: the pool's own, or that of sources.kubelet */
	uint32_t bandwidth_unit_mbps;
	bool dra; /* pods get it by claims, and the device plugin does not offer it */
	bool require_request;
	bool require_bandwidth_request;

	bool has_node_selector; /* its own, or its file's */
	enum selection selection; /* unless it is selected, it has no devices */
};

static inline enum lease_kind pool_kind(const struct pool *pool, uint16_t link_type)
{
	const enum lease_kind kind =
		kind_select(pool->device_type, pool->mode == POOL_SHARED, link_type);

	return pool->share_link == SHARE_IPVLAN ? kind_variant(kind, KIND_LOWER_MAC) : kind;
}

/* The flags that its devices' kind has whatever their link type. */
static inline unsigned pool_flags(const struct pool *pool)
{
	return lease_kinds[pool_kind(pool, 0)].flags;
}

/* Whether containers need device nodes for its devices. */
static inline bool pool_needs_nodes(const struct pool *pool)
{
	return pool->is_rdma || (pool_flags(pool) & KIND_USER_DRIVER) || pool->need_vhost_net;
}

enum numa_policy {
	NUMA_PREFER,
	NUMA_REQUIRE,
	NUMA_IGNORE,
};

enum placement {
	PLACEMENT_SPREAD,
	PLACEMENT_PACK,
	PLACEMENT_ONE_PER_PF,
};

struct pod_request {
	char *annotation; /* NULL: the interface takes no requests */
	bool allow_mac;
	bool allow_addresses;
	bool allow_min_tx_rate;
	bool allow_max_tx_rate;
	bool allow_guid; /* these two are for plan/networks.h */
	bool allow_default_route;
	uint32_t max_count; /* the interface's count, unless written */
};

struct interface {
	char *pool;
	uint32_t count;
	enum placement placement;
	enum numa_policy numa;
	struct settings settings; /* `network` is always set */
	struct pod_request request;
	uint32_t own_rail; /* from 1, if it was written as one of `rails`; its count is then 1 */
};

/* The rail that the interface's device of that index must be on, from 1, or 0 for any. */
static inline uint32_t interface_rail(const struct interface *interface, uint32_t index)
{
	return interface->placement == PLACEMENT_ONE_PER_PF ? interface->own_rail ?: index + 1 : 0;
}

struct policy {
	char *name;
	struct strv namespaces; /* globs */
	struct label_selector labels;
	struct label_selector namespace_labels; /* empty: it has no namespaceSelector */
	struct strv networks; /* globs on the entries of a pod's networks annotation */
	bool cni; /* a CNI call may name it */
	bool live; /* it follows the labels of running pods */
	bool undecided; /* by its file's nodeSelector; it then has no interfaces */
	struct interface *interfaces;
	size_t interface_count;
	uint64_t hash; /* of its interfaces, as config/written.h has them; never 0 */
};

/* Whether a workload gets it only through a CNI call. */
static inline bool policy_is_by_name(const struct policy *policy)
{
	return policy->cni && policy->labels.count == 0 && policy->networks.count == 0;
}

/* For the listeners that are not on loopback. The texts are absolute paths. */
struct metrics_tls {
	char *cert_file; /* NULL: no TLS */
	char *key_file;
	char *bearer_token_file; /* NULL: no token is asked for */
};

#define API_SERVICE_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

#define DRA_DRIVER "vfplug.io"
/* Below the kubelet's directory. */
#define DRA_SOCKET "plugins/" DRA_DRIVER "/dra.sock"
#define DRA_REGISTRATION_SOCKET "plugins_registry/" DRA_DRIVER "-reg.sock"

enum dra_shape {
	DRA_SHAPE_AUTO,
	DRA_SHAPE_SHARED,
	DRA_SHAPE_PER_VF,
};

const char *dra_shape_name(enum dra_shape shape);

struct config_comparison {
	struct buffer description; /* of the files, just before they were read */
	bool changed;
};

struct config {
	struct strv metrics_listen; /* "HOST:PORT" with a numeric host, IPv6 in brackets */
	struct metrics_tls metrics_tls;
	struct strv metrics_pod_labels; /* label keys, as written */
	bool metrics_exporter_names;
	bool metrics_packet_sizes;
	bool metrics_rdma_tracing;
	char *kubelet_dir; /* NULL: off */
	char *resource_prefix; /* always set; "vfplug.io" unless sources.kubelet has one */
	char *dra_dir; /* the kubelet's; NULL: off */
	char *dra_cdi_dir;
	enum dra_shape dra_shape;
	bool dra_every_container; /* of a pod must name one of its claims */
	char *api_credentials; /* a kubeconfig, or API_SERVICE_ACCOUNT_DIR; NULL: off */
	char *api_namespace; /* NULL: not written */
	char *nri_socket; /* NULL: off */
	bool cni;
	char *netns_dir; /* NULL: off */
	struct strv netns_names; /* globs */
	uint64_t attach_timeout_usec;
	struct strv cni_path;
	struct pool *pools;
	size_t pool_count;
	struct policy *policies;
	size_t policy_count;
	char *node_name; /* that it was loaded for; NULL: this host's */
	bool node_labels_known;
	struct labels node_labels; /* that it was loaded for */
	enum selection *selections; /* what those make of each nodeSelector; none: it has none */
	size_t selection_count;
	/* Those that wait behind another of their name. */
	struct pool *undecided_pools;
	size_t undecided_pool_count;
	/* "file:line:column: text" for what loads but is probably not meant. */
	struct strv warnings;

	char *written; /* config/written.h */
	uint64_t hash; /* of that */
	struct strv files; /* that went into it; the first is the main one */
	struct config_disk *disk; /* what config_relabel() reads */
	struct config_comparison compared; /* config/comparison.h */
};

/* Loads the file and the conf.d beside it, for the node of that name, or for this host with NULL.
 * The error reads "file:line:column: what is wrong; what is accepted". */
int config_load(const char *path, const char *node, struct config **ret, struct error *error);
/* The same for a node with those labels. With NULL, as in config_load(), they are not known. */
int config_load_labelled(const char *path, const char *node, const struct labels *labels,
			 struct config **ret, struct error *error);
/* What a config's files, as they were when it was loaded, make for other labels. Gives NULL if that
 * is the same: config_note_labels() then makes it the config for those. */
int config_relabel(const struct config *config, const struct labels *labels, struct config **ret,
		   struct error *error);
int config_note_labels(struct config *config, const struct labels *labels);
/* Loads the files of all nodes into one config, to describe a cluster and never to run a daemon.
 * Each file is checked alone, so names may repeat and an interface's pool may be missing. The
 * kubelet source is on if any file turns it on, and those files must agree on resourcePrefix. */
int config_load_all_nodes(const char *path, struct config **ret, struct error *error);
/* As config_load(), for the bytes of one file, without a conf.d. `name` stands for the file in
 * messages. */
int config_load_text(const char *name, const char *bytes, size_t length, struct config **ret,
		     struct error *error);
void config_free(struct config **config);

/* What the files of a config from config_load() hold now. */
int config_load_again(const struct config *config, struct config **ret, struct error *error);

/* NULL if there is none. */
const struct pool *config_pool(const struct config *config, const char *name);

/* Why a nodeSelector keeps the pool from having devices, or NULL. */
const char *pool_absence(const struct pool *pool);
/* NULL if there is none. */
const struct policy *config_policy(const struct config *config, const char *name);

enum resource_kind {
	RESOURCE_SLOTS,
	RESOURCE_BANDWIDTH,
	RESOURCE_KIND_COUNT,
};

struct resource_name {
	char text[512];
};

/* As Kubernetes knows it: "PREFIX/POOL" or "PREFIX/POOL-bandwidth". */
struct resource_name resource_name(const struct pool *pool, enum resource_kind kind);
/* "sriov", "hostDevice" or "shared". */
const char *pool_mode_name(enum pool_mode mode);
