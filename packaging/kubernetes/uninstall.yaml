# SPDX-License-Identifier: Apache-2.0
# A patch for the DaemonSet, whether Helm or kustomize made it. Each node's pod then takes every
# device back and removes the hook and the CNI plugin, and is ready once that is done.
spec:
  template:
    spec:
      containers:
        - name: vfplugd
          env:
            - {name: VFPLUG_UNINSTALL, value: "1"}
          startupProbe: null
          livenessProbe: null
          readinessProbe:
            httpGet: null
            exec: {command: [/bin/sh, -c, 'test ! -e "$VFPLUG_HOOK_DIR/vfplug-hook"']}
