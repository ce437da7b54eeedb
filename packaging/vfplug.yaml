# vfplug's configuration. As it stands it selects no device and matches no workload.
# conf.d/*.yaml beside this file is read after it, in name order.
#
#   vfplugctl check /etc/vfplug/vfplug.yaml    finds mistakes
#   vfplugctl reload                           applies a change
#
# vfplug.yaml(5) and docs/configuration.md describe every key.

# These are the defaults.
#metrics:
#  listen: ["127.0.0.1:9809"]    # besides metrics.sock; [] turns TCP off
#  tls: false                    # or {certFile: PATH, keyFile: PATH, bearerTokenFile: PATH}
#  podLabels: []                 # such as [app], which adds label_app to the series
#  sriovExporterNames: false
#  packetSizes: false
#sources:
#  nri: {socket: /var/run/nri/nri.sock}    # Kubernetes pods; false turns it off
#  namedNetns: false             # or {names: ["lab-*"]}, for "ip netns add lab-1"
#  kubelet: false                # true advertises the pools to the scheduler
#attachTimeout: 60s
#cniPath: [/opt/cni/bin, /usr/lib/cni, /usr/libexec/cni]

# Pools say what this node offers.
pools:
#  - name: fast
#    selectors:
#      pfNames: [ens1f0]
#    numVfs: 8                   # creates the VFs; leave it out to use those that exist
#    isRdma: false               # true adds the VF's RDMA device
#    deviceType: netdevice       # or vfio-pci, for DPDK

# Policies say who gets it.
policies:
#  - name: fast
#    match:
#      namespaces: [default, _local]    # _local is for workloads outside Kubernetes
#      matchLabels: {network: fast}
#    interfaces:
#      - pool: fast
#        numa: prefer            # or require, or ignore
#        vlan: 100
#        ipam: {type: host-local, ranges: [[{subnet: 192.0.2.0/24}]]}
