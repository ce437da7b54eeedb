# SPDX-License-Identifier: Apache-2.0
"""Running commands, waiting for conditions, and repeating something meanwhile."""
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Callable, Iterator, Optional, TypeVar

T = TypeVar("T")


def run(*words: object, check: bool = True, stdin: Optional[str] = None,
        timeout: float = 120) -> "subprocess.CompletedProcess[str]":
    """Runs a command without a shell. A failure quotes what the command printed."""
    result = subprocess.run([str(word) for word in words], input=stdin or "", text=True,
                            errors="replace", capture_output=True, timeout=timeout)
    if check and result.returncode != 0:
        raise AssertionError(f"{result.args} gave {result.returncode}:\n"
                             f"{result.stdout}{result.stderr}")
    return result


def wait_for(condition: Callable[[], Optional[T]], what: str, timeout: float = 30,
             interval: float = 0.02) -> T:
    """Returns the condition's first true result. It is asked less often as time goes on."""
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result:
            return result
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(interval)
        interval = min(interval * 1.3, 0.5)


@contextmanager
def repeating(action: Callable[[], object], interval: float) -> Iterator[None]:
    """On a thread, until the block ends. The action's failure is raised then."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(interval):
            action()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()
