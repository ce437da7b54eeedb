# SPDX-License-Identifier: Apache-2.0
# What sources.dra needs besides ../api/rbac.yaml. policy.yaml holds the writes to one node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vfplug-dra
  labels: {app.kubernetes.io/name: vfplug}
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch, create, update, delete]
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
  # From Kubernetes 1.36, a claim's status.devices takes this too. associated-node:patch would do
  # only for a service account, and not for a node's certificate.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/driver]
    resourceNames: [vfplug.io]
    verbs: ["arbitrary-node:patch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vfplug-dra
  labels: {app.kubernetes.io/name: vfplug}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vfplug-dra}
subjects:
  - {kind: ServiceAccount, name: vfplug, namespace: vfplug}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "vfplug:nodes"}
