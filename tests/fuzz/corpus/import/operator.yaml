kind: SriovNetworkNodePolicy
metadata: {name: a}
spec:
  resourceName: rail
  nodeSelector: {rack: a}
  numVfs: 8
  mtu: 9000
  nicSelector: {deviceID: "101d", pfNames: ["ens1#0-3"]}
---
kind: SriovNetwork
metadata: {name: rail, namespace: operator}
spec:
  resourceName: rail
  networkNamespace: ml
  vlan: 7
  capabilities: '{"ips": true}'
  ipam: '{"type": "static", "n": -1.5, "routes": [{"dst": "0.0.0.0/0"}]}'
  metaPlugins: '{"type": "tuning", "sysctl": {"net.ipv4.conf.IFNAME.arp_ignore": "1"}}, {"type": "sbr"}'
