{{- /* SPDX-License-Identifier: Apache-2.0. packaging/kubernetes/api/policy.yaml has the reasons. */}}
{{- if .Values.api.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: vfplug-own-node
  labels: {app.kubernetes.io/name: vfplug}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
      - apiGroups: [events.k8s.io]
        apiVersions: [v1]
        resources: [events]
        operations: [CREATE, UPDATE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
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
        variables.resource != 'pods' || variables.old.spec.?nodeName.orValue('') == variables.node
      reason: Forbidden
      message: vfplugd may change only the pods of its own node
    - expression: >-
        variables.resource != 'pods' ||
        variables.new.status == variables.old.status &&
        variables.both.all(each,
          each.metadata.all(key, key in ['annotations', 'managedFields'] ||
            variables.both.all(other,
              key in other.metadata && other.metadata[key] == each.metadata[key])) &&
          each.metadata.?annotations.orValue({}).all(key,
            key == 'k8s.v1.cni.cncf.io/network-status' ||
            variables.new.metadata.?annotations[?key] == variables.old.metadata.?annotations[?key]))
      reason: Forbidden
      message: vfplugd may change nothing of a pod but its annotation network-status

    - expression: >-
        variables.resource != 'events' ||
        variables.both.all(each,
          each.?reportingController.orValue('') == 'vfplug.io/vfplugd' &&
          each.?reportingInstance.orValue('') == variables.node &&
          (each.?regarding.?kind.orValue('') == 'Pod' ||
           each.?regarding.?kind.orValue('') == 'Node' &&
           each.?regarding.?name.orValue('') == variables.node))
      reason: Forbidden
      message: vfplugd may write only Events in its own name, about a pod or its own node

    - expression: >-
        variables.resource != 'leases' ||
        variables.both.all(each, each.metadata.?labels[?'vfplug.io/space'].hasValue()) &&
        variables.both[0].?spec.?holderIdentity.orValue('') == variables.node
      reason: Forbidden
      message: vfplugd may write only Leases of addresses that its own node holds
    - expression: >-
        variables.resource != 'leases' || request.operation != 'UPDATE' ||
        variables.old.?spec.?holderIdentity.orValue('') == variables.node ||
        'vfplug.io/takeover' in variables.new.metadata.labels &&
        variables.new.metadata.labels['vfplug.io/space'] ==
        variables.old.metadata.labels['vfplug.io/space']
      reason: Forbidden
      message: vfplugd may change another node's Lease only by a takeover
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: vfplug-own-node
  labels: {app.kubernetes.io/name: vfplug}
spec:
  policyName: vfplug-own-node
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: vfplug-takeover
  labels: {app.kubernetes.io/name: vfplug}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Node}
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: vfplug.io/takeover, operator: Exists}]
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
  matchConditions:
    - name: vfplugd
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        request.userInfo.username.endsWith(':vfplug') ||
        'vfplug:nodes' in request.userInfo.?groups.orValue([])
  validations:
    - expression: >-
        object.spec.?holderIdentity == oldObject.spec.?holderIdentity ||
        oldObject.spec.?holderIdentity.orValue('') != params.metadata.name
      reason: Forbidden
      message: vfplugd may take over a Lease only once its holder's Node is deleted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: vfplug-takeover
  labels: {app.kubernetes.io/name: vfplug}
spec:
  policyName: vfplug-takeover
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
  validationActions: [Deny]
{{- end }}
