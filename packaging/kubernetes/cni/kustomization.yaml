# SPDX-License-Identifier: Apache-2.0
# Gives each node the CNI plugin, and has the daemon serve it. No CNI configuration is changed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: vfplug
    behavior: merge
    files: [00-cni.yaml]
patches:
  - target: {kind: DaemonSet, name: vfplug}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: VFPLUG_CNI_DIR, value: /host/cni}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: cni-install, mountPath: /host/cni}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: cni-install, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
