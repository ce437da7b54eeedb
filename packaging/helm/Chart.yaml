# SPDX-License-Identifier: Apache-2.0
apiVersion: v2
name: vfplug
description: SR-IOV and RDMA devices for pods, by label
type: application
version: 0.2.0
appVersion: "0.2.0"
