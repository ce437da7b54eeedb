# SPDX-License-Identifier: Apache-2.0
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../packaging/kubernetes
configMapGenerator:
  - name: vfplug
    namespace: vfplug
    behavior: merge
    files: [lab.yaml, node-2.yaml]
patches:
  # A node has one CPU to allocate, and the Guaranteed pod needs all of it.
  - target: {kind: DaemonSet}
    patch: |
      - {op: remove, path: /spec/template/spec/containers/0/resources/requests/cpu}
