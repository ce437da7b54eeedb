{{- /* SPDX-License-Identifier: Apache-2.0. packaging/kubernetes/daemonset.yaml has the reasons. */}}
{{- $plugin := clean (print .Values.dra.kubeletDir "/plugins/vfplug.io") | toJson }}
{{- $registry := clean (print .Values.dra.kubeletDir "/plugins_registry") | toJson }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: vfplug
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: vfplug}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: vfplug}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: vfplug}
    spec:
      hostNetwork: true
      hostPID: true
      automountServiceAccountToken: {{ .Values.api.enabled }}
      {{- if .Values.api.enabled }}
      serviceAccountName: vfplug
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      enableServiceLinks: false
      dnsPolicy: Default
      priorityClassName: system-node-critical
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      terminationGracePeriodSeconds: 30
      containers:
        - name: vfplugd
          image: {{ toJson .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - --watch-config
            - --node-name=$(NODE_NAME)
            - --metrics-addresses=127.0.0.1,$(NODE_IP)
            - --metrics-port={{ .Values.metrics.port }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: VFPLUG_HOOK_DIR, value: {{ toJson .Values.hookDir }} }
            {{- if .Values.cni.enabled }}
            - {name: VFPLUG_CNI_DIR, value: /host/cni}
            {{- end }}
            {{- if .Values.api.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote .Values.api.host }} }
            - {name: KUBERNETES_SERVICE_PORT, value: {{ quote .Values.api.port }} }
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }} }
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          terminationMessagePath: /run/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/vfplug/conf.d, readOnly: true}
            - {name: runtime, mountPath: /run/vfplug}
            - {name: state, mountPath: /var/lib/vfplug}
            - {name: hook, mountPath: {{ toJson .Values.hookDir }} }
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
            {{- if .Values.cni.enabled }}
            - {name: cni-install, mountPath: /host/cni}
            {{- end }}
            {{- if .Values.dra.enabled }}
            - {name: dra, mountPath: {{ $plugin }} }
            - {name: dra-registry, mountPath: {{ $registry }} }
            - {name: cdi, mountPath: /run/cdi}
            {{- end }}
            {{- if .Values.whereabouts }}
            - {name: whereabouts, mountPath: /etc/cni/net.d/whereabouts.d, readOnly: true}
            {{- end }}
            {{- if .Values.spiderpool }}
            - {name: spiderpool, mountPath: /run/spidernet, readOnly: true}
            - {name: spiderpool-log, mountPath: /var/log/spidernet}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: vfplug}}
        - {name: runtime, hostPath: {path: /run/vfplug, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/vfplug, type: DirectoryOrCreate}}
        - {name: hook, hostPath: {path: {{ toJson .Values.hookDir }}, type: DirectoryOrCreate}}
        - {name: netns, hostPath: {path: /run/netns, type: DirectoryOrCreate}}
        - {name: nri, hostPath: {path: /run/nri, type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
        - name: pod-resources
          hostPath: {path: {{ toJson .Values.podResourcesDir }}, type: Directory}
        - {name: bpffs, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: udev, hostPath: {path: /run/udev, type: DirectoryOrCreate}}
        - {name: cni-plugins, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: cni-data, hostPath: {path: /var/lib/cni, type: DirectoryOrCreate}}
        - {name: cni-sockets, hostPath: {path: /run/cni, type: DirectoryOrCreate}}
        {{- if .Values.cni.enabled }}
        - name: cni-install
          hostPath: {path: {{ toJson .Values.cni.binDir }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if .Values.dra.enabled }}
        - {name: dra, hostPath: {path: {{ $plugin }}, type: DirectoryOrCreate}}
        - {name: dra-registry, hostPath: {path: {{ $registry }}, type: Directory}}
        - {name: cdi, hostPath: {path: /run/cdi, type: DirectoryOrCreate}}
        {{- end }}
        {{- if .Values.whereabouts }}
        - name: whereabouts
          hostPath: {path: /etc/cni/net.d/whereabouts.d, type: DirectoryOrCreate}
        {{- end }}
        {{- if .Values.spiderpool }}
        - {name: spiderpool, hostPath: {path: /run/spidernet, type: DirectoryOrCreate}}
        - {name: spiderpool-log, hostPath: {path: /var/log/spidernet, type: DirectoryOrCreate}}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
