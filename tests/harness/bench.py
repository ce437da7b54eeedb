# SPDX-License-Identifier: Apache-2.0
"""A daemon with a few devices, and checks against the kernel and the IPAM store that none leaks."""
import json
import signal
import subprocess
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Optional, Sequence

from harness import lab, tuning, veth
from harness.daemon import Daemon
from harness.net import Json, Namespaces, addresses, fingerprint, ip, ip_json, links
from harness.shell import run, wait_for
from harness.uevents import Binds

MAC = "02:00:00:00:00:10"
MTU = 1400
ROUTE = "198.51.100.0/24"
VF_SETTINGS: Json = {"vlan": 100, "trust": True, "maxTxRate": 200, "spoofChk": False}


def leased_addresses(store: Path) -> list[str]:
    """What host-local has handed out."""
    return sorted(f"{path.name}/24" for path in store.glob("*/192.0.2.*"))


def ipam(store: Path) -> Json:
    return {"type": "host-local", "dataDir": str(store), "ranges": [[{"subnet": "192.0.2.0/24"}]]}


def source_rules(netns: str) -> list[str]:
    return sorted(f"{rule['src']}/24" for rule in ip_json("rule show", netns)
                  if rule["src"] != "all")


def differences(now: object, before: object, path: str = "") -> list[str]:
    if isinstance(now, dict) and isinstance(before, dict):
        return [line for key in sorted({*now, *before})
                for line in differences(now.get(key), before.get(key), f"{path}/{key}")]
    return [] if now == before else [f"{path} is {now}, and was {before}"]


