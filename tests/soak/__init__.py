# SPDX-License-Identifier: Apache-2.0
"""A long random life for one daemon, held against the kernel, the stores and the API server."""
import contextlib
import io
import time
from typing import Callable

# Only a failure waits this long, and the machine may be busy with other tests.
PATIENCE_SECONDS = 240


class Finding(AssertionError):
    """The daemon has broken a promise."""


def require(holds: object, kind: str, detail: str) -> None:
    if not holds:
        raise Finding(f"{kind}: {detail}")


def quietly(close: Callable[[], None]) -> None:
    """The harness prints a program's whole log when it closes it."""
    with contextlib.redirect_stdout(io.StringIO()):
        close()


def eventually(check: Callable[[], None], seconds: float) -> None:
    """For what the daemon does in its own time. The last finding counts."""
    deadline = time.monotonic() + seconds
    interval = 0.005
    while True:
        try:
            return check()
        except Finding:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)
        interval = min(interval * 1.3, 0.2)
