metrics:
  listen: ["127.0.0.1:9809"]
sources:
  nri: {socket: /var/run/nri/nri.sock}
  namedNetns: {dir: /run/netns, names: ["lab-*"]}
attachTimeout: 90s
pools:
  - name: rails
    mode: sriov
    selectors:
      vendors: ["15b3"]
      pfNames: ["ens8f0np0#0-7", ens9f0np0]
    numVfs: 8
    reset: true
policies:
  - name: training
    match:
      namespaces: [ml, "team-*"]
      matchLabels: {network: rdma}
      matchExpressions: [{key: tier, operator: NotIn, values: [test]}]
    interfaces:
      - pool: rails
        count: 2
        vlan: 100
        mtu: 9000
        trust: false
        minTxRate: 2.5G
        maxTxRate: 25000
        sysctls:
          net.ipv4.conf.IFNAME.arp_ignore: 1
        ipam: {type: host-local, ranges: [[{subnet: 192.0.2.0/24}]]}
