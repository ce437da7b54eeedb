# SPDX-License-Identifier: Apache-2.0
"""sources.api in the daemon: its credentials, and what it says when something is wrong."""
import base64
import shutil
import socket
from pathlib import Path

import pytest

from harness.apiserver import NODES, kubeconfig, make_authority
from harness.daemon import sample
from harness.shell import run, wait_for

SECRET = "s3cr3t-s3cr3t"


def start(daemon, source):
    daemon.arguments = ["--node-name=n1"]
    daemon.start({"sources": {"nri": False, "api": source}})


def row(daemon):
    return {each["name"]: each for each in daemon.status()["sources"]}.get("api")


def wait_connected(daemon):
    wait_for(lambda: row(daemon) == {"name": "api", "connected": True}, "the API server", 60)


def wait_reason(daemon, text):
    return wait_for(lambda: text in (found := row(daemon)).get("reason", "") and found,
                    f"the reason {text!r}", 60)


def inline(user):
    return {f"{key}-data": base64.b64encode(Path(path).read_bytes()).decode()
            for key, path in user.items()}


def test_libcurl_comes_only_with_the_source_and_reloads_turn_it_on_and_off(api, daemon):
    access = api.access("n1")
    start(daemon, False)
    maps = Path(f"/proc/{daemon.process.pid}/maps")
    assert "libcurl" not in maps.read_text() and row(daemon) is None

    for _ in range(2):
        daemon.configure({"sources": {"nri": False, "api": access.source}})
        daemon.ctl("reload")
        wait_connected(daemon)
        assert "libcurl" in maps.read_text()
        assert sample(daemon.metrics(), "vfplug_source_connected", source="api") == 1
        daemon.configure({})
        daemon.ctl("reload")
        wait_for(lambda: not access.links, "the connections to end")


def test_an_outage_and_a_missing_node_show_and_pass(api, daemon):
    access = api.access("n1", certificate=True)
    start(daemon, access.source)
    wait_connected(daemon)
    api.delete(f"{NODES}/n1")
    assert wait_reason(daemon, "the cluster has no Node n1")["connected"]
    access.cut()
    assert not wait_reason(daemon, "cannot watch nodes")["connected"]
    assert sample(daemon.metrics(), "vfplug_source_connected", source="api") == 0
    api.add_node("n1")
    access.restore()
    wait_connected(daemon)


def test_a_service_account_and_its_next_token(api, daemon, monkeypatch, request):
    access = api.access("n1")
    folder = Path("/run/secrets/kubernetes.io/serviceaccount")
    folder.mkdir(parents=True)
    request.addfinalizer(lambda: shutil.rmtree("/run/secrets"))
    shutil.copy(api.ca_file, folder / "ca.crt")
    (folder / "namespace").write_text("vfplug")
    (folder / "token").write_text("expired")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "localhost")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(access.port))
    start(daemon, True)
    wait_reason(daemon, "HTTP 401")
    shutil.copy(access.token_file, folder / "token")
    wait_connected(daemon)


def test_403_is_named_until_a_new_certificate_mends_it(api, daemon):
    access = api.access("n1")

    def become(subject):
        access.kubeconfig.write_text(kubeconfig(
            {"server": access.cluster["server"] + "/",
             **inline({"certificate-authority": api.ca_file})},
            inline(api.certificate(access.folder, subject))))
    become("/CN=stranger")
    start(daemon, access.source)
    wait_reason(daemon, "cannot list nodes: HTTP 403")
    assert "cannot list nodes" in daemon.ctl("status").stdout
    doctor = daemon.ctl("doctor", "--config", daemon.config_file, check=False)
    assert doctor.returncode != 0 and "cannot list nodes" in doctor.stdout
    assert "RBAC" in doctor.stdout
    become("/O=vfplug:nodes/CN=vfplug:node:n1")
    daemon.ctl("reload")
    wait_connected(daemon)


