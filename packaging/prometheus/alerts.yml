# SPDX-License-Identifier: Apache-2.0
groups:
  - name: vfplug
    rules:
      - alert: VfplugPoolNearlyEmpty
        # Unused slots are there only with sources.kubelet.
        expr: >-
          (clamp_min(sum without (state) (vfplug_pool_devices{state="free"}) - vfplug_pool_unused_slots, 0)
          or sum without (state) (vfplug_pool_devices{state="free"}))
          / (sum without (state) (vfplug_pool_devices) > 0) < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pool {{ $labels.pool }} on {{ $labels.instance }} is nearly empty
          description: "{{ $value | humanizePercentage }} of its devices are free."

      - alert: VfplugAddressesNearlyGone
        # Every node that shares the range has the same figure.
        expr: min by (space, range) (vfplug_ipam_free_addresses / vfplug_ipam_range_addresses) < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The address range {{ $labels.range }} is nearly full
          description: "{{ $value | humanizePercentage }} of it is free. Add a subnet to its list in `ranges`."

      - alert: VfplugDeviceQuarantined
        expr: vfplug_device_quarantined == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Device {{ $labels.device }} on {{ $labels.instance }} is quarantined
          description: "`vfplugctl status` has the cause, and `vfplugctl repair` tries again."

      - alert: VfplugAttachFailures
        expr: increase(vfplug_attach_failures_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Attaches fail on {{ $labels.instance }} ({{ $labels.reason }})
          description: "`journalctl -u vfplug -p warning` names the pods and the causes."

      - alert: VfplugSourceDisconnected
        expr: vfplug_source_connected == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: vfplug on {{ $labels.instance }} has lost its {{ $labels.source }} source
          description: New pods may start without their devices, or not be scheduled there.

      - alert: VfplugPodDegraded
        expr: vfplug_workload_degraded == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} is degraded
          description: "`vfplugctl status` on {{ $labels.instance }} says what it lacks."

      - alert: VfplugNoCarrier
        expr: vfplug_attachment_carrier == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} has no carrier on {{ $labels.interface }}
          description: Check the cable and the switch port of {{ $labels.device }} on {{ $labels.instance }}.

      - alert: VfplugPodDrops
        expr: >-
          rate(vfplug_drops_total[5m]) > 10
          or label_replace(rate(vfplug_hw_receive_dropped_total[5m]), "reason", "hw_receive", "", "") > 10
          or label_replace(rate(vfplug_hw_transmit_dropped_total[5m]), "reason", "hw_transmit", "", "") > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} loses packets on {{ $labels.interface }}
          description: "{{ $value | humanize }} a second are dropped as {{ $labels.reason }}."

      - alert: VfplugPfDown
        expr: >-
          count by (job, instance, node, pf)
          (count by (job, instance, node, pf, namespace, pod) (vfplug_attachment_pf_down == 1))
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: PF {{ $labels.pf }} on {{ $labels.instance }} is down under {{ $value }} pod(s)
          description: Check its cable and switch port. `vfplugctl status` names the pods.

      - alert: VfplugDown
        # A job of another name is known by what it has served.
        expr: >-
          up{job=~".*vfplug.*"} == 0
          or (up == 0 and on (job, instance) last_over_time(vfplug_build_info[1d]))
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: vfplug on {{ $labels.instance }} does not answer
          description: New pods get no devices there, and its other alerts cannot fire.

      - alert: VfplugReloadFailed
        expr: vfplug_config_last_reload_successful == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: vfplug on {{ $labels.instance }} has refused its new configuration
          description: The old one holds, but a restart may fail. `vfplugctl status` has the cause.

      - alert: VfplugDriftRepaired
        expr: increase(vfplug_drift_repairs_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A VF's {{ $labels.setting }} on {{ $labels.instance }} was changed, and is put back
          description: "`journalctl -u vfplug -p warning` names the pod. Look for a PF reset or another tool."

      - alert: VfplugDrifted
        expr: vfplug_attachment_drifted == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.interface }} of {{ $labels.namespace }}/{{ $labels.pod }} is not as its policy set it"
          description: It may be on another tenant's VLAN. `vfplugctl status` on {{ $labels.instance }} says what is wrong.

      - alert: VfplugConfigNotLoaded
        expr: vfplug_config_files_changed == 1 unless vfplug_config_last_reload_successful == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: vfplug on {{ $labels.instance }} has not loaded its changed configuration
          description: The next restart will. `vfplugctl reload --dry-run` says what that changes.

      - alert: VfplugRdmaLimitReached
        # increase() misses what a job meets as it starts, before its first scrape.
        expr: >-
          increase(vfplug_rdma_limit_refusals_total[10m]) > 0
          or (vfplug_rdma_limit_refusals_total > 0
          unless count_over_time(vfplug_rdma_limit_refusals_total[10m] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} has met its RDMA limit {{ $labels.limit }}
          description: "`vfplugctl diagnose` on {{ $labels.instance }} says which limit to raise."

      - alert: VfplugRdmaFaults
        # The limits have the alert above, and libraries probe for what is unsupported.
        expr: >-
          increase(vfplug_rdma_async_events_total{event=~".*(ERR|FATAL)"}[10m]) > 0
          or increase(vfplug_rdma_registration_failures_total{cause!~"memlock|rdma_max|unsupported"}[10m]) > 0
          or (vfplug_rdma_async_events_total{event=~".*(ERR|FATAL)"} > 0
          unless count_over_time(vfplug_rdma_async_events_total[10m] offset 10m))
          or (vfplug_rdma_registration_failures_total{cause!~"memlock|rdma_max|unsupported"} > 0
          unless count_over_time(vfplug_rdma_registration_failures_total[10m] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: RDMA fails in {{ $labels.namespace }}/{{ $labels.pod }} ({{ $labels.event }}{{ $labels.cause }})
          description: "`vfplugctl diagnose` on {{ $labels.instance }} says what to do."

      - alert: VfplugRdmaConnectionsFail
        # A client that starts before its server fails a few times.
        expr: increase(vfplug_rdma_connection_failures_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} cannot connect over RDMA ({{ $labels.event }})
          description: "`vfplugctl diagnose` on {{ $labels.instance }} says what to do."

      - alert: VfplugRdmaQueuePairsInError
        expr: vfplug_rdma_queue_pair_states{state="ERR"} > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Pod {{ $labels.namespace }}/{{ $labels.pod }} has {{ $value }} queue pair(s) in the error state
          description: A peer may have died, and the job may hang. Run `vfplugctl diagnose` on {{ $labels.instance }}.

      - alert: VfplugHcaFault
        expr: increase(vfplug_rdma_hca_async_events_total{event=~".*(ERR|FATAL)"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: The shared HCA {{ $labels.rdma_device }} on {{ $labels.instance }} had {{ $labels.event }}
          description: Check its cable and the kernel's log. Jobs on it may need a restart.

      - alert: VfplugHcaNearlyFull
        expr: >-
          label_replace(vfplug_rdma_hca_queue_pairs / vfplug_rdma_hca_max_queue_pairs,
          "resource", "queue_pairs", "", "") >= 0.8
          or label_replace(vfplug_rdma_hca_memory_regions / vfplug_rdma_hca_max_memory_regions,
          "resource", "memory_regions", "", "") >= 0.8
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.rdma_device }} on {{ $labels.instance }} has {{ $value | humanizePercentage }}
            of its {{ $labels.resource }} in use
          description: >-
            Most are held by
            {{- range $rank, $holder := query (printf
            `sort_desc(topk(3, max by (namespace, pod) ({__name__=~"vfplug_rdma_queue_pairs|vfplug_rdma_memory_regions",__name__=~".*%s"} > 0
            and on (instance, device) vfplug_attachment_info{instance=%q,rdma_device=%q})))`
            $labels.resource $labels.instance $labels.rdma_device) }}
            {{- if $rank }},{{ end }} {{ $holder.Labels.namespace }}/{{ $holder.Labels.pod }}
            ({{ printf "%.0f" $holder.Value }})
            {{- else }} the host{{ end }}. A pool's rdmaLimits can bound each container.

      - alert: VfplugBondFlapping
        # VfplugNoCarrier has a leg that stays down.
        expr: increase(vfplug_bond_link_failures_total[15m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.interface }} of {{ $labels.namespace }}/{{ $labels.pod }} keeps failing in the bond {{ $labels.bond }}"
          description: Check the cable and the switch port of {{ $labels.device }} on {{ $labels.instance }}.
