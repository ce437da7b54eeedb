# SPDX-License-Identifier: Apache-2.0
"""What a reload would change, who stays on an older policy, and files that are not loaded."""
import json
import os
import re
from contextlib import closing

import pytest

from harness.bench import ipam
from harness.control import refusal
from harness.daemon import BUILD, sample
from harness.net import links
from harness.nri_node import Node
from harness.shell import run, wait_for
from harness.veth import POOL, config, policy

CHANGED = "vfplug_config_files_changed"
OUTDATED = "vfplug_workload_policy_outdated"
SERIES = re.compile(OUTDATED + r'{namespace="(.*)",pod="(.*)",policy="(.*)",reason="(.*)"} 1')
REQUEST = {"annotation": "x/net", "allow": ["mac", "addresses"], "maxCount": 2}


def rows(result):
    return sorted((row["workload"], row["policy"], row["reason"])
                  for row in result.get("outdated", []))


def outdated(daemon):
    """By the status, with which the series must agree."""
    found = rows(daemon.status())
    assert found == sorted((f"{namespace}/{pod}", name, reason)
                           for namespace, pod, name, reason in SERIES.findall(daemon.metrics()))
    return found


def preview(daemon):
    return json.loads(daemon.ctl("reload", "--dry-run", "--json").stdout)


def restart(daemon):
    daemon.stop()
    daemon.start()


def findings(daemon):
    result = daemon.ctl("doctor", "--json", "--config", daemon.config_file, check=False)
    return [finding["severity"] for finding in json.loads(result.stdout)["findings"]
            if "on disk" in finding["message"]]


def flagged(daemon):
    flag = daemon.status()["config"].get("files_changed", False)
    assert sample(daemon.metrics(), CHANGED) == flag
    assert ("on disk is not the loaded one" in daemon.ctl("status").stdout) == flag
    return flag


def attach_asking(daemon, netns, request):
    daemon.ctl("attach", "--netns", f"/run/netns/{netns}", "--name", netns, "--label=net=fast",
               f"--annotation=x/net={json.dumps(request)}")


def test_a_dry_run_says_what_would_change_and_changes_nothing(daemon, wire, namespaces):
    for name in ("dev0", "extra0", "old0"):
        wire.plug(name)
    old = {**POOL, "name": "old", "selectors": {"ifNames": ["old*"]}}
    daemon.start(config(policy(mtu=1400), policy("slow"), pools=[POOL, old]))
    daemon.attach(namespaces.add("a"), "net=fast")
    assert preview(daemon) == {"warnings": [], "changes": [], "devices": []}
    before, log = daemon.status(), daemon.log()
    daemon.configure(config(policy("slow"), policy(mtu=1300), policy("new"),
                            pools=[{**POOL, "selectors": {"ifNames": ["extra*"]}}],
                            sources={"nri": False, "namedNetns": {"names": ["a"]}}))

    result = preview(daemon)

    assert result["changes"] == [
        {"path": "sources.namedNetns", "to": {"names": ["a"]}},
        {"path": "pools[fast].selectors.ifNames[0]", "from": "dev*", "to": "extra*"},
        {"path": "pools[old]", "from": old},
        {"path": "policies[fast].interfaces[0].mtu", "from": 1400, "to": 1300},
        {"path": "policies[new]", "to": policy("new")},
        {"path": "policies", "from": ["fast", "slow"], "to": ["slow", "fast", "new"]}]
    assert result["devices"] == [{"device": "dev0", "from": "fast", "workload": "_local/a"},
                                 {"device": "extra0", "to": "fast"},
                                 {"device": "old0", "from": "old"}]
    assert rows(result) == [("_local/a", "fast", "changed")]
    text = daemon.ctl("reload", "--dry-run").stdout
    assert "mtu: 1400 -> 1300\n" in text and re.search(r"_local/a +fast +changed", text)
    assert daemon.status() == {**before, "config": {"ok": True, "files_changed": True}}
    assert [line for line in daemon.log()[len(log):].splitlines() if "scanned" not in line] == []


