# SPDX-License-Identifier: Apache-2.0
"""The built-in IPAM on a node by itself."""
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import series, veth
from harness.daemon import ROOT, sample
from harness.disk import full, small
from harness.net import addresses, ip, ip_json, links
from harness.shell import run, wait_for

V4, V6 = "192.0.2.0/24", "2001:db8::/64"
ONE = {"subnet": V4, "rangeStart": "192.0.2.9", "rangeEnd": "192.0.2.9"}
TWO = {**ONE, "rangeEnd": "192.0.2.10"}


def builtin(**ipam):
    return {"type": "vfplug", **ipam}


def config(*policies, **ipam):
    """No plugin is on its path."""
    return veth.config(*policies or [veth.policy(ipam=builtin(**ipam))], cniPath=["/nonexistent"])


def held(*pods):
    return sorted(address.split("/")[0] for pod in pods for link in links(pod).values()
                  for address in addresses(link))


def records(daemon):
    return list(daemon.state_dir.glob("addresses/*"))


@pytest.fixture
def pod(daemon, namespaces, wire):
    wire.plug_many(4)

    def attach(name, *options, net="fast", check=True):
        if name not in namespaces.names:
            namespaces.add(name)
        return daemon.ctl("attach", "--netns", f"/run/netns/{name}", "--name", name,
                          f"--label=net={net}", *options, check=check).stderr
    return attach


def test_it_gives_what_host_local_gives(daemon, pod):
    ipam = {"ranges": [[{"subnet": V4, "gateway": "192.0.2.254", "rangeStart": "192.0.2.20"}],
                       [{"subnet": V6}]],
            "routes": [{"dst": "198.51.100.0/24"}, {"dst": "2001:db8:1::/64"},
                       {"dst": "203.0.113.0/24", "gw": "192.0.2.9"}]}
    daemon.start(veth.config(
        veth.policy(ipam=builtin(**ipam), routes=["default"]),
        veth.policy("plugin", ipam={"type": "host-local", "dataDir": str(daemon.home / "ipam"),
                                    **ipam}, routes=["default"])))

    def seen(net):
        pod("a", net=net)
        found = addresses(links("a")["net1"]), sorted(
            (route["dst"], route.get("gateway", "")) for family in "46"
            for route in ip_json(f"-{family} route show table main proto static", "a")
            + ip_json(f"-{family} route show table main proto boot", "a"))
        run("ip", "netns", "exec", "a", "ping", "-c1", "-w10", "192.0.2.254")
        daemon.ctl("detach", "a")
        return found
    ours = seen("fast")
    assert ours == seen("plugin")
    assert ours[0] == ["192.0.2.20/24", "2001:db8::2/64"]
    assert {("198.51.100.0/24", "192.0.2.254"), ("2001:db8:1::/64", "2001:db8::1")} <= set(ours[1])


def test_a_range_fills_shows_its_use_and_gives_the_address_free_longest(daemon, pod, namespaces):
    daemon.start(config(subnet="192.0.2.0/29", exclude=["192.0.2.3-192.0.2.4"]))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(pod, [namespaces.add(name) for name in "abc"]))
    assert held(*"abc") == ["192.0.2.2", "192.0.2.5", "192.0.2.6"]
    assert "no address is free in 192.0.2.0/29: 3 of its 3 are in use" in pod("d", check=False)
    assert daemon.status()["address_ranges"] == [
        {"range": "192.0.2.0/29", "space": "default", "size": 3, "used": 3, "free": 0}]
    assert "192.0.2.0/29" in daemon.ctl("status").stdout
    text = daemon.metrics()
    assert [sample(text, f"vfplug_ipam_{name}_addresses", range="192.0.2.0/29", space="default")
            for name in ("range", "used", "free", "spare")] == [3, 3, 0, None]
    assert series.served(text) <= series.documented(False) | series.documented(True)
    assert sample(text, "vfplug_attach_failures_total", reason="ipam") == 1
    assert "cniPath" not in daemon.ctl("doctor", "--config", daemon.config_file, check=False).stdout

    order = sorted("abc", key=held, reverse=True)
    freed = [held(name) for name in order]
    for name in order:
        daemon.ctl("detach", name)
    assert records(daemon) == []
    pod("d")
    assert held("d") == freed[0]


