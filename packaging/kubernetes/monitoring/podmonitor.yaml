# SPDX-License-Identifier: Apache-2.0
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: vfplug
  labels: {app.kubernetes.io/name: vfplug}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vfplug}
  podMetricsEndpoints:
    - port: metrics
      # A series' namespace and pod are the workload's, and not the daemon's.
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        # The daemon's own pod would end up on the other series, and renew them at each rollout.
        - {action: labeldrop, regex: namespace|pod|container}
