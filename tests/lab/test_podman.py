# SPDX-License-Identifier: Apache-2.0
"""The main job: podman's containers get real VFs from the installed service."""
import json
import re
import socket
import subprocess
import threading
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

import pytest

from harness import lab
from harness.containers import SHOW_AND_STAY, Engine, local_policy
from harness.datagrams import NO_IPV6, Counts, Flow, counts, ip_in, wait_announced
from harness.net import Json, Namespaces
from harness.service import UNIT, Service
from harness.shell import run, wait_for

VFS_PER_PF = 2
NO_NETWORK = "--network=none"


class Tenant(NamedTuple):
    """A container, with a policy of the same name."""
    name: str
    pf: lab.Pf
    vlan: int
    mac: str
    ip: str


ANNA = Tenant("anna", lab.ENS1, 100, "02:00:00:00:00:01", "192.0.2.1")
BERT = Tenant("bert", lab.ENS2, 100, "02:00:00:00:00:02", "192.0.2.2")
CARL = Tenant("carl", lab.ENS2, 200, "02:00:00:00:00:03", "192.0.2.3")
DORA = Tenant("dora", lab.ENS1, 200, "02:00:00:00:00:04", "192.0.2.4")

CONFIG: Json = {
    "pools": [{"name": pf.name, "selectors": {"pfNames": [pf.name]}, "numVfs": VFS_PER_PF}
              for pf in lab.PFS],
    "policies": [
        *(local_policy(tenant.name, pool=tenant.pf.name, vlan=tenant.vlan, mac=tenant.mac,
                       addresses=[f"{tenant.ip}/24"], sysctls=NO_IPV6)
          for tenant in (ANNA, BERT, CARL, DORA)),
        local_policy("both", pool="ens1", count=VFS_PER_PF),
        local_policy("refused", pool="ens1", vlan=300, mac="02:00:00:00:00:05", trust=True,
                     maxTxRate="5G"),
    ],
}


class Node:
    """The running service, and the VFs as they were before any container."""

    def __init__(self, service: Service) -> None:
        self.service = service
        for pf in lab.PFS:
            pf.ensure_vfs(0)
        service.start(CONFIG)
        self.vfs_when_ready = [pf.num_vfs() for pf in lab.PFS]
        for pf in lab.PFS:
            pf.settle()
        service.wait_all_free(2 * VFS_PER_PF)
        self.baseline = lab.fingerprints()

    def assert_at_baseline(self) -> None:
        self.service.wait_all_free(2 * VFS_PER_PF)
        assert lab.fingerprints() == self.baseline
        assert self.service.leases() == []

    def lent(self) -> list[lab.Vf]:
        return [vf for vf in lab.all_vfs().values() if not vf.host_name()]

    def counts(self) -> tuple[Counts, Counts]:
        metrics = self.service.metrics()
        return counts(metrics, ANNA.name), counts(metrics, BERT.name)


@pytest.fixture(scope="module")
def node(installed: Service) -> Node:
    return Node(installed)


@pytest.fixture(scope="module")
def engine() -> Engine:
    return Engine("podman")


@pytest.fixture
def podman(node: Node, engine: Engine) -> Iterator[Engine]:
    yield engine
    engine.close()


def assert_shows(output: str, tenant: Tenant) -> None:
    assert re.search(rf"net1: <[^>]*\bUP\b.* link/ether {tenant.mac} ", output), output
    assert re.search(rf"net1 +inet {tenant.ip}/24 ", output), output


def link_names(output: str) -> list[str]:
    return sorted(re.findall(r"^\d+: (\w+)(?:@\w+)?: <", output, re.M))


def pings(netns: Path, target: Tenant, seconds: int = 20) -> bool:
    return run("nsenter", f"--net={netns}", "ping", "-c1", f"-w{seconds}", target.ip,
               check=False).returncode == 0


def test_podman_is_5_8_or_later(engine: Engine) -> None:
    assert engine.version() >= (5, 8)


def test_the_vfs_exist_when_the_service_is_ready(node: Node) -> None:
    assert node.vfs_when_ready == [VFS_PER_PF, VFS_PER_PF]
    assert set(node.service.devices()) == set(lab.all_vfs())


class Prometheus:
    """A server that scrapes the daemon's default TCP address."""

    def __init__(self, home: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        (home / "config.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "vfplug", "scrape_interval": "2s",
            "static_configs": [{"targets": ["127.0.0.1:9809"]}]}]}))
        self.process = subprocess.Popen(
            ["prometheus", f"--config.file={home}/config.yml", f"--storage.tsdb.path={home}/data",
             f"--web.listen-address={self.address}", "--log.level=warn"])

    def value(self, query: str) -> Optional[int]:
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        assert self.process.poll() is None
        try:
            with urllib.request.urlopen(url, timeout=30) as reply:
                result = json.load(reply)["data"]["result"]
        except OSError:
            return None
        return int(result[0]["value"][1]) if len(result) == 1 else None

    def counts(self, pod: str) -> list[Optional[int]]:
        return [self.value(f'vfplug_{field}_total{{namespace="_local",pod="{pod}"}}')
                for field in Counts._fields]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


