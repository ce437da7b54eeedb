# SPDX-License-Identifier: Apache-2.0
"""The device plugin and the slots, against a played kubelet and a played runtime."""
import socket
from contextlib import ExitStack, closing

import pytest

from harness import veth
from harness.daemon import sample
from harness.kubelet import Kubelet
from harness.net import ip, links
from harness.nri import Pod
from harness.nri_node import Node
from harness.nri_wire import Refused, field
from harness.shell import wait_for

FAST = "vfplug.io/fast"


class Scene(Node):
    def __init__(self, daemon, wire, namespaces):
        super().__init__(daemon, wire, namespaces)
        self.kubelet = Kubelet(daemon.home / "kubelet")

    def config(self, policy="fast", pool=None, **settings):
        return {"pools": [{**veth.POOL, **(pool or {})}],
                "policies": [veth.policy(mtu=1400), veth.policy("two", count=2),
                             veth.policy("near", numa="require")],
                "sources": {"nri": {"socket": str(self.runtime.path)},
                            "kubelet": {"dir": str(self.kubelet.directory)}}, **settings}

    def begin(self, devices, **settings):
        self.kubelet.start()
        self.start(devices, **settings)
        self.kubelet.wait_allocatable(FAST, devices)

    def reload(self, config):
        self.daemon.configure(config)
        self.daemon.ctl("reload")

    def wait_connected(self, value):
        wait_for(lambda: sample(self.daemon.metrics(), "vfplug_source_connected",
                                source="kubelet") == value, f"the source to show {value}")

    def sandbox(self, name, slots=0, net="fast"):
        pod = self.pod(name, {"net": net})
        if pod.title not in self.kubelet.pods:
            self.kubelet.admit(pod.title, FAST, slots)
        self.runtime.run_pod(pod)
        return pod

    def running(self, name, slots=0, net="fast"):
        pod = self.sandbox(name, slots, net)
        self.daemon.wait_workload(pod.title, "ready")
        return pod

    def refusal(self, pod):
        """What CreateContainer tells the kubelet."""
        self.daemon.wait_workload(pod.title, "failed")
        with pytest.raises(Refused) as refused:
            self.runtime.create_container(pod)
        return str(refused.value)

    def delete(self, pod):
        del self.kubelet.pods[pod.title]
        self.runtime.stop_pod(pod)

    def catch_up(self):
        """Returns when the daemon has read the kubelet's pods, and offered what follows."""
        name = f"probe{len(self.kubelet.pods)}"
        self.kubelet.pods[f"ml/{name}"] = {}
        pod = self.sandbox(name, net="near")
        self.daemon.wait_workload(pod.title, "failed")
        self.runtime.stop_pod(pod)
        wait_for(lambda: pod.title not in self.daemon.workloads(), "the probe to go")

    def close(self):
        super().close()
        self.kubelet.stop()


@pytest.fixture
def scene(daemon, wire, namespaces):
    with closing(Scene(daemon, wire, namespaces)) as own:
        yield own


def test_it_registers_whenever_the_kubelet_is_there_and_willing(scene):
    kubelet = scene.kubelet
    scene.start(2)
    scene.wait_connected(0)
    scene.daemon.attach(scene.namespaces.add("early"), "net=fast")

    kubelet.refusal = "not today"
    kubelet.start()
    wait_for(lambda: f"Cannot offer {FAST} to the kubelet: not today" in scene.daemon.log(),
             "the refusal to be logged")
    kubelet.refusal = ""
    kubelet.start()
    kubelet.wait_allocatable(FAST, 1)
    assert kubelet.plugins[FAST].lists[0] == {"any-0": True, "any-1": False}
    scene.wait_connected(1)

    kubelet.plugins.pop(FAST).close()
    kubelet.wait_allocatable(FAST, 1)
    kubelet.stop()
    scene.wait_connected(0)


def test_a_node_without_pools_is_connected_too(scene):
    scene.kubelet.start()
    scene.daemon.start({**scene.config(), "pools": [], "policies": []})
    scene.wait_connected(1)


