# SPDX-License-Identifier: Apache-2.0
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
resolvConf: ""
# The API server has no route to the node, so nothing would call the kubelet's own server.
enableServer: false
# Background work that costs an emulated CPU dearly.
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
# There is no registry to get a collected image back from.
imageGCHighThresholdPercent: 100
