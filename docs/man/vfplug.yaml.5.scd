vfplug.yaml(5)

# NAME

vfplug.yaml - the pools and policies of vfplugd

# SYNOPSIS

_/etc/vfplug/vfplug.yaml_++
_/etc/vfplug/conf.d/\*.yaml_

# DESCRIPTION

Pools say what the node offers, and policies say who gets it. Each file is one
YAML or JSON document. Keys match whatever their case, underscores or hyphens,
and a single value stands for a list of one. Paths are absolute. A rate is
written as 10G, 2.5G, 500M or a number of Mbit/s.

The files in _conf.d_ are read after the main file, in name order. They append
pools and policies, and replace other settings. One with *nodes*, a list of
globs, applies only on hosts of those names.

*vfplugctl check* finds mistakes, and *vfplugctl reload* applies a change.

# DAEMON SETTINGS

*metrics.listen*
	TCP addresses for the metrics, as IP:PORT. The default is
	127.0.0.1:9809, and [] is none.

*metrics.tls*
	*certFile* and *keyFile*, in PEM, and optionally *bearerTokenFile*, for
	the listeners that are not on loopback.

*metrics.podLabels*
	Up to 64 keys of workload labels to copy onto the series.

*metrics.sriovExporterNames*, *metrics.packetSizes*
	Also serve the SR-IOV exporter's series, or a histogram of packet sizes.
	Both are false by default.

*sources.nri*
	Kubernetes pods: true (the default), false, or a map with *socket*.

*sources.namedNetns*
	Named network namespaces: a map with *names*, a list of globs, and
	optionally *dir*. Off by default.

*sources.kubelet*
	Advertises the pools to the scheduler, and learns pods' CPUs and GPUs:
	true, false (the default), or a map with *dir* (the
	kubelet's --root-dir; by default _/var/lib/kubelet_, or that of k0s or
	MicroK8s) and *resourcePrefix* (vfplug.io).

*attachTimeout*
	How long a workload waits for its interfaces. The default is 60s.

*cniPath*
	The directories of IPAM plugins.

# POOLS

*pools* is a list. A device belongs to the first pool that selects it.

*name*
	Required. Up to 63 characters, or 53 with *sources.kubelet*.

*mode*
	*sriov* (the default) hands out VFs, *hostDevice* whole links, and
	*shared* shares of an RDMA device.

*selectors*
	Required. Any of *vendors*, *devices*, *drivers*, *pciAddresses*,
	*pfNames*, *rootDevices*, *linkTypes* (ether, infiniband) and *ifNames*
	(globs). All that are written must hold, and any value in a list may. A
	PF takes VF numbers, as in "ens1f0#0-3,6".

*numVfs*
	How many VFs to create on each PF of *pfNames* or *rootDevices*. Without
	it, those that exist are used.

*reset*
	Rebind the driver on release. False by default, and not for a shared
	pool.

*requireCarrier*
	Give out no device whose port has no carrier. True by default.

*isRdma*
	The workload also gets the link's RDMA device.

*rdmaHcaMax*
	How many shares each HCA has. Required in a shared pool, and refused in
	others.

*rdmaLimits*
	*hcaHandles* and *hcaObjects*, for each container's rdma.max.

*deviceType*
	*netdevice* (the default), or *vfio-pci* in an sriov pool without
	*isRdma*.

*needVhostNet*
	Containers also get _/dev/vhost-net_ and _/dev/net/tun_.

*rateGuarantee*
	*hardware* (the default), or *admission* to reserve *minTxRate* without
	setting it on the PF.

*resourcePrefix*
	The domain in the pool's Kubernetes resources and PCIDEVICE variable, in
	place of that of *sources.kubelet*.

*bandwidthUnit*
	The rate that one of the pool's bandwidth resource stands for. The
	default is 1G.

*requireRequest*
	Refuse a pod that did not request the pool's resource. Needs
	*sources.kubelet*.

# POLICIES

*policies* is a list. Every policy that matches a workload applies, in file
order, all or nothing.

*name*
	Required.

*match*
	*namespaces*, a list of globs, is required. Workloads outside Kubernetes
	are in \_local. *matchLabels* and *matchExpressions* are as in
	Kubernetes.

*interfaces*
	Required. A list, with the keys below.

# INTERFACES

A setting that is not written is not touched.

*pool*, *count*
	The pool to take from, which is required, and how many. The default is
	1.

*placement*
	*spread* over the PFs (the default), *pack* onto few, or *onePerPf*.

*numa*
	*prefer* (the default) or *require* a device on the workload's NUMA
	nodes, or *ignore* them.

*name*, *mac*, *guid*, *addresses*
	Each needs a *count* of 1. A MAC, GUID or address has one holder in a
	pool. *guid* is for InfiniBand VFs.

*vlan*, *vlanQoS*, *vlanProto*, *spoofChk*, *trust*, *linkState*
	Set on the PF, so only for an sriov pool.

*minTxRate*, *maxTxRate*
	Only for an sriov pool. The minimums on a PF never add up to more than
	its link speed.

*ipam*, *network*
	The ipam object of a CNI plugin, in place of *addresses*, and the name
	that it keys its leases by, which defaults to the pool's.

*mtu*, *routes*, *sysctls*, *sourceRouting*
	Set on the interface in the workload, so not for a vfio-pci pool.

*routes*
	Each is a network, default, or a map of *to*, *via*, *metric*, *table*,
	*scope* (global, link, host), *mtu*, *advmss* and *preferred*. Gateways
	with one destination and metric share the flows. A default route goes
	before the primary interface's, unless it has a standby's *metric* or the
	interface has *sourceRouting*; *preferred* says so outright. One from
	*ipam* stays behind.

*keepOnPrimary*
	Networks that a preferred default route leaves to the primary interface,
	such as the cluster's service and pod ranges.

*sourceRouting*
	Each address sends by its own interface and gateway, and only that
	interface answers ARP for it.

*podRequest*
	Lets a pod's *annotation* (vfplug.io/request) ask for up to *maxCount*
	interfaces, and set the fields in *allow*: mac, addresses, minTxRate and
	maxTxRate.

# EXAMPLE

```
pools:
  - name: fast
    selectors: {pfNames: [ens1f0]}
    numVfs: 8
policies:
  - name: fast
    match: {namespaces: [ml], matchLabels: {network: fast}}
    interfaces:
      - {pool: fast, vlan: 100, ipam: {type: dhcp}}
```

# SEE ALSO

*vfplugd*(8), *vfplugctl*(1)

_docs/configuration.md_ in the source has every value, and says how a device is
chosen.
