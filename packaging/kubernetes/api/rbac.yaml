# SPDX-License-Identifier: Apache-2.0
# RBAC cannot limit a write to one node's objects. policy.yaml does that.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vfplug
  namespace: vfplug
  labels: {app.kubernetes.io/name: vfplug}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vfplug
  labels: {app.kubernetes.io/name: vfplug}
rules:
  # Their labels, and whether a node that holds addresses still exists.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}
  # The annotation network-status.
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
  - {kind: ServiceAccount, name: vfplug, namespace: vfplug}
  # Daemons outside a pod, with a certificate for the user vfplug:node:NAME.
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "vfplug:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vfplug
  namespace: vfplug
  labels: {app.kubernetes.io/name: vfplug}
rules:
  # Blocks of addresses.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vfplug
  namespace: vfplug
  labels: {app.kubernetes.io/name: vfplug}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vfplug}
subjects:
  - {kind: ServiceAccount, name: vfplug, namespace: vfplug}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "vfplug:nodes"}
