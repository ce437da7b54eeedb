# SPDX-License-Identifier: Apache-2.0
# k0s gives its kubelet a --root-dir, which moves pod-resources and leaves device-plugins alone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: vfplug}
      spec:
        template:
          spec:
            volumes:
              - {name: pod-resources, hostPath: {path: /var/lib/k0s/kubelet/pod-resources}}
