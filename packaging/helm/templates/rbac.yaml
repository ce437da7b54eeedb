{{- /* SPDX-License-Identifier: Apache-2.0. packaging/kubernetes/api/rbac.yaml has the reasons. */}}
{{- if .Values.api.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vfplug
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: vfplug}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vfplug
  labels: {app.kubernetes.io/name: vfplug}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vfplug
  labels: {app.kubernetes.io/name: vfplug}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vfplug}
subjects:
  - {kind: ServiceAccount, name: vfplug, namespace: {{ .Release.Namespace | quote }} }
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "vfplug:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vfplug
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: vfplug}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vfplug
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: vfplug}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vfplug}
subjects:
  - {kind: ServiceAccount, name: vfplug, namespace: {{ .Release.Namespace | quote }} }
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "vfplug:nodes"}
{{- end }}
