# SPDX-License-Identifier: Apache-2.0
"""The soak's rounds with containerd and the API server, and the leaks that it must catch there."""
from functools import partial

import pytest

from harness.api_node import STATUS
from harness.apiserver import LEASES, ApiServer
from harness.daemon import BUILD
from soak import Finding
from soak.benches import VethBench
from soak.cluster import PODS, cluster_with
from soak.mix import Mix, Round
from soak.pods import ClusterPod
from soak.scene import scene


def relabel(mix: Mix, pod: ClusterPod, *policies: str) -> Round:
    mix.checker.pods.remove(pod)
    pod.set_live(set(policies))
    return Round(relabels=[pod], editions={0})


def assert_plants_are_caught(mix: Mix, pod: ClusterPod) -> None:
    """The daemon is frozen, or it would mend some."""
    daemon, cluster, pods = mix.daemon, mix.cluster, mix.checker.pods
    api = cluster.api
    file = daemon.runtime_dir / f"pods/{pod.cookie}/network-status.json"
    file.write_text("[]")
    with pytest.raises(Finding, match="wrong status: .* its file says"):
        cluster.check_statuses(pods)
    api.patch(f"{PODS}/{pod.name}", {"metadata": {"annotations": {STATUS: None}}})
    with pytest.raises(Finding, match="wrong status: .* its annotation says"):
        cluster.check_statuses(pods)

    with pytest.raises(Finding, match="leaked block: claimed {IPv4"):
        cluster.check_no_blocks()
    api.delete(LEASES)
    with pytest.raises(Finding, match="leaked block: claimed {}"):
        cluster.check_no_blocks()
    with pytest.raises(Finding, match="unclaimed address"):
        cluster.check_blocks(pods)
    with pytest.raises(Finding, match="leaked sandbox"):
        cluster.check_no_sandboxes()


def test_nothing_leaks_in_a_cluster_and_what_is_planted_is_caught(api: ApiServer) -> None:
    with scene(BUILD, lambda home: VethBench(home, 5), seed=1,
               make_cluster=partial(cluster_with, api)) as mix:
        mix.daemon.reclaim_seconds = 2
        mix.start()
        pod, chained = (ClusterPod(number, 1, mix.cluster) for number in (1001, 1002))
        pod.set_live({"pair"})
        pod.has_container = chained.chained = True
        mix.play(Round([pod, chained], editions={0}), "create")
        mix.kill_during(relabel(mix, pod, "tap"))
        mix.cut_off()
        mix.drain()

        pod = ClusterPod(1003, 0, mix.cluster)
        pod.set_live({"tap", "pair"})
        mix.play(Round([pod], editions={0}), "create")
        mix.runtime_restarted()
        with mix.daemon.frozen():
            assert_plants_are_caught(mix, pod)
        mix.daemon.inject("skip release/routes")
        with pytest.raises(Finding, match="leaked rule"):
            mix.play(relabel(mix, pod, "tap"), "relabel")