class Pair:
    """Anna under crun and Bert under runc."""

    def __init__(self, podman: Engine) -> None:
        self.podman = podman
        for tenant, runtime in ((ANNA, "crun"), (BERT, "runc")):
            podman.make("create", tenant.name, f"--runtime={runtime}", NO_NETWORK,
                        "--cap-add=NET_RAW", f"--label=net={tenant.name}", command=SHOW_AND_STAY)
        # `init` runs the hooks, and leaves the first instruction for `start`.
        podman("init", ANNA.name, BERT.name)
        self.settings_before_start = [(vf.pf, vf.settings()) for vf in lab.all_vfs().values()
                                      if not vf.host_name()]
        podman("start", ANNA.name, BERT.name)
        self.netns = podman.netns(ANNA.name), podman.netns(BERT.name)


class TestTwoContainers:
    @pytest.fixture(scope="class")
    def pair(self, node: Node) -> Iterator[Pair]:
        podman = Engine("podman")
        try:
            yield Pair(podman)
        finally:
            podman.close()

    @pytest.fixture
    def flow(self, node: Node, pair: Pair) -> Iterator[Flow]:
        wait_announced(node.service)
        with Flow(*pair.netns) as own:
            yield own

    @pytest.fixture
    def prometheus(self, tmp_path: Path) -> Iterator[Prometheus]:
        own = Prometheus(tmp_path)
        yield own
        own.close()

    def test_they_have_vlan_mac_and_address_at_their_first_instruction(self, pair: Pair) -> None:
        assert [(pf, settings["vlan_list"][0]["vlan"], settings["address"])
                for pf, settings in pair.settings_before_start] == [
                    (tenant.pf, tenant.vlan, tenant.mac) for tenant in (ANNA, BERT)]
        for tenant in (ANNA, BERT):
            assert_shows(pair.podman.shown(tenant.name), tenant)

    def test_they_ping_each_other(self, pair: Pair) -> None:
        for source, target in ((ANNA, BERT), (BERT, ANNA)):
            pair.podman("exec", source.name, "ping", "-c1", "-w20", target.ip)

    def test_a_third_on_another_vlan_cannot_reach_them(
            self, node: Node, pair: Pair, namespaces: Namespaces, podman: Engine) -> None:
        podman.make("run", CARL.name, "--detach", NO_NETWORK, f"--label=net={CARL.name}",
                    command=SHOW_AND_STAY)
        carl = podman.netns(CARL.name)
        node.service.attach(namespaces.add(DORA.name), f"net={DORA.name}")
        assert pings(carl, DORA), "it does reach its own VLAN"

        for target in (ANNA, BERT):
            assert not pings(carl, target, seconds=2)
        # They would have learnt its address from an ARP request, even if their reply was lost.
        for netns in pair.netns:
            assert ip_in(netns, f"neighbour show {CARL.ip}") == []
        node.service.ctl("detach", DORA.name)

    def test_datagrams_are_counted_exactly_and_prometheus_scrapes_them(
            self, node: Node, prometheus: Prometheus, flow: Flow) -> None:
        anna, bert = node.counts()
        flow.send(137)
        anna, bert = anna.plus(sent=137), bert.plus(received=137)
        assert node.counts() == (anna, bert)

        wait_for(lambda: prometheus.counts(ANNA.name) == list(anna), "a scrape", timeout=90)
        assert prometheus.counts(BERT.name) == list(bert)
        assert prometheus.value('up{job="vfplug"}') == 1

    def test_promtool_finds_no_fault(self, node: Node, pair: Pair) -> None:
        metrics = node.service.metrics()
        assert f'pod="{ANNA.name}"' in metrics
        verdict = run("promtool", "check", "metrics", stdin=metrics)
        assert verdict.stdout + verdict.stderr == ""

    @pytest.mark.parametrize("how", ["restart", "crash"])
    def test_a_restart_under_traffic_loses_no_packet_lease_or_count(
            self, node: Node, flow: Flow, how: str) -> None:
        service = node.service
        wait_for(lambda: len(service.workloads()) == 2, "the other tests' workloads to go")
        anna, bert = node.counts()
        leases, workloads, pid = service.leases(), service.workloads(), service.show("MainPID")
        enough = threading.Event()

        def keep_sending() -> None:
            while not enough.wait(0.005):
                flow.send()

        with ThreadPoolExecutor(1) as thread:
            traffic = thread.submit(keep_sending)
            try:
                wait_for(lambda: flow.sent, "traffic")
                if how == "restart":
                    service.restart()
                else:
                    run("systemctl", "kill", "--signal=KILL", UNIT)
                wait_for(lambda: service.show("MainPID") not in (pid, "0")
                         and service.show("ActiveState") == "active", "a new daemon")
                so_far = flow.sent
                wait_for(lambda: flow.sent > so_far or traffic.done(), "more traffic")
            finally:
                enough.set()
            traffic.result()

        assert node.counts() == (anna.plus(sent=flow.sent), bert.plus(received=flow.sent))
        assert service.leases() == leases
        assert service.workloads() == workloads

    # The last, as it ends the pair.
    def test_every_vf_is_at_its_baseline_after_they_exit(self, node: Node, pair: Pair) -> None:
        assert lab.fingerprints() != node.baseline
        pair.podman("stop", ANNA.name, BERT.name)
        node.assert_at_baseline()