def test_a_reload_changes_the_resources_and_can_turn_the_source_off(scene):
    kubelet = scene.kubelet
    scene.begin(3)
    fast = kubelet.plugins[FAST]
    config = scene.config()
    config["pools"].insert(0, {"name": "own", "mode": "hostDevice", "resourcePrefix": "example.org",
                               "selectors": {"ifNames": ["dev0"]}})
    scene.reload(config)
    kubelet.wait_allocatable("example.org/own", 1)
    kubelet.wait_allocatable(FAST, 2)

    scene.reload(scene.config())
    kubelet.wait_allocatable(FAST, 3)
    wait_for(lambda: not kubelet.plugins["example.org/own"].path.exists(), "its socket to go")
    assert kubelet.plugins[FAST] is fast

    config["sources"]["kubelet"]["dir"] = "/" + "long" * 20
    scene.daemon.configure(config)
    assert "too long" in scene.daemon.ctl("reload", check=False).stderr
    kubelet.admit("ml/kept", FAST, 1)

    del config["sources"]["kubelet"]
    scene.reload(config)
    assert [path.name for path in fast.path.parent.iterdir()] == ["kubelet.sock"]
    scene.ready_pod("unlisted")


def test_restarts_keep_the_ids_and_the_health_of_held_slots(scene):
    kubelet = scene.kubelet
    scene.begin(4)
    pod = scene.running("holder", 1)
    scene.runtime.create_container(pod)
    waiting = kubelet.admit("ml/waiting", FAST, 1)
    scene.daemon.attach(scene.namespaces.add("outside"), "net=fast")
    expected = {"any-0": True, "any-1": False, "any-2": True, "any-3": True}
    kubelet.wait_allocatable(FAST, 3)
    assert kubelet.plugins[FAST].lists[-1] == expected and waiting == ["any-2"]

    old = kubelet.plugins[FAST]
    scene.daemon.kill()
    scene.daemon.start()
    scene.runtime.start([pod])
    wait_for(lambda: kubelet.plugins[FAST] is not old and kubelet.healthy(FAST), "a new plugin")
    assert kubelet.plugins[FAST].lists == [expected]

    # A kubelet that has just started knows of no pods.
    pods, kubelet.pods = kubelet.pods, {}
    kubelet.start()
    scene.catch_up()
    kubelet.wait_allocatable(FAST, 3)
    assert all(each == expected for each in kubelet.plugins[FAST].lists)
    scene.daemon.ctl("cordon", "dev3")
    assert "kept for ml/waiting" in scene.daemon.attach(scene.namespaces.add("grabber"), "net=fast",
                                                        check=False).stderr
    kubelet.pods.update(pods)
    assert scene.daemon.workloads()[pod.title]["state"] == "ready"
    scene.running("waiting")


def test_cordons_dead_ports_and_quarantine_take_free_slots_first(scene):
    kubelet = scene.kubelet
    scene.begin(4)
    holder = scene.running("holder", 1)
    held = kubelet.pods[holder.title][FAST]
    assert scene.daemon.devices()["dev0"]["workload"] == holder.title

    scene.daemon.ctl("cordon", "dev3")
    kubelet.wait_allocatable(FAST, 3)
    ip("link set port2 down", scene.wire.NETNS)
    ip("link set dev2 up")
    kubelet.wait_allocatable(FAST, 2)
    scene.daemon.attach(scene.namespaces.add("outside"), "net=fast")
    assert kubelet.wait_allocatable(FAST, 1) == held
    scene.daemon.set_faults("skip release/attributes")
    scene.daemon.ctl("detach", "outside", check=False)
    scene.daemon.wait_device("dev1", "quarantined")
    scene.catch_up()
    assert kubelet.healthy(FAST) == held
    assert all(len(each) == 4 and each[held[0]] for each in kubelet.plugins[FAST].lists)

    with pytest.raises(Refused, match=f"8: vfplug: this node no longer has 1 of {FAST}"):
        kubelet.plugins[FAST].allocate(["any-0"])
    scene.daemon.ctl("cordon", "dev0")
    kubelet.wait_allocatable(FAST, 0)
    scene.daemon.ctl("uncordon", "dev3")
    assert kubelet.wait_allocatable(FAST, 1) == held


