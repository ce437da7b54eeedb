# SPDX-License-Identifier: Apache-2.0
"""A file that another process can open only when the test lets it."""
import fcntl
import signal
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from harness.shell import wait_for


@contextmanager
def held_file(path: Path) -> Iterator[Callable[[], object]]:
    """Makes an empty one, with a lease. Gives a function that waits for someone to come to it."""
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        # SIGIO would end the test.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: wait_for(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK,
                               f"someone to open {path}")
