metrics: {tls: {certFile: /c, keyFile: /k, bearerTokenFile: /t}, podLabels: [a.b, c], packetSizes: on}
sources: {kubelet: {dir: /k, resourcePrefix: example.com}}
pools:
  - {name: a, selectors: {pfNames: a}, deviceType: vfio-pci, needVhostNet: on, requireRequest: on, requireBandwidthRequest: on}
  - {name: b, selectors: {linkTypes: ib}, isRdma: on, rateGuarantee: admission, bandwidthUnit: 100M}
  - {name: c, mode: shared, selectors: {ifNames: c}, rdmaHcaMax: 3, rdmaLimits: {hcaObjects: 9}, resourcePrefix: rdma}
policies:
  - name: p
    match: {namespaces: "*"}
    interfaces: [{pool: a, numa: require}, {pool: b, guid: "0200:0000:0000:0001", minTxRate: 1G}, {pool: c}]
