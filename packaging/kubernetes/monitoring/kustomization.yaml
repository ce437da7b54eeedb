# SPDX-License-Identifier: Apache-2.0
# Apart from the rest, because only a cluster with the Prometheus Operator takes a PodMonitor.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - podmonitor.yaml
