# SPDX-License-Identifier: Apache-2.0
# Turns the API client on. Without this, the daemons have no credentials.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - policy.yaml
configMapGenerator:
  - name: vfplug
    behavior: merge
    files: [00-api.yaml]
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: vfplug}
      spec:
        template:
          spec:
            serviceAccountName: vfplug
            automountServiceAccountToken: true
