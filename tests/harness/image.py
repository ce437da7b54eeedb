# SPDX-License-Identifier: Apache-2.0
"""A stand-in for the DaemonSet's image: the built programs and the guest's libraries, laid out as
the Containerfile does. tests/cluster builds the real one, which takes minutes."""
import hashlib
import json
import re
import tempfile
from pathlib import Path
from typing import Optional

from harness.daemon import ROOT
from harness.net import Json
from harness.shell import run

PACKAGING = ROOT / "packaging/kubernetes"
NAME = re.findall(r"image: (\S+)", (PACKAGING / "daemonset.yaml").read_text())[0]
OWN = {
    "usr/local/bin/vfplugd": ROOT / "build/vfplugd",
    "usr/local/bin/vfplugctl": ROOT / "build/vfplugctl",
    "usr/local/bin/vfplug-hook": ROOT / "build/static/vfplug-hook",
    "usr/local/bin/vfplug-cni": ROOT / "build/static/vfplug-cni",
    "usr/local/bin/vfplug-start": PACKAGING / "vfplug-start",
    "etc/vfplug/vfplug.yaml": PACKAGING / "vfplug.yaml"}
BORROWED = ["/bin/sh", "/usr/lib/cni/host-local",
            *(f"/usr/bin/{name}" for name in "chmod flock install mv rm sleep true".split())]


def write_layer(layer: Path, release: Optional[Path] = None) -> None:
    root = layer.with_name("root")
    for name, source in OWN.items():
        old = release / source.name if release else source
        run("install", "-D", old if old.exists() else source, root / name)
    (root / "var").mkdir()
    (root / "var/run").symlink_to("/run")
    needed = run("ldd", *root.glob("usr/local/bin/*"), *BORROWED, check=False).stdout
    run("tar", "-C", root, "-cf", layer, ".")
    run("tar", "-C", "/", "--dereference", "--hard-dereference", "-rf", layer,
        *(f".{path}" for path in {*BORROWED, *re.findall(r"(/\S+) \(0x", needed)}))


def write_archive(layer: Path, name: str, config: Json) -> Path:
    """An image of one layer, beside that, as `ctr images import` reads it."""
    folder = layer.parent
    digest = hashlib.sha256(layer.read_bytes()).hexdigest()
    (folder / "config.json").write_text(json.dumps({
        "architecture": "amd64", "os": "linux", "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}))
    (folder / "manifest.json").write_text(json.dumps(
        [{"Config": "config.json", "RepoTags": [name], "Layers": [layer.name]}]))
    run("tar", "-C", folder, "-cf", folder / "image.tar", "manifest.json", "config.json",
        layer.name)
    return folder / "image.tar"


def load_image(name: str = NAME, release: Optional[Path] = None) -> None:
    """Into containerd. `release` has earlier programs, which take the place of today's."""
    with tempfile.TemporaryDirectory() as folder:
        layer = Path(folder, "layer.tar")
        write_layer(layer, release)
        run("ctr", "-n", "k8s.io", "images", "import", write_archive(layer, name, {
            "Env": ["PATH=/usr/local/bin:/usr/bin"],
            "Entrypoint": ["/usr/local/bin/vfplug-start"]}))
