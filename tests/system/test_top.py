# SPDX-License-Identifier: Apache-2.0
"""vfplugctl top, on real traffic, through a pipe and on a terminal."""
import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import struct
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.daemon import sample
from harness.datagrams import FRAME, NO_IPV6, Flow, wait_announced
from harness.shell import run, wait_for
from harness.veth import config, policy

PATIENCE_SEC = 60
HOME = "\x1b[H"
LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l"
ODD_NAME = "c\x1b]0;x\x07"


@pytest.fixture
def flow(daemon, wire, namespaces):
    """From the pod b to the pod a."""
    wire.plug_many(3)
    run("ip", "netns", "exec", wire.NETNS, "sh", "-c",
        "echo 1 | tee /proc/sys/net/ipv6/conf/*/disable_ipv6")
    daemon.start(config(*(policy(name, addresses=[f"192.0.2.{index}/24"], sysctls=NO_IPV6)
                          for index, name in enumerate("abc", 1))))
    for name in "ab":
        daemon.attach(namespaces.add(name), f"net={name}")
    wait_announced(daemon)
    with Flow(Path("/run/netns/b"), Path("/run/netns/a")) as own:
        yield own


class Output:
    def __init__(self, fd):
        self.fd = fd
        self.text = ""

    def until(self, pattern):
        """Returns all up to the end of the next match."""
        deadline = time.monotonic() + PATIENCE_SEC
        while not (match := re.search(pattern, self.text, re.S)):
            ready = select.select([self.fd], [], [], max(deadline - time.monotonic(), 0))[0]
            chunk = os.read(self.fd, 65536) if ready else b""
            assert chunk, f"no {pattern!r} in {self.text!r}"
            self.text += chunk.decode()
        taken, self.text = self.text[:match.end()], self.text[match.end():]
        return taken