def test_a_dry_run_sees_links_that_no_pool_selects_come_and_go(daemon, wire):
    daemon.start(config())
    daemon.configure(config(pools=[{**POOL, "selectors": {"ifNames": ["extra*"]}}]))
    for name in ("extra0", "extra1", "extra2"):
        wire.plug(name)
        assert preview(daemon)["devices"] == [{"device": name, "to": "fast"}]
        run("ip", "link", "delete", name)
        assert preview(daemon)["devices"] == []


def test_a_dry_run_of_a_bad_file_is_no_failed_reload(daemon):
    daemon.start(config())
    daemon.configure(config(policy(mtu=5)))
    assert "mtu" in refusal(daemon, "reload", "--dry-run")
    assert daemon.status()["config"] == {"ok": True, "files_changed": True}


def test_an_older_daemon_is_said_to_be_too_old(daemon, release):
    daemon.start_release(release, config())
    daemon.build = BUILD
    assert "too old" in refusal(daemon, "status", "absent")
    assert "too old" in refusal(daemon, "log-level", "debug")
    assert daemon.status()["pools"]


def test_an_older_daemon_does_not_take_a_dry_run_for_a_reload(daemon, release):
    daemon.start_release(release, config())
    daemon.build = BUILD
    daemon.configure({})
    assert "too old" in refusal(daemon, "reload", "--dry-run")
    assert [pool["name"] for pool in daemon.status()["pools"]] == ["fast"]


def test_each_reason_is_named_over_a_restart_until_the_workload_is_new(daemon, wire, namespaces):
    names = ["changed", "kept", "removed", "unmatched"]
    wire.plug_many(len(names))
    daemon.start(config(*map(policy, names)))
    for name in names:
        daemon.attach(namespaces.add(name), f"net={name}", f"own={name}")
    assert outdated(daemon) == []
    daemon.configure(config(
        policy("changed", mtu=1300),
        {**policy("kept"), "match": {"namespaces": "_local", "matchLabels": {"own": "kept"}}},
        {**policy("unmatched"), "match": policy("other")["match"]},
        {**policy("more"), "match": policy("kept")["match"]}))
    expected = [("_local/changed", "changed", "changed"), ("_local/kept", "more", "newly_matched"),
                ("_local/removed", "removed", "removed"),
                ("_local/unmatched", "unmatched", "unmatched")]

    assert rows(preview(daemon)) == expected and outdated(daemon) == []
    assert rows(json.loads(daemon.ctl("reload", "--json").stdout)) == outdated(daemon) == expected
    restart(daemon)
    assert outdated(daemon) == expected
    assert re.search(r"_local/kept +more +newly_matched", daemon.ctl("status").stdout)
    assert {workload["state"] for workload in daemon.workloads().values()} == {"ready"}

    daemon.ctl("detach", "changed")
    daemon.attach("changed", "net=changed")
    assert links("changed")["net1"]["mtu"] == 1300 and outdated(daemon) == expected[1:]


def test_a_pod_without_devices_is_named_once_a_policy_matches_it(daemon, wire, namespaces):
    with closing(Node(daemon, wire, namespaces)) as node:
        node.start()
        pod = node.pod("a", {"net": "slow"})
        node.runtime.run_pod(pod)
        node.ready_pod("b")
        daemon.configure(node.config("slow"))
        daemon.ctl("reload")
        assert outdated(daemon) == [("ml/a", "slow", "newly_matched"), ("ml/b", "fast", "removed")]


def test_a_policy_that_was_asked_for_nothing_is_not_new(daemon, wire, namespaces):
    wire.plug()
    optional = {**policy("optional", podRequest=REQUEST), "match": policy()["match"]}
    daemon.start(config(policy(), optional))
    attach_asking(daemon, namespaces.add("a"), [])
    restart(daemon)
    assert list(links("a")) == ["net1"] and outdated(daemon) == []