def test_a_slot_keeps_a_device_from_the_moment_it_is_allocated(scene):
    kubelet = scene.kubelet
    scene.begin(1)
    # The list does not show an allocation until the kubelet has had the answer.
    kubelet.plugins[FAST].allocate(["any-0"])
    outside = scene.namespaces.add("outside")
    assert "kept for a new pod" in scene.daemon.attach(outside, "net=fast", check=False).stderr

    kubelet.pods["ml/holder"] = {FAST: ["any-0"]}
    message = scene.refusal(poor := scene.sandbox("poor"))
    assert "kept for ml/holder, which holds a slot" in message
    assert f'the pod holds 0, and needs "{FAST}: 1"' in message
    assert "kept for ml/holder" in scene.daemon.ctl("explain", "--label=net=fast",
                                                    check=False).stdout
    holder = scene.running("holder")

    # Nor is the device up for grabs between two sandboxes of the pod.
    scene.runtime.stop_pod(holder)
    scene.daemon.wait_device("dev0", "free")
    assert "kept for ml/holder" in scene.refusal(poor)
    assert kubelet.plugins[FAST].lists == [{"any-0": True}]

    del kubelet.pods["ml/holder"]
    scene.catch_up()
    scene.daemon.wait_workload(poor.title, "ready")
    kubelet.wait_allocatable(FAST, 0)


def test_a_pod_with_too_few_slots_gets_the_rest_only_from_what_is_spare(scene):
    kubelet = scene.kubelet
    scene.begin(4)
    first = scene.running("first", 1, net="two")
    assert set(links(first.netns)) == {"net1", "net2"}
    kubelet.wait_allocatable(FAST, 3)

    kubelet.admit("ml/patient", FAST, 1)
    assert f'holds 1, and needs "{FAST}: 2"' in scene.refusal(scene.sandbox("second", 1, "two"))
    scene.running("patient")
    assert len(kubelet.healthy(FAST)) == 3


def test_the_slot_of_a_deleted_pod_stays_healthy_until_its_device_is_back(scene):
    kubelet = scene.kubelet
    scene.begin(2)
    old = [scene.running(name, 1) for name in ("a", "b")]
    # As with a grace period of 0: the kubelet drops them before their sandboxes stop.
    kubelet.pods.clear()
    scene.catch_up()
    heir = scene.sandbox("heir", 1)
    assert "held by ml/a, ml/b" in scene.refusal(heir)
    kubelet.admit("ml/b", FAST, 1)
    namesake = Pod("b", f"/run/netns/{scene.namespaces.add('b2')}", {"net": "fast"})
    scene.runtime.run_pod(namesake)

    for pod in old:
        scene.runtime.stop_pod(pod)
    wait_for(lambda: "net1" in links(heir.netns) and "net1" in links(namesake.netns),
             "the new pods to get the devices")
    assert kubelet.plugins[FAST].lists == [{"any-0": True, "any-1": True}]


def test_require_request_refuses_pods_without_slots_and_no_other_workload(scene):
    scene.begin(4, pool={"requireRequest": True})
    assert scene.refusal(scene.sandbox("none")) == (
        f'vfplug: pool fast has requireRequest: the pod holds 0, and needs "{FAST}: 1" '
        "in a container's resources.limits")
    assert f'holds 1, and needs "{FAST}: 2"' in scene.refusal(scene.sandbox("few", 1, "two"))
    scene.running("proper", 1)
    scene.daemon.attach(scene.namespaces.add("outside"), "net=fast")
    assert scene.runtime.create_container(scene.sandbox("bare", net="other")).is_empty()


def test_slots_without_a_device_are_shown_with_their_pods(scene):
    def shown():
        scene.catch_up()
        status, text = scene.daemon.status(), scene.daemon.metrics()
        pool, = status["pools"]
        assert sample(text, "vfplug_pool_unused_slots", pool="fast") == pool["unused_slots"]
        pods = {row["pod"]: row["slots"] for row in status["unused_slots"]}
        assert text.count("\nvfplug_pod_unused_slots{") == len(pods)
        for title, slots in pods.items():
            namespace, name = title.split("/")
            assert sample(text, "vfplug_pod_unused_slots", namespace=namespace, pod=name,
                          pool="fast") == slots
        return pool["free"], pool["unused_slots"], pods

    scene.begin(5)
    scene.running("exact", 1)
    assert shown() == (4, 0, {})
    greedy = scene.running("greedy", 2)
    scene.kubelet.admit("stranger/idle", FAST, 2)
    assert shown() == (3, 3, {"ml/greedy": 1, "stranger/idle": 2})
    assert ["stranger/idle", "fast", "2"] in \
        [line.split() for line in scene.daemon.ctl("status").stdout.splitlines()]

    scene.delete(greedy)
    del scene.kubelet.pods["stranger/idle"]
    scene.kubelet.pods.update({"ml/other0": {}, "ml/other1": {}})
    wait_for(lambda: scene.daemon.status()["pools"][0]["free"] == 4, "the release")
    assert shown() == (4, 0, {})