class Bench:
    """The policy `full` uses every step of an attach, `pair` takes two devices with addresses,
    and `bare` sets nothing. Subclasses say what the devices are."""

    # What `full` sets, if it does.
    mac: Optional[str] = MAC

    def __init__(self, daemon: Daemon, namespaces: Namespaces, pool: Json, settings: Json,
                 looks: dict[str, Callable[[], Json]]) -> None:
        self.daemon = daemon
        self.namespaces = namespaces
        self.looks = looks
        self.store = daemon.home / "host-local"
        self.baselines: dict[str, Json] = {}
        self.take_baselines()
        addressed = {"mtu": MTU, "ipam": ipam(self.store), "routes": [ROUTE], "sourceRouting": True,
                     "sysctls": {"ipv4.arp_ignore": 1}, **settings}
        self.config: Json = {"pools": [dict(pool)], "policies": [
            veth.policy("full", mac=MAC, **addressed), veth.policy("pair", count=2, **addressed),
            veth.policy("bare")]}

    def is_on_host(self, device: str) -> bool:
        raise NotImplementedError

    def assert_settings(self, device: str) -> None:
        """Checks what is set outside the workload for a leased device."""

    def take_baselines(self) -> None:
        self.baselines = {device: look() for device, look in self.looks.items()}

    def start(self) -> None:
        self.daemon.start(self.config)

    def launch(self) -> None:
        """Starts the daemon again without waiting, for one that may die before it is ready."""
        with self.daemon.log_file.open("ab") as log:
            self.daemon.process = subprocess.Popen(self.daemon.words(), stdout=log, stderr=log)

    def attach(self, netns: str, policy: str = "full") -> str:
        """Makes the namespace if need be, and returns the device that became its net1."""
        self.try_attach(netns, policy).check_returncode()
        return self.leased(netns)[0]

    def try_attach(self, netns: str, policy: str = "full") -> "subprocess.CompletedProcess[str]":
        if netns not in self.namespaces.names:
            self.namespaces.add(netns)
        result = self.daemon.attach(netns, f"net={policy}", check=False)
        print(f"attach {netns}: {result.returncode} {result.stderr}")
        return result

    def in_background(self, *words: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(self.daemon.ctl_words(*words), stderr=subprocess.PIPE, text=True)

    def refusal(self, netns: str, policy: str = "full") -> str:
        result = self.try_attach(netns, policy)
        assert result.returncode == 1 and not links(netns)
        return result.stderr

    def leases(self) -> list[Json]:
        return [json.loads(path.read_text()) for path in self.daemon.leases()]

    def leased(self, netns: str) -> list[str]:
        leases = sorted(self.leases(), key=lambda lease: int(lease["position"]))
        return [lease["device"]["id"] for lease in leases if lease["owner"]["name"] == netns]

    def ipam_records(self) -> list[Path]:
        return sorted(self.daemon.state_dir.glob("ipam/*.json"))

    def settle(self) -> Json:
        """Waits until nothing is on its way in or out, and returns the status."""
        def at_rest() -> Optional[Json]:
            status = self.daemon.status()
            states = {item["state"] for item in status["devices"] + status["workloads"]}
            return status if states <= {"free", "attached", "ready"} else None
        return wait_for(at_rest, "every device to be free or attached", 60)

    def assert_clean(self, *vacated: str) -> None:
        """Every device is as it was, no address is taken, and these namespaces kept nothing."""
        status = self.settle()
        assert {device["id"]: device["state"] for device in status["devices"]} \
            == dict.fromkeys(self.looks, "free")
        assert not status["workloads"]
        for device, look in self.looks.items():
            assert not (changed := differences(look(), self.baselines[device])), changed
        assert not list(self.daemon.runtime_dir.glob("leases/*"))
        wait_for(lambda: not self.ipam_records(), "the last IPAM DEL")
        assert not leased_addresses(self.store)
        for netns in vacated:
            assert not links(netns)
            assert not source_rules(netns)

    def assert_owned(self, netns: str, count: int = 1) -> None:
        """The namespace alone has devices, set up as `full` or `pair` says."""
        status = self.settle()
        # A netvsc link brings its VF along.
        inside = {name: link for name, link in links(netns).items() if "master" not in link}
        assert sorted(inside) == [f"net{number + 1}" for number in range(count)]
        assert all(link["mtu"] == MTU and "UP" in link["flags"] for link in inside.values())
        assert count > 1 or self.mac in (None, inside["net1"]["address"])
        held = sorted(address for link in inside.values() for address in addresses(link))
        assert len(held) == count
        assert held == leased_addresses(self.store) == source_rules(netns)
        assert {route["dev"] for route in ip_json(f"route show table all {ROUTE}", netns)} \
            == set(inside)
        away = [device for device in self.looks if not self.is_on_host(device)]
        assert len(away) == len(self.daemon.leases()) == len(self.ipam_records()) == count
        assert {device["id"]: device["workload"] for device in status["devices"]
                if device["state"] != "free"} == dict.fromkeys(away, f"_local/{netns}")
        for device, look in self.looks.items():
            if device in away:
                self.assert_settings(device)
            else:
                assert look() == self.baselines[device]

    @contextmanager
    def killed_at(self, point: str) -> Iterator[None]:
        """The daemon dies at the point during the block, and is left dead."""
        print(f"kill at {point}")
        self.daemon.set_faults(f"kill {point}")
        yield
        assert self.daemon.wait_exit() == -signal.SIGKILL, f"{point} was not reached"
        self.daemon.set_faults()

    def frozen(self) -> ContextManager[None]:
        return self.daemon.frozen()

    def wait_paused(self) -> None:
        wait_for((self.daemon.runtime_dir / "paused").exists, "the daemon to reach its pause")

    def close(self) -> None:
        """Gives the devices back, whatever state a failed test has left."""
        if not self.daemon.leases():
            return
        self.daemon.set_faults()
        if not self.daemon.process or self.daemon.process.poll() is not None:
            self.daemon.start()
        self.daemon.ctl("detach", "--all", check=False)
        self.daemon.ctl("repair", check=False)


class VethBench(Bench):
    def __init__(self, daemon: Daemon, namespaces: Namespaces, wire: veth.Wire,
                 count: int = 2) -> None:
        self.wire = wire
        super().__init__(daemon, namespaces, veth.POOL, {},
                         {name: self.look_at(name) for name in wire.plug_many(count)})

    @staticmethod
    def look_at(name: str) -> Callable[[], Json]:
        return lambda: fingerprint(name)

    def is_on_host(self, device: str) -> bool:
        return Path("/sys/class/net", device).exists()

    def replug(self, name: str) -> None:
        """A new link takes the place of one that has died."""
        self.wire.plug(name)
        self.baselines[name] = fingerprint(name)

    def replug_unseen(self, name: str) -> None:
        """For a link that the daemon will take at once."""
        with self.frozen():
            self.replug(name)


class VfBench(Bench):
    """Its pool has the first `count` of the two VFs that ens1 gets."""

    def __init__(self, daemon: Daemon, namespaces: Namespaces, count: int = 1) -> None:
        lab.ENS2.bring_up()
        self.vfs = {vf.address: vf for vf in lab.ENS1.ensure_vfs(2)[:count]}
        self.vf = next(iter(self.vfs.values()))
        self.binds = Binds(self.vf.address)
        super().__init__(daemon, namespaces,
                         {"name": "fast", "selectors": {"pciAddresses": list(self.vfs)}},
                         VF_SETTINGS, {address: vf.fingerprint for address, vf in self.vfs.items()})

    def watch_interrupts(self) -> None:
        """Makes their CPUs a part of the baseline. They exist once the link has been up."""
        vf = self.vf
        if not tuning.irq_cpus(vf.address):
            ip(f"link set {vf.name} up")
            ip(f"link set {vf.name} down")
        self.looks[vf.address] = lambda: {**vf.fingerprint(), "irqs": tuning.irq_cpus(vf.address)}
        self.take_baselines()

    def is_on_host(self, device: str) -> bool:
        return self.vfs[device].host_name() is not None

    def assert_settings(self, device: str) -> None:
        settings = self.vfs[device].settings()
        assert settings["vlan_list"][0]["vlan"] == VF_SETTINGS["vlan"]
        assert settings["rate"]["max_tx"] == VF_SETTINGS["maxTxRate"]
        assert settings["trust"] and not settings["spoofchk"]

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.binds.close()
            # The next test must not take what a failed one has left for its baseline.
            if any(not self.is_on_host(device) or self.vfs[device].settings()
                   != self.baselines[device]["settings"] for device in self.vfs
                   if self.vfs[device].sysfs.exists()):
                lab.ENS1.set_num_vfs(0)


class Container:
    """A process in a network namespace of its own, which the hook tells the daemon about."""

    def __init__(self, daemon: Daemon, name: str) -> None:
        self.daemon = daemon
        self.name = name
        self.process = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout and self.process.stdout.readline()

    def hook(self, stage: str, policy: str = "full") -> None:
        state: Json = {"ociVersion": "1.0.2", "id": self.name, "bundle": str(self.daemon.home),
                       "annotations": {"net": policy}, "status": "stopped"}
        if stage != "poststop":
            state.update(status="creating", pid=self.process.pid)
        run(self.daemon.build / "vfplug-hook", "--engine", "runc", "--runtime-dir",
            self.daemon.runtime_dir, stage, stdin=json.dumps(state))

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def kill_in_attach(bench: Bench, point: str) -> None:
    with bench.killed_at(point):
        assert bench.try_attach("a").returncode == 1
    finished = [lease["phase"] for lease in bench.leases()] == ["attached"]
    bench.daemon.start()
    if not finished:
        bench.assert_clean("a")
        bench.attach("a")


def kill_in_release(bench: Bench, point: str) -> None:
    with bench.killed_at(point):
        assert bench.daemon.ctl("detach", "a", check=False).returncode == 1
    bench.daemon.start()
    bench.assert_clean("a")


def kill_at_each(bench: Bench, points: Sequence[str]) -> None:
    """The attach that shows one recovery to have worked is the one whose release is killed."""
    attach, release = ([point for point in points if point.startswith(direction)]
                       for direction in ("attach/", "release/"))
    assert attach and len(release) >= len(attach)
    for attach_point, release_point in zip_longest(attach, release):
        if attach_point:
            kill_in_attach(bench, attach_point)
        else:
            bench.attach("a")
        bench.assert_owned("a")
        kill_in_release(bench, release_point)
