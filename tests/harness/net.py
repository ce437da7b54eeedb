# SPDX-License-Identifier: Apache-2.0
"""Named network namespaces and links, as the kernel reports them."""
import json
from pathlib import Path
from typing import Any, Optional

from harness import tuning
from harness.shell import run

Json = dict[str, Any]

# What differs between two looks at a link that nobody has changed.
VOLATILE = {"ifindex", "link", "link_index", "link_netnsid", "operstate", "qdisc", "addr_info",
            "vfinfo_list", "permaddr"}
VOLATILE_FLAGS = {"LOWER_UP", "NO-CARRIER", "M-DOWN"}


def ip(command: str, netns: Optional[str] = None, check: bool = True) -> str:
    return run("ip", *(["-n", netns] if netns else []), *command.split(), check=check).stdout


def ip_json(command: str, netns: Optional[str] = None) -> list[Json]:
    found: list[Json] = json.loads(ip(f"-j -d {command}", netns) or "[]")
    return [item for item in found if item]


def links(netns: Optional[str] = None) -> dict[str, Json]:
    """Every link but loopback, with its addresses, by name."""
    return {link["ifname"]: link for link in ip_json("address show", netns)
            if link["ifname"] != "lo"}


def addresses(link: Json) -> list[str]:
    return sorted(f"{address['local']}/{address['prefixlen']}" for address in link["addr_info"]
                  if address["scope"] != "link")


def fingerprint(name: str) -> Json:
    """All that a release must restore of a host link, in a form to compare."""
    link = ip_json(f"link show dev {name}")[0]
    state = {key: value for key, value in link.items() if key not in VOLATILE}
    state["flags"] = sorted(set(link["flags"]) - VOLATILE_FLAGS)
    state["altnames"] = sorted(link.get("altnames", []))
    state["addresses"] = addresses(ip_json(f"address show dev {name}")[0])
    state["features"] = run("ethtool", "-k", name).stdout
    return {**state, **tuning.numbers(name)}


class Namespaces:
    """Makes named namespaces, and deletes those that are left."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def add(self, name: str) -> str:
        ip(f"netns add {name}")
        self.names.append(name)
        return name

    def delete(self, name: str) -> None:
        self.names.remove(name)
        ip(f"netns delete {name}")

    def close(self) -> None:
        while self.names:
            name = self.names.pop()
            if Path("/run/netns", name).exists():
                ip(f"netns delete {name}")
