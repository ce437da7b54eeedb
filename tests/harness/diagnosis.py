# SPDX-License-Identifier: Apache-2.0
"""What vfplugctl diagnose says."""
import json

from harness.daemon import Client
from harness.net import Json

SEVERITIES = ["error", "warning", "note"]


def diagnose(client: Client, name: str) -> Json:
    """Its result, after checking what holds for every one."""
    done = client.ctl("diagnose", "--json", name, check=False)
    print(done.stdout, done.stderr)
    result: Json = json.loads(done.stdout)
    severities = [finding["severity"] for finding in result["findings"]]
    assert severities == sorted(severities, key=SEVERITIES.index)
    assert all(finding["fix"] for finding in result["findings"])
    assert done.returncode == (not result["ok"]) == ("error" in severities)
    return result


def found(result: Json, down_to: str = "warning", without: str = "drops") -> list[str]:
    """Each finding's severity and check. Stray packets can cause drops anywhere."""
    return [f"{finding['severity']} {finding['check']}" for finding in result["findings"]
            if finding["check"] != without
            and SEVERITIES.index(finding["severity"]) <= SEVERITIES.index(down_to)]