def test_another_way_to_write_it_is_no_change(daemon, wire, namespaces):
    wire.plug()
    store = daemon.home / "ipam"
    daemon.start(config(policy(mtu=1400, sourceRouting=True, ipam={
        "type": "host-local", "dataDir": str(store), "ranges": [[{"subnet": "192.0.2.0/24"}]]})))
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.config_file.write_text("sources: {nri: off}  # a comment\nmetrics: {listen: []}\n")
    (daemon.home / "conf.d").mkdir()
    (daemon.home / "conf.d/a.yaml").write_text(f"""
policies:
  - interfaces:
      ipam: {{ranges: [[{{subnet: 192.0.2.0/24}}]], dataDir: {store}, type: host-local}}
      source_routing: yes
      MTU: "1400"
      pool: &name fast
    match: {{matchLabels: {{net: *name}}, namespaces: "*"}}
    name: *name
pools: {{selectors: {{ifNames: dev*}}, mode: hostDevice, name: fast}}
""")
    assert not flagged(daemon) and preview(daemon)["changes"] == []
    daemon.ctl("reload")
    assert outdated(daemon) == []


def test_a_lease_of_a_release_is_judged_by_its_settings(daemon, wire, namespaces, release):
    wire.plug_many(2)
    settings = {"mtu": 1400, "ipam": ipam(daemon.home / "ipam"),
                "routes": [{"to": "198.51.100.0/24", "via": "192.0.2.254"}]}
    asking = {**policy("asking", podRequest=REQUEST, **settings), "match": policy()["match"]}
    daemon.start_release(release, config(policy(**settings), asking))
    daemon.build = BUILD
    attach_asking(daemon, namespaces.add("a"),
                  [{"mac": "02:00:00:00:00:07", "addresses": ["192.0.2.200/24"]}])
    restart(daemon)
    assert outdated(daemon) == []
    settings["ipam"] = dict(reversed(settings["ipam"].items()))
    daemon.configure(config(policy(**settings), asking))
    assert rows(preview(daemon)) == []

    for change in ({"mtu": 1300}, {"count": 2}, {"ipam": {"type": "static"}}):
        daemon.configure(config(policy(**{**settings, **change}), asking))
        restart(daemon)
        assert outdated(daemon) == [("_local/a", "fast", "changed")], change


@pytest.mark.parametrize("release", ["6adf39c0fa219fa633f38ecf92d6931bf285ce29"], indirect=True)
def test_rails_that_a_release_crossed_are_named(daemon, wire, namespaces, release):
    """It takes the devices by their names, whatever the order of the list."""
    rails = wire.plug_many(2)[::-1]
    daemon.start_release(release, config(policy(count=2, placement="onePerPf"),
                                         pools=[{**POOL, "selectors": {"ifNames": rails}}]))
    daemon.build = BUILD
    daemon.attach(namespaces.add("a"), "net=fast")
    restart(daemon)
    assert outdated(daemon) == [("_local/a", "fast", "off_rail")]


def test_files_that_are_not_loaded_are_flagged(daemon, wire):
    wire.plug()
    drop_in = daemon.home / "conf.d/a.yaml"
    drop_in.parent.mkdir()
    daemon.start({})
    assert not flagged(daemon) and findings(daemon) == []
    daemon.configure(config())
    assert flagged(daemon) and findings(daemon) == ["error"]
    daemon.ctl("reload")
    assert not flagged(daemon)

    drop_in.write_text("attachTimeout: 5s")
    assert flagged(daemon) and findings(daemon) == ["warning"]
    drop_in.write_text("nodes: no-such-node\nattachTimeout: 5s")
    assert not flagged(daemon)
    drop_in.write_text("[")
    assert flagged(daemon)
    drop_in.unlink()
    assert not flagged(daemon)
    daemon.config_file.unlink()
    os.mkfifo(daemon.config_file)
    assert flagged(daemon)


def test_a_changed_file_is_read_once(daemon):
    def bytes_read():
        return int(run("grep", "^rchar", f"/proc/{daemon.process.pid}/io").stdout.split()[1])
    size = 3 * 1024 * 1024
    daemon.start(config())
    before = bytes_read()
    daemon.config_file.write_text("#" * size + "\npools: []\n")
    wait_for(lambda: sample(daemon.metrics(), CHANGED), "a scrape to show the change")
    assert [sample(daemon.metrics(), CHANGED) for _ in range(5)] == [1] * 5
    assert size < bytes_read() - before < 2 * size
