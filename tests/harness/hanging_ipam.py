# SPDX-License-Identifier: Apache-2.0
"""An IPAM plugin that hangs on the network `stuck`, and answers at once on any other."""
import contextlib
import fcntl
from typing import Iterator

from harness import veth
from harness.daemon import Daemon
from harness.net import Json

# A pod called NAME-N gets the host address N + 1.
SCRIPT = """#!/bin/sh
cd "${0%/*}"
[ $CNI_COMMAND = VERSION ] && exec echo '{"supportedVersions": ["1.0.0"]}'
pod=${CNI_ARGS#*K8S_POD_NAME=}
pod=${pod%%;*}
subnet=198.51.100 host=1
if grep -q stuck; then
    subnet=203.0.113 host=$((${pod##*-} + 1))
    echo $CNI_COMMAND $pod >>calls
    flock --shared gate true
fi
echo '{"cniVersion": "1.0.0", "ips": [{"address": "'$subnet.$host/24'"}]}'
"""


class HangingIpam:
    """The policies `stuck` and `other` use it. The policy `fast` has a static address."""

    def __init__(self, daemon: Daemon) -> None:
        self.home = daemon.home
        (self.home / "hanging").write_text(SCRIPT)
        (self.home / "hanging").chmod(0o755)
        (self.home / "calls").touch()

    def config(self, **settings: object) -> Json:
        return veth.config(*(veth.policy(name, network=name, ipam={"type": "hanging"})
                             for name in ("stuck", "other")),
                           veth.policy(addresses=["192.0.2.1/24"]), cniPath=str(self.home),
                           **settings)

    @contextlib.contextmanager
    def hanging(self) -> Iterator[None]:
        with (self.home / "gate").open("w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            yield

    def called(self, command: str) -> list[str]:
        """The pods on `stuck` for which it has been run."""
        lines = (line.split() for line in (self.home / "calls").read_text().splitlines())
        return [pod for verb, pod in lines if verb == command]
