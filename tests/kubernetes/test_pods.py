# SPDX-License-Identifier: Apache-2.0
"""What pods get, and what they are told, from a real kubelet and containerd."""
import signal
from ipaddress import ip_interface

from harness import lab
from harness.kubernetes import PATIENCE_SEC, Api, Pods
from harness.kubernetes_node import Node


def test_the_runtime_is_containerd_2(api: Api) -> None:
    runtime, = api.runtimes()
    assert runtime.startswith("containerd://2.")


def test_labelled_pod_starts_with_a_vf_on_each_pf_and_reaches_another(node: Node,
                                                                      pods: Pods) -> None:
    server = pods.create("ml/server", "rails")
    server.wait_report()
    targets = [ip_interface(address).ip
               for held in server.interfaces().values() for address in held]
    assert len(targets) == 4
    client = pods.create("ml/client", "rails", init="\n".join(
        f"until ping -q -c1 -W1 -I {name} {target} >/dev/null; do sleep 0.2; done"
        for name in ("net1", "net2") for target in targets))

    first = client.wait_report("init")
    assert {name: [ip_interface(address).version for address in held]
            for name, held in first.interfaces.items()} == {"net1": [4, 6], "net2": [4, 6]}
    assert {vf.pf for vf in node.vfs_of(client).values()} == set(lab.PFS)
    node.assert_told(client, first)
    # The init container has ended by now, and has taken nothing with it.
    node.assert_told(client, client.wait_report())
    node.assert_leased_to(server, client)


def test_unlisted_namespace_and_host_network_get_nothing_and_run(node: Node, pods: Pods) -> None:
    outsider = pods.create("other/outsider", "rails")
    on_host = pods.create("ml/on-host", "rails", hostNetwork=True)
    for pod in (outsider, on_host):
        assert pod.wait_report().is_bare()
        pod.wait_running()
    assert outsider.links() == {}
    assert node.service.workloads() == {}
    node.wait_clean()


def test_slow_ipam_holds_its_own_pod_and_no_other(node: Node, pods: Pods) -> None:
    slow = pods.create("ml/slow", "slow")
    hook, = slow.wait_bundle("main")[1]["hooks"]["createRuntime"]
    assert hook["path"] == str(node.service.build / "vfplug-hook")

    plain = pods.create("ml/plain")
    assert plain.wait_report().is_bare()
    plain.wait_running()
    assert slow.output() == ""
    assert node.service.workloads()[slow.title]["state"] == "attaching"

    node.gate.touch()
    node.assert_told(slow, slow.wait_report())
    node.assert_leased_to(slow)
    assert slow.warnings() == []
    assert node.is_connected()
    assert "NRI" not in node.service.journal()


def test_container_restart_leaves_the_devices_alone(node: Node, pods: Pods) -> None:
    pod = pods.create("ml/restarting", "rails")
    pod.wait_report()
    interfaces, vfs, leased = pod.interfaces(), node.vfs_of(pod), node.leased()

    pod.signal(signal.SIGKILL)
    node.assert_told(pod, pod.wait_report(attempt=1))
    # A second attach would have another holder in the store.
    assert (pod.interfaces(), node.vfs_of(pod), node.leased()) == (interfaces, vfs, leased)


def test_request_is_granted_within_the_policy_and_refused_beyond(node: Node, pods: Pods) -> None:
    granted = pods.create("ml/granted", "asking", [
        {"mac": "02:00:00:00:00:07", "addresses": ["198.51.100.7/24"], "max_tx_rate": 100}, {}])
    greedy = pods.create("ml/greedy", "asking", [{"max_tx_rate": 900}])
    forbidden = pods.create("ml/forbidden", "asking", [{"min_tx_rate": 100}])

    for pod, reason in ((greedy, "900 is above the policy's limit of 500 Mbit/s"),
                        (forbidden, 'field "min_tx_rate" is not allowed')):
        pod.wait_refused(reason)
        pod.delete()

    node.assert_told(granted, granted.wait_report())
    assert granted.links()["net1"]["address"] == "02:00:00:00:00:07"
    assert granted.interfaces()["net1"] == ["198.51.100.7/24"]
    assert {name: vf.settings()["rate"]["max_tx"] for name, vf in node.vfs_of(granted).items()} \
        == {"net1": 100, "net2": 500}
    assert len(node.leased()) == 2


def test_pods_wait_for_a_full_pool_in_one_sandbox_each_and_start_in_order(node: Node,
                                                                          pods: Pods) -> None:
    full = 'pool "scarce" is exhausted: 1 needed, 0 of 1 free'
    holder = pods.create("ml/holder", "scarce")
    node.service.wait_workload(holder.title, "ready", PATIENCE_SEC)
    older = pods.create("ml/older-waiter", "scarce")
    older.wait_refused(full)
    newer = pods.create("ml/newer-waiter", "scarce")
    newer.wait_refused(full)
    sandboxes = [pod.sandboxes() for pod in (holder, older, newer)]
    assert [len(each) for each in sandboxes] == [1, 1, 1]

    node.restart_containerd()
    assert holder.phase() == "Running"

    holder.delete()
    assert list(older.wait_report().interfaces) == ["net1"]
    node.assert_leased_to(older)
    assert newer.output() == ""
    assert [pod.sandboxes() for pod in (older, newer)] == sandboxes[1:]


def test_failed_attach_keeps_the_container_from_starting_and_says_why(pods: Pods) -> None:
    pod = pods.create("ml/impossible", "impossible")
    warning = pod.wait_warning("maxTxRate")
    assert "from pool rails as net1" in warning and "igb" in warning
    assert pod.output() == ""
