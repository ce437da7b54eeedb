{{- /* SPDX-License-Identifier: Apache-2.0. packaging/kubernetes/dra has the reasons. */}}
{{- if .Values.dra.enabled }}
{{- if not .Values.api.enabled }}{{ fail "dra.enabled needs api.enabled" }}{{ end }}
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
  - {kind: ServiceAccount, name: vfplug, namespace: {{ .Release.Namespace | quote }} }
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "vfplug:nodes"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: vfplug-own-devices
  labels: {app.kubernetes.io/name: vfplug}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        resources: [resourceslices, resourceclaims/status]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: vfplugd
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        request.userInfo.username.endsWith(':vfplug') ||
        'vfplug:nodes' in request.userInfo.?groups.orValue([])
  variables:
    - name: node
      expression: >-
        request.userInfo.username.startsWith('vfplug:node:') ?
        request.userInfo.username.substring(12) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - {name: resource, expression: request.resource.resource}
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: both, expression: "[variables.new, variables.old].filter(each, each != null)"}
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: vfplugd's credentials must name a node

    - expression: >-
        variables.resource != 'resourceslices' ||
        variables.both.all(each,
          each.spec.driver == 'vfplug.io' && each.spec.?nodeName.orValue('') == variables.node &&
          each.spec.pool.name.startsWith(variables.node + '/'))
      reason: Forbidden
      message: vfplugd may write only its own driver's slices of its own node

    - expression: >-
        variables.resource != 'resourceclaims' ||
        variables.old.status.?allocation.?nodeSelector.?nodeSelectorTerms.orValue([]).exists(term,
          term.?matchFields.orValue([]).exists(field,
            field.operator == 'In' && field.values == [variables.node]))
      reason: Forbidden
      message: vfplugd may change only the claims that are allocated on its own node
    - expression: >-
        variables.resource != 'resourceclaims' ||
        variables.new.status.?allocation == variables.old.status.?allocation &&
        variables.new.status.?reservedFor == variables.old.status.?reservedFor &&
        variables.new.status.?devices.orValue([]).filter(each, each.driver != 'vfplug.io') ==
        variables.old.status.?devices.orValue([]).filter(each, each.driver != 'vfplug.io')
      reason: Forbidden
      message: vfplugd may change nothing of a claim but the status of its own devices
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: vfplug-own-devices
  labels: {app.kubernetes.io/name: vfplug}
spec:
  policyName: vfplug-own-devices
  validationActions: [Deny]
{{- end }}