def test_rails_have_their_own_subnets_and_a_pod_may_ask_for_an_address(daemon, pod):
    rails = [{"ipam": builtin(subnet=subnet)} for subnet in (V4, "198.51.100.0/24")]
    asking = builtin(subnet=V4, routes=[{"dst": "203.0.113.0/24"}])
    daemon.start(config(veth.policy("rails", rails=rails),
                        veth.policy(ipam=asking, podRequest={"allow": "addresses"})))
    wish = '--annotation=vfplug.io/request=[{"addresses": "192.0.2.%d/24"}]'
    pod("a", net="rails")
    assert held("a") == ["192.0.2.2", "198.51.100.2"]
    assert "192.0.2.2 is held by _local/a" in pod("b", wish % 2, check=False)
    pod("b", wish % 3)
    assert ip_json("route show 203.0.113.0/24", "b")[0]["gateway"] == "192.0.2.1"
    pod("c")
    assert held("b", "c") == ["192.0.2.3", "192.0.2.4"]


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_another_network_range_or_plugin_passes_over_running_pods(daemon, pod, how):
    plugin = {"type": "host-local", "dataDir": str(daemon.home / "ipam"), "subnet": V4}
    daemon.start(veth.config(veth.policy(ipam=plugin)))
    pod("a")
    for name, settings in (("b", {"ipam": builtin(subnet=V4)}),
                           ("c", {"ipam": builtin(subnet="192.0.2.0/25"), "network": "new"}),
                           ("d", {"ipam": builtin(subnet=V4, space="apart")})):
        daemon.configure(veth.config(veth.policy(**settings)))
        if how == "reload":
            daemon.ctl("reload")
        else:
            daemon.kill()
            daemon.start()
        pod(name)
    assert held(*"abcd") == [f"192.0.2.{number}" for number in range(2, 6)]


def test_only_separate_spaces_share_an_address(daemon, pod):
    def on(number, **ipam):
        return veth.policy(f"p{number}", pool=f"p{number}", ipam=builtin(**ONE, **ipam))
    daemon.start({"pools": [{**veth.POOL, "name": f"p{number}",
                             "selectors": {"ifNames": [f"dev{number}"]}} for number in range(3)],
                  "policies": [on(0), on(1), on(2, space="lab")]})
    pod("a", net="p0")
    assert "no address is free" in pod("b", net="p1", check=False)
    pod("b", net="p2")
    assert held("a") == held("b")


@pytest.mark.parametrize("point", ["attach/ipam", "attach/addresses", "attach/commit",
                                   "release/addresses", "release/ipam", "release/move"])
def test_a_kill_neither_leaks_the_address_nor_frees_it_early(daemon, pod, point):
    daemon.start(config(**ONE))
    daemon.set_faults(f"kill {point}")
    pod("a", check=False)
    daemon.ctl("detach", "a", check=False)
    daemon.wait_exit()
    if held("a"):
        daemon.set_faults("pause release/addresses")
        daemon.start()
        assert daemon.status()["address_ranges"][0]["free"] == 0
        daemon.set_faults()
    else:
        daemon.set_faults()
        daemon.start()
    daemon.wait_all_free(4)
    assert records(daemon) == []
    pod("b")
    assert held("a", "b") == ["192.0.2.9"]


