vfplug.yaml(5)

# NAME

vfplug.yaml - the pools and policies of vfplugd

# SYNOPSIS

_/etc/vfplug/vfplug.yaml_++
_/etc/vfplug/conf.d/\*.yaml_

# DESCRIPTION

Pools say what the node offers, and policies say who gets it. A device belongs
to the first pool that selects it, and every policy that matches a workload
applies. *vfplugctl check* finds mistakes, and *vfplugctl reload* applies a
change.

This page lists the keys. _docs/configuration.md_, which the packages install in
_/usr/share/doc/vfplug_, has their values and defaults.

# KEYS

At the top
	*pools*, *policies*, *metrics*, *sources*, *attachTimeout*, *cniPath*, and
	in _conf.d_ also *nodes* and *nodeSelector*

*metrics*
	*listen*, *tls* (*certFile*, *keyFile*, *bearerTokenFile*), *podLabels*,
	*sriovExporterNames*, *packetSizes*, *rdmaTracing*

*sources*
	*nri* (*socket*), *cni*, *namedNetns* (*names*, *dir*), *kubelet* (*dir*,
	*resourcePrefix*), *dra* (*shape*, *dir*, *cdiDir*, *everyContainer*),
	*api* (*kubeconfig*, *namespace*)

A pool
	*name*, *mode*, *selectors*, *numVfs*, *pfMtu*, *reset*, *requireCarrier*,
	*allowDefaultRoute*, *allowNoIommu*, *shareLink*,
	*rateGuarantee*, *isRdma*, *rdmaHcaMax*, *rdmaLimits* (*hcaHandles*,
	*hcaObjects*, *memlock*), *deviceType*, *needVhostNet*, *resourcePrefix*,
	*bandwidthUnit*, *dra*, *requireRequest*, *requireBandwidthRequest*,
	*nodeSelector* (*matchLabels*, *matchExpressions*)

*selectors*
	*vendors*, *devices*, *drivers*, *pciAddresses*, *pfNames*, *rootDevices*,
	*pfDevices*, *linkTypes*, *ifNames*, *macAddresses*

A policy
	*name*, *live*, *cni*, *match* (*namespaces*, *namespaceSelector*,
	*matchLabels*, *matchExpressions*, *networks*), *interfaces*

An interface
	*pool*, *count*, *placement*, *numa*, *name*, *mac*, *mtu*,
	*trafficClass*, *vlan*,
	*vlanQoS*, *vlanProto*, *spoofChk*, *trust*, *guid*, *linkState*,
	*minTxRate*, *maxTxRate*, *addresses*, *ipam*, *network*, *routes*,
	*ethtool* (*channels*, *rings*, *coalesce*, *features*), *gsoMaxSize*,
	*gsoIpv4MaxSize*, *gsoMaxSegs*, *groMaxSize*, *groIpv4MaxSize*,
	*txQueueLength*, *irqAffinity*, *inheritAddresses*, *bond* (*secondPool*,
	*miimon*, *failOverMac*, *mode*), *vrf* (*name*, *table*), *neighbours* (a
	list of *address* and *mac*), *promiscuous*, *allMulticast*,
	*keepOnPrimary*, *sourceRouting*, *sysctls*, *podRequest* (*annotation*,
	*allow*, *maxCount*), *rails* (a list of the keys that differ on each rail)

An *ipam* whose *type* is *vfplug*, the built-in IPAM
	*ranges* (lists of *subnet*, *rangeStart*, *rangeEnd*, *gateway*, *exclude*),
	*exclude*, *routes*, *space*, *probe*, *blockSize*, *spare*, *reclaimAfter*

A route
	*to*, *via*, *metric*, *table*, *scope*, *mtu*, *advmss*, *preferred*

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

*vfplugd*(8), *vfplugctl*(1), *vfplug-cni*(8)
