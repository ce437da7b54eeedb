rdmaSharedDevicePlugin: {resources: [{name: hca, ifNames: [a, b]}]}
sriovDevicePlugin: {config: '{"resourceList": [{"resourceName": "v", "selectors": {"pfNames": ["c", "d"]}}]}'}
nodeSelector: {rack: a}
---
{kind: IPPool, apiVersion: nv-ipam.nvidia.com/v1, metadata: {name: p},
 spec: {subnet: 192.0.2.0/24, gateway: 192.0.2.1, exclusions: [{startIP: 192.0.2.2, endIP: 192.0.2.3}]}}
---
{kind: MacvlanNetwork, metadata: {name: m}, spec: {master: a, ipam: '{"type": "nv-ipam", "poolName": "p"}'}}
---
{kind: IPoIBNetwork, metadata: {name: i}, spec: {master: b}}
---
{kind: SriovNetwork, metadata: {name: leg}, spec: {resourceName: v, vlan: 5}}
---
{name: bond, type: bond, mode: active-backup, linksInContainer: true, miimon: "100", links: [{name: x}, {name: y}],
 ipam: {type: whereabouts, range: 198.51.100.5-198.51.100.9/24, routes: [{dst: 0.0.0.0/0}]}}
---
{name: h, cniVersion: 1.0.0, plugins: [{type: host-device, device: e, ipam: {type: dhcp}}, {type: vrf, vrfname: v},
  {type: tuning, promisc: true, sysctl: {net.ipv4.conf.all.rp_filter: "0"}}]}
