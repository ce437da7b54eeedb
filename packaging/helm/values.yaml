# SPDX-License-Identifier: Apache-2.0

# Build it from packaging/kubernetes/Containerfile.
image: localhost/vfplug:0.2.0
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The pools and policies of all nodes, as the text of a vfplug.yaml: --set-file config=FILE.
# It is text because Helm would read a PCI id such as 1e03 as a number.
config: ""
# More files for conf.d, by name, such as those with a nodeSelector. They go in the order of their
# names, and `config` is 50-config.yaml.
files: {}

api:
  # The service account, its RBAC and its admission policies. It needs Kubernetes 1.32.
  enabled: true
  # Where a node reaches the API server, if not through the Service "kubernetes".
  host: ""
  port: 6443

dra:
  # Offers the pools through Dynamic Resource Allocation. It needs Kubernetes 1.34.
  enabled: false
  shape: auto
  # On the node. k0s has /var/lib/k0s/kubelet.
  kubeletDir: /var/lib/kubelet

cni:
  # Gives each node the CNI plugin, for Multus or a runtime without NRI.
  enabled: false
  # Where the node's runtime looks for plugins.
  binDir: /opt/cni/bin

metrics:
  port: 9809
  # For the Prometheus Operator.
  podMonitor: false

# Mounts for these IPAM plugins.
whereabouts: false
spiderpool: false

# On the node. k0s has /var/lib/k0s/kubelet/pod-resources.
podResourcesDir: /var/lib/kubelet/pod-resources
hookDir: /opt/vfplug/bin

nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
# No limits: a runtime goes on without a plugin that is throttled for 2 seconds.
resources:
  requests: {cpu: 50m, memory: 64Mi}
extraVolumes: []
extraVolumeMounts: []
