# SPDX-License-Identifier: Apache-2.0
# The IPAM plugin whereabouts reads its settings and its kubeconfig on the node.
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
            containers:
              - name: vfplugd
                volumeMounts:
                  - {name: whereabouts, mountPath: /etc/cni/net.d/whereabouts.d, readOnly: true}
            volumes:
              - name: whereabouts
                hostPath: {path: /etc/cni/net.d/whereabouts.d, type: DirectoryOrCreate}