@contextmanager
def top(daemon, *words, under=(), **streams):
    with subprocess.Popen([*under, *daemon.ctl_words("top", "--interval=0.1", *words)],
                          env={**os.environ, "TERM": "xterm"}, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


class Reports:
    """The JSON lines, and what their rates add up to."""

    def __init__(self, process):
        self.output = Output(process.stdout.fileno())
        self.seen = []

    def until(self, condition):
        def reached():
            self.seen.append(json.loads(self.output.until("\n")))
            return condition(self.seen[-1])
        wait_for(reached, "a report", PATIENCE_SEC, interval=0)
        return self.seen[-1]

    def total(self, pod, key):
        return round(sum(row.get(f"{key}_per_second", 0) * report["seconds"]
                         for report in self.seen for row in report["pods"] if row["pod"] == pod))


def test_rates_add_up_to_the_traffic_over_a_restart_and_a_reset(daemon, flow):
    with top(daemon, "--json", stdout=subprocess.PIPE) as process:
        reports = Reports(process)
        reports.until(lambda report: len(report["pods"]) == 2)
        flow.send(50)
        reports.until(lambda _: reports.total("b", "transmit_packets") >= 50)

        daemon.stop()
        reports.until(lambda report: "not running" in report.get("error", ""))
        flow.send(30)
        # Held, since a reading without the pod would rightly make it start over.
        process.send_signal(signal.SIGSTOP)
        daemon.start()
        wait_for(lambda: sample(daemon.metrics(), "vfplug_transmit_packets_total", pod="b")
                 and sample(daemon.metrics(), "vfplug_receive_packets_total", pod="a"), "counts")
        process.send_signal(signal.SIGCONT)
        reports.until(lambda _: reports.total("b", "transmit_packets") >= 80)
        assert reports.total("b", "transmit_bits") == 80 * FRAME * 8
        assert reports.total("a", "receive_packets") == 80
        assert reports.total("a", "transmit_packets") == 0

        # The same pod comes back unseen, with counters that start again.
        process.send_signal(signal.SIGSTOP)
        daemon.ctl("detach", "b")
        daemon.attach("b", "net=b")
        resumed = time.time()
        process.send_signal(signal.SIGCONT)
        reports.until(lambda report: report["time"] > resumed)
        assert 80 <= reports.total("b", "transmit_packets") < 100


def test_drops_show_with_their_reason_on_their_pod(daemon, flow):
    with top(daemon, "--json", stdout=subprocess.PIPE) as process:
        reports = Reports(process)
        reports.until(lambda report: report["pods"])
        closed = (flow.receiver.getsockname()[0], 9)
        for _ in range(5):
            flow.sender.sendto(b"x", closed)
        last = reports.until(lambda _: reports.total("a", "drops") >= 5)
        assert [row.get("top_drop_reason", "").upper() for row in last["pods"]
                if row["pod"] == "a"] == ["NO_SOCKET"]
        assert reports.total("a", "drops") == 5


def test_a_pipe_gets_plain_lines_and_may_be_closed(daemon, flow, namespaces):
    daemon.ctl("attach", "--netns", f"/run/netns/{namespaces.add('c')}", "--name", "c",
               "--label=net=c")
    lines = daemon.ctl("top", "--interval=0.1", "--count=2", "--interfaces").stdout.splitlines()
    assert len(lines) == 8
    assert lines[0].split() == "TIME POD IF RXb/s TXb/s RXp/s TXp/s FROM DROP/s REASON".split()
    assert all(re.match(r"\d\d:\d\d:\d\d  _local/[abc]  net1 ", line) for line in lines[1:4])
    with top(daemon, stdout=subprocess.PIPE) as process:
        Output(process.stdout.fileno()).until("_local/a")
        process.stdout.close()
        assert process.wait(PATIENCE_SEC) == 0


class Terminal(Output):
    def __init__(self):
        master, self.slave = pty.openpty()
        super().__init__(master)
        self.modes = termios.tcgetattr(self.slave)
        self.resize(24, 80)

    def resize(self, rows, columns):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def top(self, daemon, *words):
        return top(daemon, *words, under=["setsid", "--ctty"], stdin=self.slave,
                   stdout=self.slave)

    def is_restored(self):
        return termios.tcgetattr(self.slave) == self.modes


@pytest.fixture
def terminal():
    own = Terminal()
    yield own
    os.close(own.fd)
    os.close(own.slave)


def test_the_screen_follows_traffic_and_size_and_is_given_back(daemon, flow, terminal):
    with terminal.top(daemon) as process:
        terminal.until(r"_local/b +0 +0 +0 +0 +ebpf")
        assert not terminal.is_restored()
        flow.send(10)
        terminal.until(r"_local/b +0 +[1-9]")

        terminal.resize(4, 20)
        frame = terminal.until(r"\x1b\[H[^\n]{,24}\r\n.*?\x1b\[H").rsplit(HOME, 2)[1]
        lines = re.sub(r"\x1b\[\d*[A-Z]", "", frame).split("\r\n")
        assert [len(line) for line in lines] == [20, 0, 20, 20]

        process.send_signal(signal.SIGTSTP)
        os.waitpid(process.pid, os.WUNTRACED)
        terminal.until(re.escape(LEAVE))
        assert terminal.is_restored()
        process.send_signal(signal.SIGCONT)
        terminal.until("_local/")
        assert not terminal.is_restored()

        os.write(terminal.fd, b"q")
        terminal.until(re.escape(LEAVE))
        assert process.wait(PATIENCE_SEC) == 0
        assert terminal.is_restored()


def test_the_screen_outlasts_the_daemon_and_a_signal_gives_it_back(daemon, terminal):
    daemon.start(config())
    with terminal.top(daemon) as process:
        terminal.until("no pod has an interface")
        daemon.process.send_signal(signal.SIGSTOP)
        os.write(terminal.fd, b"\x03")
        terminal.until(re.escape(LEAVE))
        assert (process.wait(PATIENCE_SEC), terminal.is_restored()) == (0, True)
    daemon.process.send_signal(signal.SIGCONT)
    with terminal.top(daemon) as process:
        terminal.until("no pod has an interface")
        daemon.stop()
        terminal.until("vfplugd is not running")
        process.terminate()
        terminal.until(re.escape(LEAVE))
        assert (process.wait(PATIENCE_SEC), terminal.is_restored()) == (0, True)


def test_a_name_cannot_reach_the_terminal(daemon, terminal):
    """From a mock, since the daemon may refuse such a name."""
    daemon.runtime_dir.mkdir()
    answer = f'HTTP/1.0 200 OK\r\n\r\nvfplug_attachment_info{{pod="{ODD_NAME}"}} 1\n'.encode()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(daemon.runtime_dir / "metrics.sock"))
        listener.listen()
        listener.settimeout(PATIENCE_SEC)
        with terminal.top(daemon):
            for _ in range(2):
                with listener.accept()[0] as client:
                    client.recv(4096)
                    client.sendall(answer)
            assert ODD_NAME not in terminal.until(r"/c\\x1b\]0;x\\x07( +-){7}\r\n")


@pytest.mark.parametrize(("word", "status", "message"), [
    ("--count=1", 1, "vfplugd is not running"), ("--count=0", 2, "whole number"),
    ("--interval=nan", 2, "takes seconds"), ("--interval=5m", 2, "takes seconds")])
def test_it_says_why_it_cannot_start(daemon, word, status, message):
    done = daemon.ctl("top", word, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
