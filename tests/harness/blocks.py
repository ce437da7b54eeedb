# SPDX-License-Identifier: Apache-2.0
"""The built-in IPAM's blocks, as the API server has them."""
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Iterable, Union

from harness.apiserver import LEASES, ApiServer

Network = Union[IPv4Network, IPv6Network]


def block_of(name: str) -> Network:
    first, _, length = name.partition(".")[2].rpartition("-")
    return ip_network(f"{first.replace('-', ':')}/{length}")


def blocks(api: ApiServer) -> dict[Network, str]:
    """Each with its holder."""
    return {block_of(lease["metadata"]["name"]): lease["spec"]["holderIdentity"]
            for lease in api.items(LEASES)}


def are_covered(api: ApiServer, held: Iterable[tuple[str, str]]) -> bool:
    """Whether each (address, node) lies in a block of that node, and in no other's."""
    holders: dict[object, set[str]] = {}
    for block, holder in blocks(api).items():
        for each in block:
            holders.setdefault(each, set()).add(holder)
    return all(holders.get(ip_address(address)) == {node} for address, node in held)
