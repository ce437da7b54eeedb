{{- /* SPDX-License-Identifier: Apache-2.0. packaging/kubernetes/monitoring/podmonitor.yaml has the reasons. */}}
{{- if .Values.metrics.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: vfplug
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: vfplug}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vfplug}
  podMetricsEndpoints:
    - port: metrics
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
        - {action: labeldrop, regex: namespace|pod|container}
{{- end }}