def test_a_report_has_no_credentials(api, daemon):
    access = api.access("n1", certificate=True)
    user = {**inline(access.user), "token": api.token("n1")}
    access.kubeconfig.write_text(kubeconfig(access.cluster, user))
    daemon.arguments = ["--node-name=n1", "--debug"]
    daemon.start({"sources": {"nri": False, "api": access.source}})
    wait_connected(daemon)
    report = daemon.ctl("report", "-").stdout
    assert "connected to the API server" in report
    key = Path(access.user["client-key"]).read_text().splitlines()[1]
    for secret in (key, *user.values()):
        assert secret[-40:] not in report + daemon.log()


def test_a_server_of_another_authority_gets_no_request(api, daemon):
    access = api.access("n1")
    other = str(make_authority(access.folder, "other")[0])
    access.kubeconfig.write_text(kubeconfig({**access.cluster, "certificate-authority": other},
                                            access.user))
    start(daemon, access.source)
    assert not wait_reason(daemon, "certificate")["connected"]


def test_bad_credentials_are_named_without_being_quoted_and_stop_nothing(daemon, monkeypatch):
    file = daemon.home / "kubeconfig"
    server, user = {"server": "https://127.0.0.1:1"}, {"token": SECRET}
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    start(daemon, True)
    wait_reason(daemon, "outside a pod, sources.api needs a kubeconfig")
    daemon.configure({"sources": {"nri": False, "api": {"kubeconfig": str(file)}}})
    daemon.ctl("reload")
    wait_reason(daemon, f"cannot read {file}")
    for text, reason in [
            (f"{SECRET}: 1\n{SECRET}: 2", f"{file}:2:1: not valid YAML"),
            (SECRET, "is not a kubeconfig"),
            (f"current-context: {SECRET}", "current-context names no entry of contexts"),
            (kubeconfig(server, {"exec": {"command": SECRET}}), "exec is not supported"),
            (kubeconfig(server, {"auth-provider": {"name": SECRET}}), "auth-provider is not"),
            (kubeconfig({**server, "insecure-skip-tls-verify": True}, user), "insecure-skip"),
            (kubeconfig({"server": "http://127.0.0.1:1"}, user), "server must be https://"),
            (kubeconfig(server, {"token": f"{SECRET}\r\nX: y"}), "is not one word"),
            (kubeconfig({"server": f"https://a:{SECRET}@127.0.0.1:1"}, user), "server must be"),
            (kubeconfig(server, {"client-key-data": SECRET}), "client-key-data is not base64"),
            (kubeconfig(server, {"client-key": "key"}), "need each other"),
            (kubeconfig(server, {"tokenFile": "."}), "is not a regular file"),
            (kubeconfig({**server, "certificate-authority": "kubeconfig"}, user),
             f"{file} is not PEM"),
            (kubeconfig({**server, "certificate-authority-data": "anVuaw=="}, user),
             "what it has for a certificate or a key is not PEM"),
            (kubeconfig(server, {}), "the user has no token")]:
        file.write_text(text)
        daemon.ctl("reload")
        wait_reason(daemon, reason)
    assert SECRET not in daemon.ctl("report", "-").stdout + daemon.log()


@pytest.fixture
def silent_resolver(isolated, tmp_path):
    """The sandbox's only name server, which never answers."""
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    run("mount", "--bind", tmp_path / "resolv.conf", "/etc/resolv.conf")
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as server:
            server.bind(("127.0.0.1", 53))
            server.settimeout(30)
            yield server
    finally:
        run("umount", "/etc/resolv.conf")


def test_a_name_that_does_not_resolve_holds_up_neither_a_reload_nor_the_end(silent_resolver,
                                                                            daemon):
    file = daemon.home / "kubeconfig"
    file.write_text(kubeconfig({"server": "https://api.test"}, {"token": SECRET}))
    start(daemon, {"kubeconfig": str(file)})
    assert b"\3api\4test" in silent_resolver.recv(512)
    daemon.configure({})
    daemon.ctl("reload")
    assert row(daemon) is None
    daemon.stop()
