# SPDX-License-Identifier: Apache-2.0
# Holds each daemon to its own node's slices and claims, as ../api/policy.yaml does for the rest.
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

    # A slice in another node's pool, with a higher generation, would hide that node's devices.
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
