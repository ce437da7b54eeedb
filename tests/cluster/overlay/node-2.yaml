# SPDX-License-Identifier: Apache-2.0
# Both guests have the host name "lab".
nodes: ["*-2"]
pools:
  - {name: dpdk, selectors: {pfNames: ["ens2#1"]}, deviceType: vfio-pci}
policies:
  - name: dpdk
    match: {namespaces: [ml], matchLabels: {net: dpdk}}
    interfaces: [{pool: dpdk}]
