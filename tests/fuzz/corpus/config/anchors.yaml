---
pools:
- {name: h, mode: hostDevice, selectors: {ifNames: "e*", pciAddresses: "41:00.0", linkTypes: ib}}
- {name: v, selectors: {rootDevices: "0000:41:00.1#0-3,6", devices: 0x10ca, drivers: igbvf}}
policies:
- name: q
  match: {namespaces: _local}
  interfaces:
  - &a {pool: v, vlan: 5, vlanQoS: 1, vlanProto: 802.1ad, podRequest: {allow: [mac], maxCount: 1}}
  - <<: [*a]
    name: !!str x
    mac: 02:00:00:00:00:01
    addresses: [192.0.2.1/24, "2001:db8::1/64"]
    routes: [default, {dst: 198.51.100.0/24, gw: 192.0.2.9, metric: 3}]
    sourceRouting: on
  - {pool: h, network: n, ipam: {type: whereabouts, a: [1, -2.5e3, true, ~]}}
...
