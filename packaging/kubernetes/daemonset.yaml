# SPDX-License-Identifier: Apache-2.0
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: vfplug
  labels: {app.kubernetes.io/name: vfplug}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vfplug}
  updateStrategy:
    type: RollingUpdate
    # A node has room for one daemon, so the old pod ends first.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: vfplug}
    spec:
      # The devices are in the node's network namespace. No policy applies to such a pod, so this
      # one never waits for a daemon.
      hostNetwork: true
      # Runtimes name processes by the node's ids.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      dnsPolicy: Default
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      # Running jobs get 10 seconds to finish.
      terminationGracePeriodSeconds: 30
      containers:
        - name: vfplugd
          image: localhost/vfplug:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - --watch-config
            - --node-name=$(NODE_NAME)
            - --metrics-addresses=127.0.0.1,$(NODE_IP)
            - --metrics-port=9809
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: VFPLUG_HOOK_DIR, value: /opt/vfplug/bin}
          ports:
            - {name: metrics, containerPort: 9809}
          # On loopback, which stays plain HTTP with metrics.tls.
          startupProbe:
            httpGet: {host: 127.0.0.1, port: metrics, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: metrics, path: /healthz}
            periodSeconds: 10
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: metrics, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          # No limits: a runtime goes on without a plugin that is throttled for 2 seconds.
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            # For a writable /sys and /proc/sys, the node's cgroup namespace, and device nodes
            # that appear later.
            privileged: true
            readOnlyRootFilesystem: true
          # The default would leave a file in the node's /dev.
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          # The node's paths are the same in here, because the daemon and the runtime exchange them.
          volumeMounts:
            - {name: config, mountPath: /etc/vfplug/conf.d, readOnly: true}
            - {name: runtime, mountPath: /run/vfplug}
            - {name: state, mountPath: /var/lib/vfplug}
            - {name: hook, mountPath: /opt/vfplug/bin}
            - {name: netns, mountPath: /run/netns, mountPropagation: HostToContainer}
            - {name: nri, mountPath: /run/nri, readOnly: true}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: bpffs, mountPath: /sys/fs/bpf}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: dev, mountPath: /dev}
            - {name: udev, mountPath: /run/udev, readOnly: true}
            - {name: cni-plugins, mountPath: /opt/cni/bin, readOnly: true}
            - {name: cni-data, mountPath: /var/lib/cni}
            - {name: cni-sockets, mountPath: /run/cni}
      # Folders and never sockets, which their owners make anew at each start.
      volumes:
        - {name: config, configMap: {name: vfplug}}
        - {name: runtime, hostPath: {path: /run/vfplug, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/vfplug, type: DirectoryOrCreate}}
        - {name: hook, hostPath: {path: /opt/vfplug/bin, type: DirectoryOrCreate}}
        - {name: netns, hostPath: {path: /run/netns, type: DirectoryOrCreate}}
        - {name: nri, hostPath: {path: /run/nri, type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
        - {name: pod-resources, hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}}
        - {name: bpffs, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: udev, hostPath: {path: /run/udev, type: DirectoryOrCreate}}
        - {name: cni-plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: cni-data, hostPath: {path: /var/lib/cni, type: DirectoryOrCreate}}
        - {name: cni-sockets, hostPath: {path: /run/cni, type: DirectoryOrCreate}}
