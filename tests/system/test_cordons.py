# SPDX-License-Identifier: Apache-2.0
"""A cordon holds whatever the config does with its pool."""
import shutil
import subprocess

import pytest

from harness.control import refusal, refused_attach
from harness.daemon import ROOT, sample
from harness.net import ip, links
from harness.veth import POOL, config, policy


def pools(**patterns):
    """Pools by name, and a policy of the same name for each."""
    return config(*(policy(name, pool=name) for name in patterns),
                  pools=[{**POOL, "name": name, "selectors": {"ifNames": [pattern]}}
                         for name, pattern in patterns.items()])


def reload(daemon, settings):
    daemon.configure(settings)
    daemon.ctl("reload")


def restart(daemon, settings):
    daemon.kill()
    daemon.start(settings)


def states(daemon):
    return [device["state"] for device in daemon.devices().values()]


@pytest.mark.parametrize("change", [reload, restart])
def test_a_renamed_pool_stays_cordoned(daemon, wire, namespaces, change):
    wire.plug_many(2)
    daemon.start(pools(old="dev*"))
    daemon.attach(namespaces.add("a"), "net=old")
    daemon.ctl("cordon", "old")

    change(daemon, pools(new="dev*"))

    daemon.ctl("detach", "a")
    assert "cordoned" in refused_attach(daemon, "a", "net=new")
    assert daemon.status()["pools"][0]["cordoned"]
    assert "pool new is cordoned, since it has the devices of cordoned pool old" in daemon.log()
    assert "cordoned" in daemon.wait_device(wire.plug(), "unavailable")["reason"]

    daemon.ctl("uncordon", "new")
    daemon.attach("a", "net=new")
    assert list(links("a")) == ["net1"]
    change(daemon, pools(old="dev*"))
    assert states(daemon) == ["attached", "free", "free"]


@pytest.mark.parametrize("target, opened", [
    ("dev1", ["unavailable", "free", "free"]), ("other", ["unavailable", "free", "free"]),
    ("fast", ["free"] * 3)])
def test_a_device_that_moves_stays_cordoned(daemon, wire, target, opened):
    wire.plug_many(3)
    daemon.start(pools(fast="dev[01]", other="dev2"))
    daemon.ctl("cordon", "fast")

    reload(daemon, pools(fast="dev0", other="dev[12]"))
    restart(daemon, None)

    assert states(daemon) == ["unavailable", "unavailable", "free"]
    moved = daemon.devices()["dev1"]
    assert (moved["cordoned_in"], moved["reason"]) == ("fast", "its former pool is cordoned")
    assert "CORDONED IN" in daemon.ctl("status").stdout
    daemon.ctl("uncordon", target)
    restart(daemon, None)
    assert states(daemon) == opened


def test_a_removed_pool_is_shown_and_comes_back_cordoned(daemon, wire):
    wire.plug_many(2)
    daemon.start(pools(fast="dev0", other="dev1"))
    daemon.ctl("cordon", "fast")

    reload(daemon, pools(other="dev1"))

    assert daemon.status()["cordoned_absent_pools"] == ["fast"]
    assert "The pool fast is cordoned, but is not in the" in daemon.ctl("status").stdout
    reload(daemon, pools(fast="dev0", other="dev1"))
    assert states(daemon) == ["unavailable", "free"]

    reload(daemon, pools(other="dev*"))
    assert states(daemon) == ["unavailable", "free"]
    daemon.ctl("uncordon", "other")
    assert states(daemon) == ["free", "free"]
    assert "cordoned_absent_pools" not in daemon.status()


def test_a_device_that_came_late_and_was_away_at_the_rename_stays_cordoned(daemon, wire):
    daemon.start(pools(old="dev*"))
    daemon.ctl("cordon", "old")
    daemon.wait_device(wire.plug(), "unavailable")
    daemon.stop()
    ip("link delete dev0")

    daemon.start(pools(new="dev*"))

    assert daemon.wait_device(wire.plug("dev0"), "unavailable")["cordoned_in"] == "old"