@pytest.mark.parametrize("kind", ["vfplug", "host-local"])
def test_an_address_that_is_stuck_on_a_link_is_given_to_nobody(daemon, pod, kind):
    folder = {"dataDir": str(daemon.home / "ipam")} if kind == "host-local" else {}
    daemon.start(veth.config(veth.policy(ipam={"type": kind, **ONE, **folder})))
    pod("a")
    daemon.set_faults("fail release/addresses", "fail release/move")
    assert "quarantined" in daemon.ctl("detach", "a", check=False).stderr
    pod("b", check=False)
    assert (held("a"), held("b")) == (["192.0.2.9"], [])

    # The move takes it off the link too.
    daemon.set_faults("fail release/addresses")
    daemon.wait_all_free(4)
    assert records(daemon) == []
    pod("b")
    assert held("a", "b") == ["192.0.2.9"]


@pytest.mark.parametrize("loss", ["lease", "runtime", "record"])
def test_an_address_stays_taken_when_a_file_is_lost(daemon, pod, namespaces, loss):
    daemon.start(config(**TWO))
    pod("a")
    daemon.kill()
    if loss == "runtime":
        shutil.rmtree(daemon.runtime_dir)
    else:
        (daemon.leases() if loss == "lease" else records(daemon))[0].write_text("{")
    daemon.start()
    pod("b")
    assert held("a", "b") == ["192.0.2.10", "192.0.2.9"]
    assert "no address is free" in pod("c", check=False)
    namespaces.delete("a")
    wait_for(lambda: daemon.status()["address_ranges"][0]["free"] == 1, "the address")
    assert len(records(daemon)) == 1


def test_the_files_of_an_earlier_boot_hold_blocks_and_no_address(daemon, pod):
    shutil.copytree(ROOT / "tests/formats/1/builtin-ipam", daemon.state_dir)
    stored = json.loads((daemon.state_dir / "blocks/default.json").read_text())
    daemon.arguments = [f"--node-name={stored['node']}"]
    daemon.start(config(subnet=V4, probe=False))
    assert records(daemon) == []
    pod("a")
    pod("b")
    assert held("a", "b") == ["192.0.2.8", "192.0.2.9"]
    assert "sources.api is off" in pod("c", check=False)


def test_a_full_state_disk_refuses_no_attach(daemon, pod):
    daemon.start(config(**ONE))
    folder = daemon.state_dir / "addresses"
    with small(folder), full(folder):
        pod("a")
        assert "only its lease has its addresses" in daemon.log()
    assert held("a") == ["192.0.2.9"]


@pytest.mark.parametrize("subnet, stem", [(V4, "192.0.2."), (V6, "2001:db8::")])
def test_the_probe_passes_over_addresses_that_answer(daemon, pod, subnet, stem):
    def squat(*numbers):
        for number in numbers:
            ip(f"address add {stem}{number}/{subnet[-2:]} dev br0" + " nodad" * (subnet == V6),
               veth.Wire.NETNS)
    squat(2, 4, 5, 6, 7)
    daemon.start(config(subnet=subnet, probe=True))
    pod("a")
    assert held("a") == [f"{stem}3"]
    mac = links(veth.Wire.NETNS)["br0"]["address"]
    assert f"the MAC {mac} answers for the address {stem}7" in pod("b", check=False)
    pod("b")
    assert held("b") == [f"{stem}8"]
    assert sample(daemon.metrics(), "vfplug_ipam_probe_answers_total") == 5


def test_check_points_at_what_is_wrong(daemon):
    daemon.config_file.write_text("""pools: [{name: fast, selectors: {pfNames: [ens1]}}]
policies:
  - name: fast
    match: {namespaces: [ml], matchLabels: {net: fast}}
    interfaces:
      - pool: fast
        ipam:
          type: vfplug
          ranges: [[{subnet: 192.0.2.0/24, rangeEnd: 192.0.3.9}]]
""")
    assert ':9:54: rangeEnd cannot be "192.0.3.9"; expected an address in 192.0.2.0/24' \
        in daemon.ctl("check", daemon.config_file, check=False).stderr
