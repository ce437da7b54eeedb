# SPDX-License-Identifier: Apache-2.0
"""The steps of docs/migrating.md, from a running host-device pod to vfplug and back. The guest has
no Multus, so the test makes its calls to the plugins."""
import json
import shutil
from contextlib import ExitStack

from harness import lab
from harness.kubernetes import PATIENCE_SEC, Api, Pod, Pods
from harness.kubernetes_node import STORE, Node, config
from harness.migration import NETWORKS, Delegation, definition, imported, view
from harness.net import Json, ip
from harness.shell import run, wait_for

GATEWAY = "198.51.100.1"
# With one address, each side gets it only if the other has given it back.
IPAM: Json = {"type": "host-local", "subnet": "198.51.100.0/24", "gateway": GATEWAY,
              "rangeStart": "198.51.100.7", "rangeEnd": "198.51.100.7",
              "routes": [{"dst": "203.0.113.0/24"}]}
OLD = definition("storage", {"type": "host-device", "device": "ens2v3", "ipam": IPAM},
                 {"type": "tuning", "mtu": 1400})


def start_pod(pods: Pods) -> Pod:
    """The same pod each time."""
    pod = pods.create("ml/app", annotations={NETWORKS: "storage"})
    pod.wait_report()
    return pod


def working_view(pod: Pod) -> Json:
    wait_for(lambda: run("ip", "netns", "exec", pod.netns(), "ping", "-c1", "-W1", GATEWAY,
                         check=False).returncode == 0, "an answer over net1")
    return view(pod.netns())


def set_cordon(api: Api, cordoned: bool) -> None:
    api.request("PATCH", f"nodes/{api.access['node']}", {"spec": {"unschedulable": cordoned}},
                kind="merge-patch+json")


def drain(api: Api, pods: Pods) -> None:
    set_cordon(api, True)
    pods.close()


def test_a_host_device_pod_moves_to_vfplug_and_back(api: Api, node: Node, pods: Pods) -> None:
    service = node.service
    vf = lab.ENS2.vfs()[3]
    with ExitStack() as undo:
        undo.callback(node.wait_connected)
        undo.callback(service.restart)
        undo.callback(service.configure, config(node.plugins))
        undo.callback(set_cordon, api, False)
        # host-device leaves the link's name behind as its alias.
        undo.callback(run, "ip", "link", "set", vf.name, "alias", "")
        undo.callback(shutil.rmtree, STORE / "storage", ignore_errors=True)
        ip(f"address add {GATEWAY}/24 dev ens1")
        undo.callback(ip, f"address del {GATEWAY}/24 dev ens1")
        service.stop()

        pod = start_pod(pods)
        multus = Delegation(OLD, pod.netns())
        multus.add()
        before = working_view(pod)
        assert (before["mtu"], before["routes"]["203.0.113.0/24"]) == (1400, GATEWAY)

        new = imported(service.build / "vfplugctl", "--match", "annotation", objects=[OLD])
        service.configure(new)
        assert "0 warnings" in service.ctl("check").stdout
        multus.delete()
        drain(api, pods)
        service.start()
        node.wait_connected()
        service.wait_all_free(1, PATIENCE_SEC)
        assert list(service.devices()) == [vf.address]
        doctor = service.ctl("doctor", "--json", check=False)
        assert doctor.returncode == 0, json.loads(doctor.stdout)
        baseline = vf.fingerprint()
        set_cordon(api, False)

        pod = start_pod(pods)
        assert pod.wait_report().interfaces == {"net1": before["addresses"]}
        assert working_view(pod) == before

        drain(api, pods)
        service.stop()
        run("vfplugd", "--release-all")
        assert vf.fingerprint() == baseline
        set_cordon(api, False)

        pod = start_pod(pods)
        multus = Delegation(OLD, pod.netns())
        multus.add()
        assert working_view(pod) == before
        multus.delete()
        pods.close()
