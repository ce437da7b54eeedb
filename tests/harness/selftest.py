# SPDX-License-Identifier: Apache-2.0
"""Running `vfplugctl selftest`, and reading what it gives."""
import ipaddress
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterable

from harness.daemon import Client
from harness.net import Json, ip_json


class Outcome:
    def __init__(self, text: str, code: int) -> None:
        self.result: Json = json.loads(text)
        self.checks: list[Json] = self.result["checks"]
        for check in self.checks:
            print(*check.values(), sep=" | ")
        assert code == (0 if self.result["ok"] else 1)
        self.ok: bool = self.result["ok"]

    def of(self, result: str) -> list[Json]:
        return [check for check in self.checks if check["result"] == result]

    def passed(self, case: str) -> list[str]:
        return [check["check"] for check in self.of("pass") if check["case"] == case]

    def reasons(self, result: str) -> set[tuple[str, str, str]]:
        return {(check["case"], check["check"], check["reason"]) for check in self.of(result)}

    def devices(self) -> set[str]:
        return {device for check in self.of("pass") for device in check["devices"]}


def selftest(daemon: Client, *words: object, rounds: int = 0) -> Outcome:
    ran = daemon.ctl("selftest", "--json", "--rounds", rounds, *words, check=False)
    assert ran.stdout, ran.stderr
    return Outcome(ran.stdout, ran.returncode)


def host_identities() -> set[str]:
    """Each name and address of the host's links and of their VFs, as iproute2 has them."""
    found: set[str] = set()
    for link in ip_json("address show") + ip_json("link show"):
        found |= {link["ifname"], *link.get("altnames", []), link.get("ifalias", "")}
        found |= {address["local"] for address in link.get("addr_info", [])}
        for holder in (link, *link.get("vfinfo_list", [])):
            found |= {holder.get(key, "")
                      for key in ("address", "permaddr", "node guid", "port guid")}
    # An IPoIB address ends in a GUID.
    found |= {text[-23:] for text in found if len(text) == 59}
    # Other tests leave MACs that cannot be told from a report's numbered ones.
    return {text for text in found
            if text.strip("0:") and text != "lo" and not text.startswith("02:00:00:00:00:")}


def spellings(secret: str) -> Iterable[bytes]:
    if re.fullmatch(r"(\w\w:){5,}\w\w", secret):
        raw = bytes.fromhex(secret.replace(":", ""))
        yield from (raw, raw[::-1], raw.hex().encode())
    else:
        with suppress(ValueError):
            yield ipaddress.ip_address(secret).packed


def survivors(report: Path, secrets: Iterable[str]) -> list[str]:
    """Those that the report has, as text or as bytes in a message."""
    whole = json.loads(report.read_text())
    messages = b"\n".join(bytes.fromhex(message) for message in whole.pop("messages"))
    assert messages
    everything = json.dumps(whole).encode() + b"\n" + messages
    return [secret for secret in secrets
            if re.search(rb"(?<![a-z])%s(?![a-z])" % re.escape(secret.encode()), everything)
            or any(spelling in everything for spelling in spellings(secret))]