def test_a_cordon_of_the_first_format_survives_a_rename(daemon, wire):
    wire.plug_many(2)
    daemon.state_dir.mkdir()
    shutil.copy(ROOT / "tests/formats/1/state/cordons.json", daemon.state_dir)
    daemon.start(pools(spare="dev*"))

    restart(daemon, pools(new="dev*"))

    assert states(daemon) == ["unavailable", "unavailable"]
    daemon.ctl("uncordon", "new")
    assert states(daemon) == ["free", "unavailable"]


@pytest.mark.parametrize("target, kind", [("fast", "pool"), ("dev0", "device")])
def test_a_cordon_shows_who_is_still_there(daemon, wire, namespaces, target, kind):
    def held():
        return sample(daemon.metrics(), "vfplug_cordon_held_devices", kind=kind, target=target)
    wire.plug_many(2)
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")

    assert f"{target} is still used by _local/a" in daemon.ctl("cordon", target).stderr

    (cordon,) = daemon.status()["cordons"]
    assert (cordon["workloads"], cordon["devices"], held()) == (["_local/a"], ["dev0"], 1)
    assert daemon.devices()["dev0"]["cordoned"] and states(daemon)[0] == "attached"
    assert [line.split()[-2:] for line in daemon.ctl("status").stdout.splitlines()
            if line.split()[:2] == [target, kind]] == [["no", "_local/a"]]
    assert "still used by _local/a" in refusal(daemon, "cordon", target, "--wait", "--timeout=0")
    daemon.ctl("detach", "a")
    assert held() == 0
    daemon.ctl("uncordon", target)
    assert held() is None and "cordons" not in daemon.status()


@pytest.mark.parametrize("ending, status, words", [
    (("detach", "a"), 0, "and it is drained"), (("uncordon", "dev0"), 1, "no longer cordoned")])
def test_the_wait_for_a_drain_outlasts_a_restart(daemon, wire, namespaces, ending, status, words):
    wire.plug()
    daemon.start(config())
    daemon.attach(namespaces.add("a"), "net=fast")
    with subprocess.Popen(daemon.ctl_words("cordon", "--wait", "--timeout=60", "dev0"), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as waiter:
        assert "waiting: dev0 is still used by _local/a" in waiter.stdout.readline()
        daemon.stop()
        assert "waiting: " in waiter.stdout.readline()
        daemon.start()
        assert waiter.poll() is None

        daemon.ctl(*ending)

        assert words in waiter.stdout.read() and waiter.wait() == status


@pytest.mark.parametrize("words", ["--timeout=5", "--wait --timeout=-1", "--wait --timeout=5m"])
def test_a_bad_timeout_is_wrong_usage(daemon, words):
    assert daemon.ctl("cordon", "fast", *words.split(), check=False).returncode == 2


def test_a_stored_cordon_of_a_pf_that_is_gone_can_be_lifted(daemon):
    shutil.copytree(ROOT / "tests/formats/1/pf-cordon", daemon.state_dir, dirs_exist_ok=True)
    daemon.start(config())
    assert daemon.status()["cordons"] == [
        {"kind": "pf", "name": "0000:41:00.0", "workloads": [], "devices": [], "drained": True}]
    assert daemon.ctl("uncordon", "41:00.0").stdout == "Uncordoned PF 41:00.0.\n"


def test_uncordon_says_what_still_holds_a_device(daemon, wire):
    device = wire.plug()
    daemon.start(config(policy()))
    daemon.ctl("cordon", "fast")
    daemon.ctl("cordon", device)

    assert daemon.ctl("uncordon", device).stderr \
        == f"vfplugctl: {device} stays out of use: its pool is cordoned\n"
    assert daemon.ctl("uncordon", "fast").stderr == daemon.ctl("uncordon", device).stderr == ""
