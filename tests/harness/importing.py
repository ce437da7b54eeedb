# SPDX-License-Identifier: Apache-2.0
"""Inputs for `vfplugctl import`, and ways to run it."""
import json
import subprocess
from pathlib import Path
from typing import Optional, Sequence

from harness.daemon import BUILD
from harness.net import Json

CTL = BUILD / "vfplugctl"
ANNOTATION = "k8s.v1.cni.cncf.io/resourceName"


def ctl(*arguments: object, stdin: bytes = b"", cwd: Optional[Path] = None) -> tuple[int, str, str]:
    done = subprocess.run([CTL, *map(str, arguments)], input=stdin, capture_output=True, cwd=cwd,
                          timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def stream(*documents: object) -> bytes:
    return "\n---\n".join(json.dumps(document) for document in documents).encode()


def convert(*documents: Json, options: Sequence[str] = ()) -> tuple[Json, list[Json], str]:
    """The pools by name, the policies, and stderr."""
    status, out, err = ctl("import", "--json", *options, "-", stdin=stream(*documents))
    assert status == 0, err
    config = json.loads(out)
    return {pool["name"]: pool for pool in config["pools"]}, config["policies"], err


def resource(name: str, selectors: object, **fields: object) -> Json:
    return {"resourceName": name, "selectors": selectors, **fields}


def plugin(*resources: Json) -> Json:
    return {"resourceList": list(resources)}


def kube(kind: str, name: str, namespace: str = "ml", **fields: object) -> Json:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace},
            **fields}


def node_policy(name: str, nic: Json, **spec: object) -> Json:
    return kube("SriovNetworkNodePolicy", name,
                spec={"resourceName": name, "numVfs": 8, "nicSelector": nic, **spec})


def attachment(config: Json, pool: Optional[str] = "intel.com/fast", name: str = "net",
               namespace: str = "ml") -> Json:
    result = kube("NetworkAttachmentDefinition", name, namespace,
                  spec={"config": json.dumps(config)})
    result["metadata"]["annotations"] = {ANNOTATION: pool}
    return result
