# SPDX-License-Identifier: Apache-2.0
"""A random choice of the workload's acts, done in one go."""
import contextlib
import random
from pathlib import Path

from harness.shell import run
from harness.workload import IP_ACTS, PROGRAM_ACTS
from soak import kernel
from soak.pods import Pod

# Names that the host has in use, in the sandbox or in the lab.
HOST_NAMES = ("dev0", "dev1", "ens1v0", "mgmt0")
# Each kind of device refuses some.
TUNINGS = (("-L", "rx", "3"), ("-G", "rx", "128"), ("-C", "rx-usecs", "200"))


def add_programs(pod: Pod, link: str, act: str) -> None:
    attach, hooks = PROGRAM_ACTS[act]
    # A kernel without tcx refuses some.
    with contextlib.suppress(OSError):
        for hook in hooks:
            descriptor = attach(hook, link, None)
            if descriptor is not None:
                pod.bpf_links.append(descriptor)


def vandalise(pod: Pod, chance: random.Random, home: Path) -> list[str]:
    """Returns what it had `ip` do."""
    link = chance.choice(["net1", *pod.links] if pod.bonded else pod.links)
    altname, name = chance.sample(HOST_NAMES, 2)
    acts = chance.sample(sorted(IP_ACTS), chance.randint(2, len(IP_ACTS)))
    commands = [command.format(link=link, host=altname) for act in acts for command in IP_ACTS[act]]
    pod.vandalised = True
    if chance.random() < 0.15:
        pod.nested = home / f"{pod.name}-nested"
        kernel.mount_new_netns(pod.nested)
        commands.append(f"link set dev {link} netns {pod.nested}")
    elif chance.random() < 0.5:
        commands += [f"link set dev {link} down", f"link set dev {link} name {name}"]
    with kernel.in_netns(pod.netns):
        if chance.random() < 0.3:
            add_programs(pod, link, chance.choice(sorted(PROGRAM_ACTS)))
        if chance.random() < 0.3:
            run("ethtool", "-K", link, "rx", "off", "tx", "off", "sg", "off", check=not pod.bonded)
        if chance.random() < 0.5:
            option, *words = chance.choice(TUNINGS)
            run("ethtool", option, link, *words, check=False)
        # The kernel refuses some pairs, such as a bridge and a macvlan.
        run("ip", "-force", "-batch", "-", stdin="\n".join(commands) + "\n", check=False)
    return commands
