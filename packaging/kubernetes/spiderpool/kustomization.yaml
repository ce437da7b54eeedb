# SPDX-License-Identifier: Apache-2.0
# The IPAM plugin spiderpool asks its agent on the node, and fails without a folder for its log.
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
                  - {name: spiderpool, mountPath: /run/spidernet, readOnly: true}
                  - {name: spiderpool-log, mountPath: /var/log/spidernet}
            volumes:
              - {name: spiderpool, hostPath: {path: /run/spidernet, type: DirectoryOrCreate}}
              - {name: spiderpool-log, hostPath: {path: /var/log/spidernet, type: DirectoryOrCreate}}
