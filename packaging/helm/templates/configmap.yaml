{{- /* SPDX-License-Identifier: Apache-2.0. The daemons reload it, so no checksum restarts them. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: vfplug
  namespace: {{ .Release.Namespace | quote }}
data:
  {{- if .Values.api.enabled }}
  00-api.yaml: "sources: {api: true}"
  {{- end }}
  {{- if .Values.cni.enabled }}
  00-cni.yaml: "sources: {cni: true}"
  {{- end }}
  00-common.yaml: "sources: {kubelet: true}"
  {{- if .Values.dra.enabled }}
  00-dra.yaml: |
    sources: {dra: {shape: {{ .Values.dra.shape }}, dir: {{ toJson .Values.dra.kubeletDir }} }}
  {{- end }}
  {{- with .Values.config }}
  50-config.yaml: {{ toJson . }}
  {{- end }}
  {{- range $name, $text := .Values.files }}
  {{ toJson $name }}: {{ toJson $text }}
  {{- end }}
