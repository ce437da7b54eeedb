# SPDX-License-Identifier: Apache-2.0
"""A pod with a primary interface, and addresses of either family to route it with."""
import ipaddress
from dataclasses import dataclass
from typing import Optional

from harness.net import ip, ip_json


@dataclass(frozen=True)
class Family:
    """Each network is written as the start of its addresses."""
    version: int
    length: int
    default: str
    link: str  # the wire's
    second: str  # another subnet on the wire
    remote: str  # behind a gateway
    outside: str  # reached only by a default route
    primary: str  # eth0's
    cluster: str  # behind eth0's gateway
    router: str  # the wire's own address

    def net(self, start: str, host: object = 0) -> str:
        return str(ipaddress.ip_interface(f"{start}{host}/{self.length}"))


V4 = Family(4, 24, "0.0.0.0/0", "192.0.2.", "198.18.0.", "198.51.100.", "203.0.113.", "10.244.0.",
            "10.96.0.", "192.0.2.254")
V6 = Family(6, 64, "::/0", "2001:db8::", "2001:db8:2::", "2001:db8:9::", "2001:db8:f::",
            "fd00:244::", "fd00:96::", "2001:db8::fe")


def add_address(address: str, link: str, netns: str) -> None:
    ip(f"address add {address} dev {link} {'nodad' if ':' in address else ''}", netns)


def add_primary(pod: str, node: str) -> None:
    """Adds eth0 by Docker's steps, with its demands: a direct route to the gateway, and no default
    route of the same metric."""
    ip(f"link add eth0 type veth peer name pod0 netns {node}", pod)
    for link, netns in (("lo", pod), ("eth0", pod), ("lo", node), ("pod0", node)):
        ip(f"link set {link} up", netns)
    for family in (V4, V6):
        add_address(family.net(family.primary, 1), "pod0", node)
        add_address(family.net(family.primary, 5), "eth0", pod)
        assert way(f"{family.primary}1", netns=pod) == ("eth0", None)
        ip(f"route add default via {family.primary}1 dev eth0", pod)


def way(query: str, netns: str = "a") -> tuple[str, Optional[str]]:
    """The link and gateway that `ip route get` gives."""
    route = ip_json(f"route get {query}", netns)[0]
    return route["dev"], route.get("gateway")


def routing(netns: str = "a") -> list[str]:
    """Every rule, and every route that the kernel does not add by itself."""
    return [line.replace(" linkdown", "") for version in "46"
            for what in ("rule", "route show table all proto boot")
            for line in ip(f"-{version} {what}", netns).splitlines()]
