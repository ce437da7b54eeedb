# SPDX-License-Identifier: Apache-2.0
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vfplug
resources:
  - namespace.yaml
  - daemonset.yaml
#components:
#  - api           # credentials, for built-in IPAM across nodes, selectors and pod status
#  - dra           # Dynamic Resource Allocation; after api
#  - cni           # the CNI plugin, for Multus or a runtime without NRI
#  - monitoring    # with the Prometheus Operator
#  - k0s
#  - whereabouts
#  - spiderpool
# For an image in a registry: kustomize edit set image localhost/vfplug=REGISTRY/vfplug
configMapGenerator:
  - name: vfplug
    files:
      - conf.d/00-common.yaml
    # A new name for each change would restart the daemons, which reload by themselves.
    options: {disableNameSuffixHash: true}