def test_an_unlabelled_container_gets_nothing(node: Node, podman: Engine) -> None:
    assert link_names(podman.make("run", "plain", NO_NETWORK).stdout) == ["lo"]
    node.assert_at_baseline()


def test_a_label_adds_a_vf_beside_the_default_network(node: Node, podman: Engine) -> None:
    output = podman.make("run", "labelled", "--rm", "--label", f"net={ANNA.name}").stdout
    assert link_names(output) == ["eth0", "lo", "net1"]
    assert_shows(output, ANNA)
    node.assert_at_baseline()


def test_an_annotation_counts_as_a_label_also_in_a_user_namespace(
        node: Node, podman: Engine) -> None:
    output = podman.make("run", "mapped", NO_NETWORK, "--uidmap=0:100000:65536",
                         f"--annotation=net={ANNA.name}").stdout
    assert_shows(output, ANNA)
    node.assert_at_baseline()


@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_a_setting_that_the_driver_refuses_stops_the_container(
        node: Node, podman: Engine, tmp_path: Path, runtime: str) -> None:
    hook_stderr = tmp_path / "stderr"
    node.service.mark_journal()
    result = podman.make("run", "refused", f"--runtime={runtime}", NO_NETWORK,
                         f"--annotation=run.oci.hooks.stderr={hook_stderr}",
                         "--label=net=refused", check=False)
    assert result.returncode != 0
    assert result.stdout == ""
    told = result.stderr if runtime == "runc" else hook_stderr.read_text()
    for text in (told, node.service.journal()):
        assert re.search(r"driver igb refused maxTxRate", text), text
    node.assert_at_baseline()


def test_an_exhausted_pool_says_which_and_who_holds_it(node: Node, podman: Engine) -> None:
    podman.make("run", "holder", "--detach", NO_NETWORK, "--label=net=both", command=SHOW_AND_STAY)
    result = podman.make("run", "late", "--runtime=runc", NO_NETWORK, f"--label=net={ANNA.name}",
                         check=False)
    assert result.returncode != 0
    assert result.stdout == ""
    assert re.search(r'pool \W*ens1\W* is exhausted.*_local/holder', result.stderr), result.stderr
    assert [vf.pf for vf in node.lent()] == [lab.ENS1] * VFS_PER_PF
    podman.close()
    node.assert_at_baseline()


def test_the_members_of_a_pod_share_one_vf_until_the_pod_ends(node: Node, podman: Engine) -> None:
    podman.add_pod("team", NO_NETWORK, f"--label=net={ANNA.name}")
    podman.make("run", "stays", "--pod=team", "--detach", command=SHOW_AND_STAY)
    passing = podman.make("run", "passes", "--pod=team").stdout
    for output in (podman.shown("stays"), passing):
        assert link_names(output) == ["lo", "net1"]
        assert_shows(output, ANNA)

    assert node.service.workloads()["_local/team"]["state"] == "ready"
    assert len(node.lent()) == 1
    assert ip_in(podman.netns("stays"), "link show dev net1")[0]["address"] == ANNA.mac
    podman("pod", "stop", "team")
    node.assert_at_baseline()


def test_while_the_daemon_is_down_only_an_unlabelled_container_starts(
        node: Node, podman: Engine) -> None:
    node.service.stop()
    try:
        labelled = podman.make("run", "labelled", "--runtime=runc", NO_NETWORK,
                               f"--label=net={ANNA.name}", check=False)
        plain = podman.make("run", "plain", NO_NETWORK, "--label=other=key")
        assert node.service.show("ActiveState") == "inactive"
    finally:
        node.service.start()
    assert labelled.returncode != 0
    assert labelled.stdout == ""
    assert "vfplugd" in labelled.stderr
    assert link_names(plain.stdout) == ["lo"]
    node.assert_at_baseline()
