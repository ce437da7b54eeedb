# SPDX-License-Identifier: Apache-2.0
"""A host with very many addresses and routes, and changes that do not stop."""
import itertools
import subprocess
import threading
from contextlib import contextmanager
from ipaddress import IPv4Address
from typing import Iterator, Optional, Sequence

from harness.shell import run

LINK = "busy0"
ADDRESS_CHANGES = [f"address {verb} 172.31.0.1/32 dev {LINK}" for verb in ("add", "del")]


def batch_words(netns: Optional[str]) -> list[str]:
    return ["ip", *(["-n", netns] if netns else []), "-batch", "-"]


@contextmanager
def crowded(addresses: int, routes: int, netns: Optional[str] = None) -> Iterator[None]:
    """They are all on one link, which has the default route too."""
    commands = [f"link add {LINK} up type veth peer name {LINK}-peer", f"link set {LINK}-peer up",
                f"address add 172.16.0.2/24 dev {LINK}", "route add default via 172.16.0.1"]
    commands += (f"address add {IPv4Address('172.20.0.1') + index}/32 dev {LINK}"
                 for index in range(addresses))
    commands += (f"route add {IPv4Address('10.0.0.0') + 16 * index}/28 via 172.16.0.1"
                 for index in range(routes))
    run(*batch_words(netns), stdin="\n".join(commands), timeout=900)
    try:
        yield
    finally:
        run(*batch_words(netns), stdin=f"link delete {LINK}", timeout=900)


@contextmanager
def changing(commands: Sequence[str], per_second: float,
             netns: Optional[str] = None) -> Iterator[None]:
    """Goes round the commands of `ip` until the block ends, and finishes the last round."""
    done = threading.Event()
    with subprocess.Popen(batch_words(netns), stdin=subprocess.PIPE, text=True) as process:
        def feed() -> None:
            for index, command in itertools.cycle(enumerate(commands)):
                if done.wait(1 / per_second) and index == 0:
                    return
                print(command, file=process.stdin, flush=True)
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            yield
        finally:
            done.set()
            feeder.join()
    assert process.returncode == 0
