# SPDX-License-Identifier: Apache-2.0
"""Holds the stored files against what the kernel shows in the pods."""
import json
from pathlib import Path

from soak import require
from soak.pods import Pod
from soak.subject import BUILTIN_PREFIX, Subject


def names_in(directory: Path) -> list[str]:
    return sorted(path.name for path in directory.glob("*"))


def holders(pods: list[Pod], builtin: bool) -> dict[str, Pod]:
    """The pod for each address from the built-in IPAM, or else from host-local."""
    return {holding.ip: pod for pod in pods for holding in pod.holdings
            if holding.ip and holding.ip.startswith(BUILTIN_PREFIX) == builtin}


def check_host_local(daemon: Subject, pods: list[Pod]) -> None:
    held, reserved = holders(pods, builtin=False), daemon.reserved_addresses()
    for address, container in reserved.items():
        require(address in held, "leaked address", f"{address} is kept for {container!r}")
    for address, pod in held.items():
        require(any(part and pod.id.startswith(part) and len(part) >= min(len(pod.id), 12)
                    for part in reserved.get(address, "").split("-")), "double owner",
                f"{pod.name} has {address}, which is kept for {reserved.get(address)}")
    records = names_in(daemon.state_dir / "ipam")
    require(len(records) == len(held), "leaked file", f"{sorted(held)} have the records {records}")


def check_builtin(daemon: Subject, pods: list[Pod]) -> None:
    held = sorted((address, pod.cookie) for address, pod in holders(pods, builtin=True).items())
    records = [json.loads(path.read_text()) for path in daemon.state_dir.glob("addresses/*")]
    stored = sorted((address["address"].partition("/")[0], record["netns_cookie"])
                    for record in records for address in record["addresses"])
    require(stored == held and len(records) == len(held), "leaked address",
            f"the built-in IPAM has stored {stored}, and the namespaces have {held}")


def check_leases(daemon: Subject, pods: list[Pod]) -> None:
    leased = sum(len(pod.holdings) for pod in pods)
    leases = names_in(daemon.runtime_dir / "leases")
    require(len(leases) == leased, "leaked file", f"{leased} are leased, with the files {leases}")


def check_folders(daemon: Subject, pods: list[Pod]) -> None:
    """A pod that ends without devices and without an event is noticed only some seconds later."""
    cookies = {str(pod.cookie) for pod in pods}
    for folder in ("workloads", "pods"):
        left = [name for name in names_in(daemon.runtime_dir / folder)
                if name.removesuffix(".json") not in cookies]
        require(not left, "leaked file", f"{folder} has {left}, of no living namespace")


def check_unleased(daemon: Subject) -> None:
    """What may outlast a release for a while."""
    left = names_in(daemon.runtime_dir / "readings")
    require(not left, "leaked file", f"nothing is leased, and readings has {left}")
