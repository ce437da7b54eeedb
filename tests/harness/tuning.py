# SPDX-License-Identifier: Apache-2.0
"""How a link is tuned. It reads by ethtool's ioctl, which the daemon does not use for this."""
import array
import errno
import fcntl
import socket
import struct
from pathlib import Path
from typing import Optional

SIOCETHTOOL = 0x8946
# Each command, and the leading fields of its struct. Those with no name are limits.
COMMANDS = {
    "channels": (0x3c, "- - - - rx tx other combined"),
    "rings": (0x10, "- - - - rx rxMini rxJumbo tx"),
    "coalesce": (0x0e, "rxUsecs rxFrames rxUsecsIrq rxFramesIrq txUsecs txFrames"),
}


def ask(link: str, *words: int) -> list[int]:
    """The 32-bit words of the answer about a link of the current namespace."""
    answer = array.array("I", [*words] + [0] * 32)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, SIOCETHTOOL,
                    struct.pack("16sP16x", link.encode(), answer.buffer_info()[0]))
    return answer.tolist()


def numbers(link: str) -> dict[str, int]:
    """Such as "rings.rx", for each group that the driver has."""
    found = {}
    for group, (command, names) in COMMANDS.items():
        try:
            found.update({f"{group}.{name}": value for name, value
                          in zip(names.split(), ask(link, command)[1:]) if name != "-"})
        except OSError as refusal:
            if refusal.errno != errno.EOPNOTSUPP:
                raise
    return found


def irq_cpus(address: Optional[str]) -> list[str]:
    """The CPUs of each interrupt that a PCI function's driver has ever requested."""
    irqs = sorted(Path(f"/sys/bus/pci/devices/{address}/msi_irqs").glob("*"))
    lists = [Path("/proc/irq", irq.name, "smp_affinity_list") for irq in irqs]
    return [path.read_text().strip() for path in lists if path.exists()]
