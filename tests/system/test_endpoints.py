# SPDX-License-Identifier: Apache-2.0
"""The HTTP side of the metrics: probes, gzip, TLS and the token."""
import gzip
import http.client
import signal
import ssl
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Iterator, Optional

import pytest

from harness import veth
from harness.daemon import Daemon
from harness.net import Json, Namespaces, ip
from harness.shell import run, wait_for

# On the sandbox's own loopback link, and yet no loopback address.
OUTER = "198.51.100.1"
PORT = 9809
TOKEN = "s3cret-token"


def ask(path: str, headers: Optional[dict[str, str]] = None, method: str = "GET",
        trust: Optional[Path] = None, host: str = "127.0.0.1") -> tuple[int, Json, bytes]:
    connection = (http.client.HTTPSConnection(OUTER, PORT, timeout=30,
                                              context=ssl.create_default_context(cafile=trust))
                  if trust else http.client.HTTPConnection(host, PORT, timeout=30))
    with closing(connection):
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, dict(response.headers), response.read()


def bearer(token: str = TOKEN) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def issue(home: Path, name: str) -> Path:
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{OUTER}", "-days", 1,
        "-keyout", home / f"{name}.key", "-out", home / f"{name}.crt")
    return home / f"{name}.crt"


@pytest.fixture
def secured(daemon: Daemon) -> Iterator[Json]:
    """A config with a plain listener on loopback, and one with TLS and a token."""
    ip(f"address add {OUTER}/32 dev lo")
    issue(daemon.home, "tls")
    (daemon.home / "token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    yield veth.config(metrics={"listen": [f"127.0.0.1:{PORT}", f"{OUTER}:{PORT}"], "tls": {
        "certFile": str(daemon.home / "tls.crt"), "keyFile": str(daemon.home / "tls.key"),
        "bearerTokenFile": str(daemon.home / "token")}})
    ip(f"address delete {OUTER}/32 dev lo")


def test_gzip_is_sent_only_to_those_who_accept_it(daemon: Daemon) -> None:
    daemon.start(veth.config(metrics={"listen": [f"127.0.0.1:{PORT}"]}))
    _, headers, plain = ask("/metrics")
    assert headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert b"vfplug_build_info" in plain

    for accepted in ("gzip", "deflate, GZip;q=0.5", "zstd,gzip ; q=1.0,identity"):
        _, headers, body = ask("/metrics", {"Accept-Encoding": accepted})
        assert (headers["Content-Encoding"], gzip.decompress(body)) == ("gzip", plain)
        assert len(body) < len(plain) and headers["Vary"] == "Accept-Encoding"
        _, head, nothing = ask("/metrics", {"Accept-Encoding": accepted}, "HEAD")
        assert (head["Content-Length"], nothing) == (str(len(body)), b"")
    for accepted in ("", "br", "gzip;q=0", "br;q=1, gzip; q=0.000", "gzipped", ",,"):
        _, headers, body = ask("/metrics", {"Accept-Encoding": accepted})
        assert "Content-Encoding" not in headers and body == plain


def test_a_stopping_daemon_is_healthy_and_not_ready(daemon: Daemon, wire: veth.Wire,
                                                    namespaces: Namespaces) -> None:
    wire.plug()
    daemon.start(veth.config(metrics={"listen": [f"127.0.0.1:{PORT}"]}))
    assert [ask(path)[::2] for path in ("/healthz", "/readyz")] == [(200, b"ok\n")] * 2
    assert ask("/readyz", method="HEAD")[::2] == (200, b"")
    assert ask("/healthz", method="DELETE")[0] == 405

    daemon.set_faults("pause attach/up")
    with subprocess.Popen(daemon.ctl_words("attach", "--name=a", "--label=net=fast", "--netns",
                                           f"/run/netns/{namespaces.add('a')}")):
        try:
            wait_for((daemon.runtime_dir / "paused").exists, "the attach to pause")
            assert daemon.process
            daemon.process.send_signal(signal.SIGTERM)
            wait_for(lambda: ask("/readyz")[0] == 503, "readiness to end")
            assert ask("/healthz")[0] == 200
        finally:
            daemon.set_faults()
    assert daemon.wait_exit() == 0


def test_tls_and_the_token_guard_the_listener_that_is_not_local(daemon: Daemon,
                                                                secured: Json) -> None:
    daemon.start(secured)
    trust = daemon.home / "tls.crt"

    status, _, body = ask("/metrics", {**bearer(), "Accept-Encoding": "gzip"}, trust=trust)
    assert status == 200 and b"vfplug_build_info" in gzip.decompress(body)
    for wrong in ({}, bearer(""), bearer(TOKEN[:-1]), bearer(TOKEN + "x"), bearer(TOKEN.upper()),
                  {"Authorization": f"Basic {TOKEN}"}):
        status, headers, body = ask("/metrics", wrong, trust=trust)
        assert (status, headers["WWW-Authenticate"]) == (401, "Bearer") and b"vfplug_" not in body
    assert [ask(path, trust=trust)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        ask("/metrics", bearer(), host=OUTER)
    assert ask("/metrics")[0] == 200 and "vfplug_build_info" in daemon.metrics()
    assert TOKEN not in daemon.log()


def test_a_reload_renews_the_files_or_keeps_the_old_ones(daemon: Daemon, secured: Json) -> None:
    daemon.start(secured)
    home = daemon.home
    old = home / "old.crt"
    old.write_bytes((home / "tls.crt").read_bytes())
    new = issue(home, "new")

    (home / "tls.crt").write_bytes(new.read_bytes().replace(b"\n", b"\r\n"))
    assert "not a certificate and its" in daemon.ctl("reload", check=False).stderr
    assert ask("/metrics", bearer(), trust=old)[0] == 200

    (home / "new.key").rename(home / "tls.key")
    (home / "token").write_text("second")
    daemon.ctl("reload")
    assert ask("/metrics", bearer(), trust=new)[0] == 401
    assert ask("/metrics", bearer("second"), trust=new)[0] == 200

    del secured["metrics"]["tls"]
    daemon.configure(secured)
    daemon.ctl("reload")
    assert ask("/metrics", host=OUTER)[0] == 200


@pytest.mark.parametrize("name, contents, cause", [
    ("token", b" \n", "bearerTokenFile: .* is empty"),
    ("token", b"one\ntwo\n", "must be one line"),
    ("token", "secret".encode("utf-16"), "not ASCII or UTF-8"),
    ("tls.key", None, "keyFile: cannot read .*No such file"),
    ("tls.crt", b"hello", "not a certificate")])
def test_a_file_that_cannot_be_used_stops_the_start(daemon: Daemon, secured: Json, name: str,
                                                    contents: Optional[bytes], cause: str) -> None:
    (daemon.home / name).unlink()
    if contents:
        (daemon.home / name).write_bytes(contents)
    with pytest.raises(AssertionError, match=cause):
        daemon.start(secured)
    assert daemon.wait_exit() == 1
