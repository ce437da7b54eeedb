# SPDX-License-Identifier: Apache-2.0
"""The daemon goes on while nobody reads its log."""
import fcntl
import os
import re
import select
import socket
import subprocess
import tty
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.control import encode, send
from harness.daemon import sample
from harness.net import links
from harness.shell import wait_for
from harness.veth import config

DROPPED = "vfplug_log_lines_dropped_total"
REPORT = re.compile(rb"dropped (\d+) log lines? that could not be written\n")
JOURNAL = Path("/run/systemd/journal/socket")


@pytest.fixture
def stack():
    with ExitStack() as own:
        yield own


def open_ends(kind, stack):
    """The descriptor that the log can be read from, and the daemon's stderr."""
    if kind == "terminal":
        ends = os.openpty()
        tty.setraw(ends[1])
    elif kind in ("socket", "journal"):
        ends = [end.detach() for end in socket.socketpair()]
    else:
        ends = os.pipe2(os.O_NONBLOCK if kind == "non-blocking pipe" else 0)
    for end in ends:
        stack.callback(os.close, end)
    if kind != "journal":
        return ends
    JOURNAL.parent.mkdir(parents=True, exist_ok=True)
    journal = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    journal.bind(str(JOURNAL))
    stack.callback(JOURNAL.unlink)
    return journal.fileno(), ends[1]


def start(daemon, stderr, journal=False):
    daemon.configure(config())
    status = os.fstat(stderr)
    stream = {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"} if journal else {}
    daemon.process = subprocess.Popen(daemon.words(), stderr=stderr, env={**os.environ, **stream})
    wait_for(lambda: daemon.ctl("status", check=False).returncode == 0, "the daemon to answer")


def read_until(reader, pattern):
    text = b""
    while not re.search(pattern, text[-70000:]):
        assert select.select([reader], [], [], 30)[0], f"no {pattern} after {text[-200:]}"
        text += os.read(reader, 65536)
    return text


def log_a_line(daemon):
    assert not send(daemon, encode("reload")).answer()["ok"]


def overflow(daemon):
    """Logs the same long line until some are dropped, and returns how often."""
    tls = {"certFile": "/none" * 150, "keyFile": "/none"}
    daemon.configure({"metrics": {"listen": [], "tls": tls}})
    for count in range(100, 10000, 100):
        for _ in range(100):
            log_a_line(daemon)
        if sample(daemon.metrics(), DROPPED):
            return count
    raise AssertionError("no line was dropped")


@pytest.mark.parametrize("kind", ["pipe", "non-blocking pipe", "socket", "terminal", "journal"])
def test_unread_lines_are_dropped_whole_and_counted(daemon, wire, namespaces, stack, kind):
    wire.plug()
    reader, stderr = open_ends(kind, stack)
    flags = fcntl.fcntl(stderr, fcntl.F_GETFL)
    start(daemon, stderr, journal=kind == "journal")
    read_until(reader, rb"is ready\n")

    logged = overflow(daemon)
    daemon.attach(namespaces.add("a"), "net=fast")

    assert list(links("a")) == ["net1"]
    assert fcntl.fcntl(stderr, fcntl.F_GETFL) == flags
    dropped = sample(daemon.metrics(), DROPPED)
    text = read_until(reader, REPORT)
    *kept, report = re.findall(rb"^MESSAGE=(.*\n)" if kind == "journal" else rb".*\n", text, re.M)
    assert len(set(kept)) == 1 and b"keeping the old configuration" in kept[0]
    assert int(REPORT.search(report)[1]) == dropped == logged + 1 - len(kept)
    daemon.ctl("detach", "a")
    text = read_until(reader, rb"event=released.*\n")
    assert not REPORT.search(text)
    assert (b"VFPLUG_POD=a\nVFPLUG_DEVICE=dev0\n" in text) == (kind == "journal")


def test_a_daemon_whose_log_is_stuck_can_be_stopped(daemon, isolated, stack):
    start(daemon, open_ends("pipe", stack)[1])
    overflow(daemon)
    daemon.stop()


def test_lines_to_a_closed_pipe_are_counted_and_told_to_the_next_reader(daemon, isolated):
    fifo = daemon.home / "fifo"
    os.mkfifo(fifo)
    with open(fifo, "r+b", buffering=0) as reader, open(fifo, "wb") as stderr:
        start(daemon, stderr.fileno())
        read_until(reader.fileno(), rb"is ready\n")

    for _ in range(3):
        daemon.ctl("reload")
    wait_for(lambda: sample(daemon.metrics(), DROPPED) == 3, "three lines to be dropped")

    with open(fifo, "rb", buffering=0) as reader:
        daemon.ctl("reload")
        assert REPORT.findall(read_until(reader.fileno(), rb"reloaded")) == [b"3"]
