# SPDX-License-Identifier: Apache-2.0
# The lab has no kube-proxy.
api: {host: 127.0.0.1, port: 6443}
# A node has one CPU to allocate, and the Guaranteed pod needs all of it.
resources: {requests: {cpu: null}}
files:
  node-2.yaml: |
    # Both guests have the host name "lab".
    nodes: ["*-2"]
    pools:
      - {name: dpdk, selectors: {pfNames: ["ens2#1"]}, deviceType: vfio-pci}
    policies:
      - name: dpdk
        match: {namespaces: [ml], matchLabels: {net: dpdk}}
        interfaces: [{pool: dpdk}]
