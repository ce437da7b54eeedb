# SPDX-License-Identifier: Apache-2.0
"""Folders on small disks of their own, which can be filled."""
import errno
import os
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import pytest

from harness.shell import run

NO_SPACE = os.strerror(errno.ENOSPC)


@contextmanager
def small(directory: Path) -> Iterator[None]:
    """It is empty at first, whatever it held."""
    directory.mkdir(parents=True, exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "tmpfs", directory)
    try:
        yield
    finally:
        run("umount", "--lazy", directory)


@contextmanager
def full(directory: Path) -> Iterator[None]:
    """A small one has no space left, and none comes free when a file is removed."""
    kept = directory / "ballast"
    kept.mkdir()
    for number, path in enumerate(list(directory.glob("**/*"))):
        if path.is_file():
            os.link(path, kept / str(number))
    with pytest.raises(OSError, match=NO_SPACE):
        (kept / "rest").write_bytes(bytes(1024 * 1024))
    yield
    shutil.rmtree(kept)
