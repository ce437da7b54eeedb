# SPDX-License-Identifier: Apache-2.0
attachTimeout: 120
pools:
  - {name: rails, selectors: {pfNames: ["ens1#0", "ens2#0"]}, numVfs: 3, requireRequest: true}
  # igb has no minimum rate of its own.
  - {name: paid, selectors: {pfNames: ["ens1#1-2"]}, bandwidthUnit: 100M, rateGuarantee: admission}
policies:
  - name: rails
    match: {namespaces: [ml], matchLabels: {net: rails}}
    interfaces: [{pool: rails, ipam: {type: vfplug, ranges: [[{subnet: 192.0.2.0/24}]]}}]
  - name: paid
    match: {namespaces: [ml], matchLabels: {net: paid}}
    interfaces: [{pool: paid, minTxRate: 600M}]
