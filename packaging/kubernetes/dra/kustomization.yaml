# SPDX-License-Identifier: Apache-2.0
# Offers the pools through Dynamic Resource Allocation. It needs the component api, and
# Kubernetes 1.34.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - policy.yaml
configMapGenerator:
  - name: vfplug
    behavior: merge
    files: [00-dra.yaml]
patches:
  # Only vfplug's own folder of plugins: the others have CSI drivers' volumes mounted in them.
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: vfplug}
      spec:
        template:
          spec:
            containers:
              - name: vfplugd
                volumeMounts:
                  - {name: dra, mountPath: /var/lib/kubelet/plugins/vfplug.io}
                  - {name: dra-registry, mountPath: /var/lib/kubelet/plugins_registry}
                  - {name: cdi, mountPath: /run/cdi}
            volumes:
              - name: dra
                hostPath: {path: /var/lib/kubelet/plugins/vfplug.io, type: DirectoryOrCreate}
              - name: dra-registry
                hostPath: {path: /var/lib/kubelet/plugins_registry, type: Directory}
              - {name: cdi, hostPath: {path: /run/cdi, type: DirectoryOrCreate}}
