# SPDX-License-Identifier: Apache-2.0
apiVersion: v1
kind: Namespace
metadata:
  name: vfplug
  labels:
    pod-security.kubernetes.io/enforce: privileged
