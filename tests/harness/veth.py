# SPDX-License-Identifier: Apache-2.0
"""veth links as devices: dev0, dev1 and so on, whose peers are ports of one bridge."""
from typing import Optional

from harness.net import Json, ip

POOL: Json = {"name": "fast", "mode": "hostDevice", "selectors": {"ifNames": ["dev*"]}}


def policy(name: str = "fast", **interface: object) -> Json:
    """A policy for the label net=NAME, with one interface from the pool."""
    return {"name": name, "match": {"namespaces": ["*"], "matchLabels": {"net": name}},
            "interfaces": [{"pool": "fast", **interface}]}


def config(*policies: Json, **settings: object) -> Json:
    return {"pools": [POOL], "policies": list(policies) or [policy()], **settings}


class Wire:
    """The bridge is in the namespace `wire`, at 192.0.2.254 and 2001:db8::fe."""

    NETNS = "wire"

    def __init__(self) -> None:
        self.count = 0
        ip(f"netns add {self.NETNS}")
        for command in ("link add br0 type bridge mcast_snooping 0", "link set br0 up",
                        "address add 192.0.2.254/24 dev br0",
                        "address add 2001:db8::fe/64 dev br0 nodad"):
            ip(command, self.NETNS)

    def plug(self, name: Optional[str] = None) -> str:
        name = name or f"dev{self.count}"
        port = f"port{self.count}"
        self.count += 1
        ip(f"link add {name} type veth peer name {port} netns {self.NETNS}")
        ip(f"link set {port} master br0 up", self.NETNS)
        return name

    def plug_many(self, count: int) -> list[str]:
        return [self.plug() for _ in range(count)]

    def close(self) -> None:
        # The end of a namespace removes its links only some time later.
        for index in range(self.count):
            ip(f"link set port{index} group 7", self.NETNS, check=False)
        ip("link delete group 7", self.NETNS, check=False)
        ip(f"netns delete {self.NETNS}")