def test_numa_require_needs_something_of_the_pod_to_be_on_a_node(scene):
    scene.begin(2)
    assert "no dedicated CPUs" in scene.refusal(scene.sandbox("floating", 1, "near"))
    with_cpu = field(1, field(1, "pinned") + field(2, "ml") + field(3, field(3, 0) + field(
        2, field(1, "example.org/gpu") + field(2, "GPU-0", "0000:ff:1f.7"))))
    scene.kubelet.listing = lambda: with_cpu
    scene.running("pinned", net="near")


def test_interrupts_follow_only_the_cpus_that_the_kubelet_has_dedicated(scene):
    """A veth has no interrupts, so the pinned pod gets as far as the step that moves them."""
    scene.begin(1, policies=[veth.policy(irqAffinity="workload")])
    assert "no dedicated CPUs" in scene.refusal(scene.sandbox("floating"))
    scene.kubelet.listing = lambda: field(
        1, field(1, "pinned") + field(2, "ml") + field(3, field(3, 0)))
    assert "irqAffinity needs a PCI device" in scene.refusal(scene.sandbox("pinned"))


def test_the_runtime_never_waits_for_a_kubelet_that_is_slow(scene):
    scene.begin(1)
    scene.kubelet.answering.clear()
    pod = scene.sandbox("early", 1)
    with pytest.raises(Refused, match="waiting for the kubelet's pod-resources API"):
        scene.runtime.create_container(pod)
    assert scene.runtime.create_container(scene.sandbox("bare", net="other")).is_empty()
    assert links(pod.netns) == {}

    def created():
        try:
            return scene.runtime.create_container(pod)
        except Refused as refusal:
            assert "waiting for the kubelet" in str(refusal)
    scene.kubelet.answering.set()
    assert [each["interface"] for each in wait_for(created, "a container").network_status()] \
        == ["net1"]


def refuse():
    raise Refused("rate limit")


def test_without_a_usable_list_pods_go_by_the_last_one_or_are_told_why(scene):
    kubelet = scene.kubelet
    scene.begin(2, pool={"requireRequest": True})
    kubelet.admit("ml/known", FAST, 1)
    scene.catch_up()
    scene.reload(scene.config(pool={"requireRequest": True}, attachTimeout="1s"))

    pod = scene.pod("unlisted")
    scene.runtime.run_pod(pod)
    wait_for(lambda: "does not list the pod" in scene.refusal(pod), "the pod to be missed")
    for listing, cause in ((refuse, "does not answer: rate limit (gRPC status 2)"),
                           (lambda: b"\xff", "the answer is not a list of pods"),
                           (kubelet.encode_pods, "did not answer in time")):
        kubelet.listing = listing
        if "in time" in cause:
            kubelet.answering.clear()
        scene.runtime.stop_pod(pod)
        pod = scene.sandbox(f"lost{len(kubelet.pods)}")
        wait_for(lambda: cause in scene.refusal(pod), cause)
    scene.wait_connected(0)
    scene.running("known")
    assert "going by what it said last" in scene.daemon.log()


def test_bad_requests_and_idle_connections_leave_the_kubelet_served(scene):
    scene.begin(1)
    plugin = scene.kubelet.plugins[FAST]
    for method, request, answer in (
            ("PreStartContainer", b"", "12: .*no such method"),
            ("Allocate", b"\xff", "3: .*no AllocateRequest"),
            ("Allocate", field(1, field(1, "any-00\n%é")), '3: .*no device "any-00\n%é"'),
            ("Allocate", field(9, bytes(1 << 20)), "3: .*size limit")):
        with pytest.raises(Refused, match=answer):
            plugin.call(method, request)
    with ExitStack() as stack:
        for _ in range(20):
            peer = stack.enter_context(socket.socket(socket.AF_UNIX))
            peer.connect(str(plugin.path))
        peer.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        scene.running("served", 1)
    assert scene.kubelet.plugins[FAST] is plugin and plugin.healthy() == ["any-0"]
