# SPDX-License-Identifier: Apache-2.0
# promtool test rules alerts_test.yml
rule_files:
  - alerts.yml

tests:
  - name: a pool alerts by its share of free devices, and one without devices does not
    interval: 1m
    input_series:
      - {series: 'vfplug_pool_devices{instance="n1",pool="tight",state="free"}', values: 1x30}
      - {series: 'vfplug_pool_devices{instance="n1",pool="tight",state="attached"}', values: 19x30}
      - {series: 'vfplug_pool_devices{instance="n2",pool="tight",state="free"}', values: 1x30}
      - {series: 'vfplug_pool_devices{instance="n2",pool="tight",state="attached"}', values: 3x30}
      - {series: 'vfplug_pool_devices{instance="n1",pool="none",state="free"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: VfplugPoolNearlyEmpty}
      - eval_time: 16m
        alertname: VfplugPoolNearlyEmpty
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, pool: tight}
            exp_annotations:
              summary: Pool tight on n1 is nearly empty
              description: 5% of its devices are free.

  - name: a device that is kept for an unused slot does not count as free
    interval: 1m
    input_series:
      - {series: 'vfplug_pool_devices{instance="n1",pool="held",state="free"}', values: 2x30}
      - {series: 'vfplug_pool_unused_slots{instance="n1",pool="held"}', values: 3x30}
      - {series: 'vfplug_pool_devices{instance="n2",pool="held",state="free"}', values: 2x30}
      - {series: 'vfplug_pool_unused_slots{instance="n2",pool="held"}', values: 1x30}
    alert_rule_test:
      - eval_time: 16m
        alertname: VfplugPoolNearlyEmpty
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, pool: held}
            exp_annotations:
              summary: Pool held on n1 is nearly empty
              description: 0% of its devices are free.

  - name: a quarantine alerts unless a retry ends it
    interval: 1m
    input_series:
      - {series: 'vfplug_device_quarantined{instance="n1",device="dev0",reason="not_restored"}', values: 1x10}
      - {series: 'vfplug_device_quarantined{instance="n1",device="dev1",reason="not_restored"}', values: 1 1 stale}
    alert_rule_test:
      - eval_time: 6m
        alertname: VfplugDeviceQuarantined
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: dev0, reason: not_restored}
            exp_annotations:
              summary: Device dev0 on n1 is quarantined
              description: "`vfplugctl status` has the cause, and `vfplugctl repair` tries again."

  - name: a new failure alerts for a while, and old ones and a restart do not
    interval: 1m
    input_series:
      - {series: 'vfplug_attach_failures_total{instance="n1",reason="ipam"}', values: 0x4 1x20}
      - {series: 'vfplug_attach_failures_total{instance="n1",reason="device"}', values: 7x4 0x20}
    alert_rule_test:
      - eval_time: 7m
        alertname: VfplugAttachFailures
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, reason: ipam}
            exp_annotations:
              summary: Attaches fail on n1 (ipam)
              description: "`journalctl -u vfplug -p warning` names the pods and the causes."
      - {eval_time: 20m, alertname: VfplugAttachFailures}

  - name: a lost source alerts, and a restart of the runtime does not
    interval: 1m
    input_series:
      - {series: 'vfplug_source_connected{instance="n1",source="nri"}', values: 1 0x10}
      - {series: 'vfplug_source_connected{instance="n2",source="nri"}', values: 1 1 1 1 0 1}
    alert_rule_test:
      - eval_time: 4m
        alertname: VfplugSourceDisconnected
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, source: nri}
            exp_annotations:
              summary: vfplug on n1 has lost its nri source
              description: New pods may start without their devices, or not be scheduled there.

  - name: a degraded pod is named
    interval: 1m
    input_series:
      - {series: 'vfplug_workload_degraded{instance="n1",namespace="ml",pod="trainer-0"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: VfplugPodDegraded}
      - eval_time: 6m
        alertname: VfplugPodDegraded
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: trainer-0}
            exp_annotations:
              summary: Pod ml/trainer-0 is degraded
              description: "`vfplugctl status` on n1 says what it lacks."

  - name: an interface without carrier is named, unless that is brief
    interval: 1m
    input_series:
      - {series: 'vfplug_attachment_carrier{instance="n1",namespace="ml",pod="a",interface="net1",device="dev0"}', values: 1 0x5}
      - {series: 'vfplug_attachment_carrier{instance="n1",namespace="ml",pod="a",interface="net2",device="dev1"}', values: 1 1 1 0 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: VfplugNoCarrier
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: a, interface: net1, device: dev0}
            exp_annotations:
              summary: Pod ml/a has no carrier on net1
              description: Check the cable and the switch port of dev0 on n1.

  - name: steady drops alert, in the kernel or on the card, and a trickle or a burst does not
    interval: 1m
    input_series:
      - {series: 'vfplug_drops_total{namespace="ml",pod="a",interface="net1",reason="SOCKET_RCVBUFF"}', values: 0+1200x20}
      - {series: 'vfplug_drops_total{namespace="ml",pod="a",interface="net1",reason="NO_SOCKET"}', values: 0+60x20}
      - {series: 'vfplug_drops_total{namespace="ml",pod="b",interface="net1",reason="NO_SOCKET"}', values: 0x12 900000x8}
      - {series: 'vfplug_hw_receive_dropped_total{namespace="ml",pod="c",interface="net2"}', values: 0+3000x20}
      - {series: 'vfplug_hw_transmit_dropped_total{namespace="ml",pod="c",interface="net2"}', values: 0+1800x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: VfplugPodDrops
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, pod: a, interface: net1, reason: SOCKET_RCVBUFF}
            exp_annotations:
              summary: Pod ml/a loses packets on net1
              description: 20 a second are dropped as SOCKET_RCVBUFF.
          - exp_labels: {severity: warning, namespace: ml, pod: c, interface: net2, reason: hw_receive}
            exp_annotations:
              summary: Pod ml/c loses packets on net2
              description: 50 a second are dropped as hw_receive.
          - exp_labels: {severity: warning, namespace: ml, pod: c, interface: net2, reason: hw_transmit}
            exp_annotations:
              summary: Pod ml/c loses packets on net2
              description: 30 a second are dropped as hw_transmit.

  - name: a dead PF alerts once for all its pods, and not if it is brief or has none
    interval: 1m
    input_series:
      - {series: 'vfplug_attachment_pf_down{instance="n1",pf="ens1",namespace="ml",pod="a",interface="net1"}', values: 1x5}
      - {series: 'vfplug_attachment_pf_down{instance="n1",pf="ens1",namespace="ml",pod="a",interface="net2"}', values: 1x5}
      - {series: 'vfplug_attachment_pf_down{instance="n1",pf="ens1",namespace="web",pod="a",interface="net1"}', values: 1x5}
      - {series: 'vfplug_attachment_pf_down{instance="n1",pf="ens2",namespace="ml",pod="b",interface="net1"}', values: _ _ _ 1 stale}
      - {series: 'vfplug_pf_link_up{instance="n1",pf="ens3"}', values: 0x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: VfplugPfDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, pf: ens1}
            exp_annotations:
              summary: PF ens1 on n1 is down under 2 pod(s)
              description: Check its cable and switch port. `vfplugctl status` names the pods.

  - name: a dead daemon alerts under any job name, and a restart or another exporter does not
    interval: 1m
    input_series:
      - {series: 'up{job="vfplug/vfplug",instance="n1"}', values: 0x30}
      - {series: 'up{job="sriov",instance="n2"}', values: 1 0x29}
      - {series: 'vfplug_build_info{job="sriov",instance="n2",version="0.1.0"}', values: 1 stale}
      - {series: 'up{job="vfplug",instance="n3"}', values: 1x18 0 0 1x9}
      - {series: 'up{job="node",instance="n2"}', values: 0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: VfplugDown
        exp_alerts:
          - exp_labels: {severity: critical, job: vfplug/vfplug, instance: n1}
            exp_annotations:
              summary: vfplug on n1 does not answer
              description: New pods get no devices there, and its other alerts cannot fire.
          - exp_labels: {severity: critical, job: sriov, instance: n2}
            exp_annotations:
              summary: vfplug on n2 does not answer
              description: New pods get no devices there, and its other alerts cannot fire.

  - name: a failed reload alerts, unless it is soon put right
    interval: 1m
    input_series:
      - {series: 'vfplug_config_last_reload_successful{instance="n1"}', values: 1 0x10}
      - {series: 'vfplug_config_last_reload_successful{instance="n2"}', values: 1 0 0 0 1x7}
    alert_rule_test:
      - eval_time: 7m
        alertname: VfplugReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: vfplug on n1 has refused its new configuration
              description: The old one holds, but a restart may fail. `vfplugctl status` has the cause.

  - name: drift that was put back alerts for a while, and drift that stays names its pod
    interval: 1m
    input_series:
      - {series: 'vfplug_drift_repairs_total{instance="n1",setting="vlan"}', values: 0x4 1x30}
      - {series: 'vfplug_drift_repairs_total{instance="n1",setting="trust"}', values: 3x4 0x30}
      - {series: 'vfplug_attachment_drifted{instance="n1",namespace="ml",pod="a",interface="net1"}', values: 1x10}
      - {series: 'vfplug_attachment_drifted{instance="n1",namespace="ml",pod="b",interface="net1"}', values: _x7 1 stale}
    alert_rule_test:
      - eval_time: 7m
        alertname: VfplugDriftRepaired
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, setting: vlan}
            exp_annotations:
              summary: A VF's vlan on n1 was changed, and is put back
              description: "`journalctl -u vfplug -p warning` names the pod. Look for a PF reset or another tool."
      - {eval_time: 25m, alertname: VfplugDriftRepaired}
      - eval_time: 7m
        alertname: VfplugDrifted
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, namespace: ml, pod: a, interface: net1}
            exp_annotations:
              summary: net1 of ml/a is not as its policy set it
              description: It may be on another tenant's VLAN. `vfplugctl status` on n1 says what is wrong.

  - name: a range that is nearly full alerts once, however many nodes share it
    interval: 1m
    input_series:
      - {series: 'vfplug_ipam_range_addresses{instance="n1",space="default",range="192.0.2.0/24"}', values: 200x20}
      - {series: 'vfplug_ipam_free_addresses{instance="n1",space="default",range="192.0.2.0/24"}', values: 10x20}
      - {series: 'vfplug_ipam_range_addresses{instance="n2",space="default",range="192.0.2.0/24"}', values: 200x20}
      - {series: 'vfplug_ipam_free_addresses{instance="n2",space="default",range="192.0.2.0/24"}', values: 10x20}
      - {series: 'vfplug_ipam_range_addresses{instance="n1",space="lab",range="192.0.2.0/24"}', values: 200x20}
      - {series: 'vfplug_ipam_free_addresses{instance="n1",space="lab",range="192.0.2.0/24"}', values: 20x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: VfplugAddressesNearlyGone
        exp_alerts:
          - exp_labels: {severity: warning, space: default, range: 192.0.2.0/24}
            exp_annotations:
              summary: The address range 192.0.2.0/24 is nearly full
              description: 5% of it is free. Add a subnet to its list in `ranges`.

  - name: files that stay unloaded alert, unless a failed reload has alerted already
    interval: 1m
    input_series:
      - {series: 'vfplug_config_files_changed{instance="n1"}', values: 1x20}
      - {series: 'vfplug_config_last_reload_successful{instance="n1"}', values: 1x20}
      - {series: 'vfplug_config_files_changed{instance="n2"}', values: 1x20}
      - {series: 'vfplug_config_last_reload_successful{instance="n2"}', values: 0x20}
      - {series: 'vfplug_config_files_changed{instance="n3"}', values: 0x9 1x10}
    alert_rule_test:
      - eval_time: 16m
        alertname: VfplugConfigNotLoaded
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: vfplug on n1 has not loaded its changed configuration
              description: The next restart will. `vfplugctl reload --dry-run` says what that changes.

  - name: RDMA's faults name the pod once, and harmless events and probes are left out
    interval: 1m
    input_series:
      - {series: 'vfplug_rdma_limit_refusals_total{instance="n1",namespace="ml",pod="a",limit="memlock"}', values: 0 0 1x20}
      - {series: 'vfplug_rdma_limit_refusals_total{instance="n1",namespace="ml",pod="b",limit="memlock"}', values: 0x22}
      - {series: 'vfplug_rdma_registration_failures_total{instance="n1",namespace="ml",pod="a",cause="memlock"}', values: 0 0 1x20}
      - {series: 'vfplug_rdma_registration_failures_total{instance="n1",namespace="ml",pod="a",cause="unsupported"}', values: 0 0 1x20}
      - {series: 'vfplug_rdma_registration_failures_total{instance="n1",namespace="ml",pod="b",cause="bad_address"}', values: 0 0 1x20}
      - {series: 'vfplug_rdma_async_events_total{instance="n1",namespace="ml",pod="a",event="COMM_EST"}', values: 0+1x22}
      - {series: 'vfplug_rdma_async_events_total{instance="n1",namespace="ml",pod="c",event="CQ_ERR"}', values: 0 0 1x20}
      - {series: 'vfplug_rdma_hca_async_events_total{instance="n1",rdma_device="mlx5_0",event="PORT_ERR"}', values: 0 0 1x20}
      - {series: 'vfplug_rdma_hca_async_events_total{instance="n1",rdma_device="mlx5_0",event="PORT_ACTIVE"}', values: 0 0 1x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: VfplugRdmaLimitReached
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: a, limit: memlock}
            exp_annotations:
              summary: Pod ml/a has met its RDMA limit memlock
              description: "`vfplugctl diagnose` on n1 says which limit to raise."
      - eval_time: 3m
        alertname: VfplugRdmaFaults
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: b, cause: bad_address}
            exp_annotations:
              summary: RDMA fails in ml/b (bad_address)
              description: "`vfplugctl diagnose` on n1 says what to do."
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: c, event: CQ_ERR}
            exp_annotations:
              summary: RDMA fails in ml/c (CQ_ERR)
              description: "`vfplugctl diagnose` on n1 says what to do."
      - eval_time: 3m
        alertname: VfplugHcaFault
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, rdma_device: mlx5_0, event: PORT_ERR}
            exp_annotations:
              summary: The shared HCA mlx5_0 on n1 had PORT_ERR
              description: Check its cable and the kernel's log. Jobs on it may need a restart.
      - {eval_time: 15m, alertname: VfplugRdmaLimitReached}
      - {eval_time: 15m, alertname: VfplugRdmaFaults}

  - name: a fault before a pod's first scrape alerts too, and not again after a missed scrape
    interval: 1m
    input_series:
      - {series: 'vfplug_rdma_limit_refusals_total{instance="n1",namespace="ml",pod="a",limit="memlock"}', values: _ _ 1x12 stale 1x20}
      - {series: 'vfplug_rdma_registration_failures_total{instance="n1",namespace="ml",pod="b",cause="bad_address"}', values: _ _ 1x30}
      - {series: 'vfplug_rdma_async_events_total{instance="n1",namespace="ml",pod="c",event="CQ_ERR"}', values: _ _ 1x30}
    alert_rule_test:
      - eval_time: 5m
        alertname: VfplugRdmaLimitReached
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: a, limit: memlock}
            exp_annotations:
              summary: Pod ml/a has met its RDMA limit memlock
              description: "`vfplugctl diagnose` on n1 says which limit to raise."
      - eval_time: 5m
        alertname: VfplugRdmaFaults
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: b, cause: bad_address}
            exp_annotations:
              summary: RDMA fails in ml/b (bad_address)
              description: "`vfplugctl diagnose` on n1 says what to do."
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: c, event: CQ_ERR}
            exp_annotations:
              summary: RDMA fails in ml/c (CQ_ERR)
              description: "`vfplugctl diagnose` on n1 says what to do."
      - {eval_time: 13m, alertname: VfplugRdmaFaults}
      - {eval_time: 13m, alertname: VfplugRdmaLimitReached}
      - {eval_time: 25m, alertname: VfplugRdmaLimitReached}

  - name: connections, queue pairs and bonds alert when they keep failing, and not for a moment
    interval: 1m
    input_series:
      - {series: 'vfplug_rdma_connection_failures_total{instance="n1",namespace="ml",pod="a",event="REJECTED"}', values: 0+2x20}
      - {series: 'vfplug_rdma_connection_failures_total{instance="n1",namespace="ml",pod="b",event="REJECTED"}', values: 0 5x20}
      - {series: 'vfplug_rdma_queue_pair_states{instance="n1",namespace="ml",pod="a",state="ERR"}', values: 2x20}
      - {series: 'vfplug_rdma_queue_pair_states{instance="n1",namespace="ml",pod="b",state="ERR"}', values: 0x11 4}
      - {series: 'vfplug_rdma_queue_pair_states{instance="n1",namespace="ml",pod="b",state="RTS"}', values: 4x20}
      - {series: 'vfplug_bond_link_failures_total{instance="n1",namespace="ml",pod="a",interface="net1a",bond="net1",device="v0"}', values: 0 1 2 3x20}
      - {series: 'vfplug_bond_link_failures_total{instance="n1",namespace="ml",pod="a",interface="net1b",bond="net1",device="v1"}', values: 0 1x20}
    alert_rule_test:
      - eval_time: 12m
        alertname: VfplugRdmaConnectionsFail
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: a, event: REJECTED}
            exp_annotations:
              summary: Pod ml/a cannot connect over RDMA (REJECTED)
              description: "`vfplugctl diagnose` on n1 says what to do."
      - eval_time: 12m
        alertname: VfplugRdmaQueuePairsInError
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: a, state: ERR}
            exp_annotations:
              summary: Pod ml/a has 2 queue pair(s) in the error state
              description: A peer may have died, and the job may hang. Run `vfplugctl diagnose` on n1.
      - eval_time: 12m
        alertname: VfplugBondFlapping
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, namespace: ml, pod: a, interface: net1a, bond: net1, device: v0}
            exp_annotations:
              summary: net1a of ml/a keeps failing in the bond net1
              description: Check the cable and the switch port of v0 on n1.

  - name: a full HCA names its own three largest holders, each once
    interval: 1m
    input_series:
      - {series: 'vfplug_rdma_hca_queue_pairs{instance="n1",rdma_device="mlx5_0"}', values: 900x9}
      - {series: 'vfplug_rdma_hca_max_queue_pairs{instance="n1",rdma_device="mlx5_0"}', values: 1000x9}
      - {series: 'vfplug_rdma_hca_memory_regions{instance="n1",rdma_device="mlx5_0"}', values: 799x9}
      - {series: 'vfplug_rdma_hca_max_memory_regions{instance="n1",rdma_device="mlx5_0"}', values: 1000x9}
      - {series: 'vfplug_rdma_hca_memory_regions{instance="n2",rdma_device="mlx5_0"}', values: 800x9}
      - {series: 'vfplug_rdma_hca_max_memory_regions{instance="n2",rdma_device="mlx5_0"}', values: 1000x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n1",namespace="ml",pod="a",device="h:0"}', values: 40x9}
      - {series: 'vfplug_attachment_info{instance="n1",device="h:0",rdma_device="mlx5_0"}', values: 1x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n1",namespace="ml",pod="hog",device="h:1"}', values: 700x9}
      - {series: 'vfplug_attachment_info{instance="n1",device="h:1",rdma_device="mlx5_0"}', values: 1x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n1",namespace="ml",pod="hog",device="h:2"}', values: 700x9}
      - {series: 'vfplug_attachment_info{instance="n1",device="h:2",rdma_device="mlx5_0"}', values: 1x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n1",namespace="ml",pod="c",device="h:3"}', values: 90x9}
      - {series: 'vfplug_attachment_info{instance="n1",device="h:3",rdma_device="mlx5_0"}', values: 1x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n1",namespace="ml",pod="d",device="h:4"}', values: 1x9}
      - {series: 'vfplug_attachment_info{instance="n1",device="h:4",rdma_device="mlx5_0"}', values: 1x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n1",namespace="ml",pod="other-card",device="k:0"}', values: 750x9}
      - {series: 'vfplug_attachment_info{instance="n1",device="k:0",rdma_device="mlx5_1"}', values: 1x9}
      - {series: 'vfplug_rdma_queue_pairs{instance="n2",namespace="ml",pod="other-node",device="h:0"}', values: 750x9}
      - {series: 'vfplug_attachment_info{instance="n2",device="h:0",rdma_device="mlx5_0"}', values: 1x9}
    alert_rule_test:
      - {eval_time: 1m, alertname: VfplugHcaNearlyFull}
      - eval_time: 3m
        alertname: VfplugHcaNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, rdma_device: mlx5_0, resource: queue_pairs}
            exp_annotations:
              summary: mlx5_0 on n1 has 90% of its queue_pairs in use
              description: Most are held by ml/hog (700), ml/c (90), ml/a (40). A pool's rdmaLimits can bound each container.
          - exp_labels: {severity: warning, instance: n2, rdma_device: mlx5_0, resource: memory_regions}
            exp_annotations:
              summary: mlx5_0 on n2 has 80% of its memory_regions in use
              description: Most are held by the host. A pool's rdmaLimits can bound each container.
