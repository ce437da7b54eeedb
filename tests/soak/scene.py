# SPDX-License-Identifier: Apache-2.0
"""Sets up all that a soak needs, and takes it down again."""
import contextlib
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Callable, ContextManager, Iterator, Optional, Sequence

from soak import quietly
from soak.benches import Bench
from soak.checker import Checker
from soak.mix import Mix
from soak.subject import Subject

if TYPE_CHECKING:
    from soak.cluster import Cluster

PROGRAMS = ("vfplugd", "vfplug-cni", "vfplug-hook")
ClusterMaker = Callable[[Subject], ContextManager["Cluster"]]


@contextlib.contextmanager
def scene(build: Path, make_bench: Callable[[Path], Bench], seed: int, faults: Sequence[str] = (),
          make_cluster: Optional[ClusterMaker] = None) -> Iterator[Mix]:
    """The daemon is not started yet."""
    with contextlib.ExitStack() as stack:
        # Copies, so that a rebuild cannot change them in the middle of the run.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vfplug-soak-")))
        for program in PROGRAMS:
            shutil.copy(build / program, home)
        bench = stack.enter_context(contextlib.closing(make_bench(home)))
        daemon = Subject(home, list(faults))
        stack.callback(quietly, daemon.close)
        cluster = stack.enter_context(make_cluster(daemon)) if make_cluster else None
        yield stack.enter_context(
            contextlib.closing(Mix(Checker(daemon, bench, cluster), seed, home)))
