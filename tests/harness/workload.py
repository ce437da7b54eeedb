# SPDX-License-Identifier: Apache-2.0
"""What a workload with CAP_NET_ADMIN can do to its link."""
import os
from typing import Optional

from harness import bpf
from harness.net import ip_json
from harness.shell import run

MAC = "02:7e:00:00:00:66"

# For `ip -batch`. {link} is the link's name, and {host} a name that the host has in use.
IP_ACTS = {
    "altnames": ["link property add dev {link} altname {host} altname left-by-a-workload"],
    "alias": ["link set dev {link} alias workload"],
    "mac": [f"link set dev {{link}} address {MAC}"],
    "broadcast": ["link set dev {link} broadcast ff:ff:ff:ff:ff:01"],
    "mtu": ["link set dev {link} mtu 1300"],
    "flags": ["link set dev {link} promisc on allmulticast on arp off multicast off dynamic on"],
    "txqlen": ["link set dev {link} txqueuelen 17"],
    "group": ["link set dev {link} group 42"],
    "mode": ["link set dev {link} mode dormant"],
    "gso": ["link set dev {link} gso_max_size 8192 gso_max_segs 9 gro_max_size 4096"],
    "address": ["address replace 203.0.113.66/24 dev {link}"],
    "multicast": ["maddress add 01:00:5e:00:00:66 dev {link}"],
    "down": ["link set dev {link} down"],
    "macvlan": ["link add link {link} name above-{link} up type macvlan"],
    "bridge": ["link add name over-{link} type bridge", "link set dev {link} master over-{link}"],
}
PROGRAM_ACTS = {
    "xdp": (bpf.attach, [bpf.XDP]),
    "xdp-link": (bpf.attach_by_link, [bpf.XDP]),
    "tcx": (bpf.attach, [bpf.TCX_INGRESS, bpf.TCX_EGRESS]),
    "tcx-link": (bpf.attach_by_link, [bpf.TCX_INGRESS, bpf.TCX_EGRESS]),
}
ACTS = ["name", "features", "qdisc", *IP_ACTS, *PROGRAM_ACTS]
# A link takes a macvlan or a bridge, and one XDP program: these are all the rest with either.
EVERYTHING = [act for act in ACTS if act not in ("bridge", "xdp-link", "down")]
EVERYTHING_ELSE = [act for act in ACTS if act not in ("macvlan", "xdp")]


class Workload:
    """Keeps track of one link in a named namespace. Close it after the release."""

    def __init__(self, netns: str, link: str = "net1", host_link: str = "dev0") -> None:
        self.netns = netns
        self.link = link
        self.host_link = host_link
        self.bpf_links: list[int] = []

    def ip(self, *commands: str, check: bool = True) -> bool:
        lines = "\n".join(commands).format(link=self.link, host=self.host_link)
        return run("ip", "-n", self.netns, "-batch", "-", stdin=lines + "\n",
                   check=check).returncode == 0

    def execute(self, *words: str, check: bool = True) -> str:
        return run("nsenter", f"--net=/run/netns/{self.netns}", *words, check=check).stdout

    def rename(self, name: str, check: bool = True) -> None:
        if self.ip("link set dev {link} down", f"link set dev {{link}} name {name}", check=check):
            self.link = name
        self.ip("link set dev {link} up", check=check)

    def move(self, netns: str) -> None:
        self.ip(f"link set dev {{link}} netns {netns}")
        self.netns = netns

    def add_programs(self, act: str, check: bool) -> None:
        attach, hooks = PROGRAM_ACTS[act]
        if hooks != [bpf.XDP] and bpf.tcx_programs("lo") is None:
            return
        try:
            for hook in hooks:
                fd = attach(hook, self.link, self.netns)
                if fd is not None:
                    self.bpf_links.append(fd)
        except OSError:
            if check:
                raise

    def do(self, *acts: str, check: bool = True) -> None:
        """Does these ACTS. Without `check`, the kernel may refuse some, as it does repeats."""
        for act in acts:
            if act == "name":
                self.rename(f"my{self.link}"[:9], check)
            elif act == "features":
                self.execute("ethtool", "-K", self.link, "rx", "off", "tx", "off", "sg", "off",
                             check=check)
            elif act == "qdisc":
                self.execute("tc", "qdisc", "replace", "dev", self.link, "root", "handle", "66:",
                             "pfifo", "limit", "66", check=check)
            elif act in PROGRAM_ACTS:
                self.add_programs(act, check)
            else:
                self.ip(*IP_ACTS[act], check=check)

    def close(self) -> None:
        while self.bpf_links:
            os.close(self.bpf_links.pop())


def traces(link: str, netns: Optional[str] = None) -> list[str]:
    """The acts whose work shows on a link. net.fingerprint() sees the features."""
    state = ip_json(f"address show dev {link}", netns)[0]
    details = ip_json(f"link show dev {link}", netns)[0]
    where = ["-n", netns] if netns else []
    found = {
        "altnames": "left-by-a-workload" in details.get("altnames", []),
        "alias": details.get("ifalias") == "workload",
        "mac": details["address"] == MAC,
        "broadcast": details["broadcast"] != "ff:ff:ff:ff:ff:ff",
        "mtu": details["mtu"] == 1300,
        "flags": {"PROMISC", "ALLMULTI", "NOARP", "DYNAMIC"} & set(details["flags"]),
        "txqlen": details.get("txqlen") == 17,
        "group": details["group"] == "42",
        "mode": details["linkmode"] == "DORMANT",
        "gso": details["gso_max_size"] == 8192 or details["gso_max_segs"] == 9,
        "address": any(address["local"] == "203.0.113.66" for address in state["addr_info"]),
        "multicast": "01:00:5e:00:00:66" in run("ip", *where, "maddress", "show", link).stdout,
        "bridge": "master" in details,
        "qdisc": details["qdisc"] == "pfifo",
        "xdp": "xdp" in details,
        "tcx": bpf.NAME in (bpf.tcx_programs(link, netns) or []),
    }
    return [act for act, shows in found.items() if shows]
