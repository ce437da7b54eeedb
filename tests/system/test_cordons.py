# SPDX-License-Identifier: Apache-2.0
"""A cordon holds whatever the config does with its pool."""
import shutil

import pytest

from harness.control import refused_attach
from harness.daemon import ROOT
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
