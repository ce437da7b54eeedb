# SPDX-License-Identifier: Apache-2.0
"""`vfplugctl report` and `vfplugctl log-level`."""
import json
import stat
import subprocess
from contextlib import closing

from harness.bench import Container
from harness.control import encode, refusal, refused_attach, send
from harness.veth import config, policy

SECRET = "s3cr3t"
IPAM = {"type": "talkative", "ranges": [[{"subnet": "192.0.2.0/24", "pin": 987654321}]],
        "etcd_password": f"{SECRET}-1", "anything": {"deep": [f"{SECRET}-2"]},
        "address": f"https://user:{SECRET}-3@example.invalid/a?key={SECRET}-4"}


def report(daemon):
    text = daemon.ctl("report", "-", "--config", daemon.config_file).stdout
    assert SECRET not in text and "987654321" not in text
    return json.loads(text)


def test_it_has_the_loaded_config_and_the_rest(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(mtu=1400)))
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.configure(config(policy(mtu=1300)))

    found = json.loads(daemon.ctl("report", "-").stdout)

    assert found["versions"]["vfplugd"] == daemon.ctl("--version").stdout.split()[1]
    assert found["config_loaded"]["files"] == [str(daemon.config_file)]
    assert found["config_loaded"]["config"]["policies"] == [policy(mtu=1400)]
    assert found["config_on_disk"]["config"]["policies"] == [policy(mtu=1300)]
    assert found["status"]["devices"] == daemon.status()["devices"]
    assert any("on disk" in finding["message"] for finding in found["doctor"]["findings"])
    assert [line.split(" ", 1)[1] for line in found["log"]] == daemon.log().splitlines()


def test_it_has_no_secrets(daemon, wire, namespaces):
    wire.plug()
    plugin = daemon.home / "talkative"
    plugin.write_text('#!/bin/sh\n[ "$CNI_COMMAND" = VERSION ] && exec echo \'{"supportedVersions":'
                      '["1.0.0"]}\'\n[ "$CNI_COMMAND" = DEL ] && exit\ncat >&2; exit 1\n')
    plugin.chmod(0o755)
    daemon.configure(config(policy(ipam=IPAM, podRequest={"annotation": "x/net", "allow": "mac"}),
                            cniPath=str(daemon.home),
                            sources={"nri": False, "namedNetns": {"names": ["none"]}}))
    daemon.config_file.write_text(f"# {SECRET}-5\n{daemon.config_file.read_text()}")
    daemon.start()
    assert SECRET in refused_attach(daemon, namespaces.add("a"), "net=fast")
    annotations = {"net": "fast", "x/net": f'[{{"mac": "{SECRET}-6"}}]', "y": f"{SECRET}-7"}
    with closing(Container(daemon, "c")) as container:
        state = {"id": "c", "pid": container.process.pid, "annotations": annotations}
        assert not send(daemon, encode("hook", engine="runc", stage="createRuntime",
                                       state=state)).answer()["ok"]
    assert f"{SECRET}-6" in daemon.log()
    daemon.config_file.write_text(f"password: *{SECRET}-8\n")
    assert SECRET in refusal(daemon, "reload")

    found = report(daemon)

    assert found["config_loaded"]["config"]["policies"][0]["interfaces"][0]["ipam"] == {
        "type": "talkative", "ranges": [[{"subnet": "192.0.2.0/24", "pin": "(redacted)"}]],
        "etcd_password": "(redacted)", "anything": "(redacted)",
        "address": "https://(redacted)@example.invalid/a?(redacted)"}
    assert any(line.endswith("talkative failed: (redacted)") for line in found["log"])
    assert "vfplug.yaml:1:11" in found["status"]["config"]["reason"]


def test_it_has_no_secret_sysctls_or_labels(daemon, wire, namespaces):
    wire.plug()
    labelled = {**policy("labelled"), "match": {
        "namespaces": ["ml"], "matchLabels": {"example.com/Token": f"{SECRET}-1", "team": "a"},
        "matchExpressions": [{"key": "api-key", "operator": "In", "values": [f"{SECRET}-2"]}]}}
    daemon.start(config(policy(sysctls={"ipv6.stable_secret": f"{SECRET}-3"}), labelled))
    assert SECRET in refused_attach(daemon, namespaces.add("a"), "net=fast")

    first, second = report(daemon)["config_loaded"]["config"]["policies"]

    assert first["interfaces"][0]["sysctls"] == {"ipv6.stable_secret": "(redacted)"}
    assert second["match"]["matchLabels"] == {"example.com/Token": "(redacted)", "team": "a"}


def test_it_is_of_use_while_the_daemon_is_down(daemon, wire, namespaces):
    wire.plug()
    daemon.start(config(policy(addresses=["192.0.2.7/24"]), policy("other", ipam=IPAM)))
    daemon.attach(namespaces.add("a"), "net=fast")
    daemon.kill()

    found = report(daemon)

    assert "not running" in found["status"]["error"] and found["doctor"]["findings"]
    assert len(found["config_on_disk"]["config"]["policies"]) == 2
    assert [(lease["device"], lease["workload"]) for lease in found["leases"]] \
        == [("dev0", "_local/a")]


def test_the_file_is_private_and_replaces_nothing(daemon, tmp_path):
    daemon.start(config())
    subprocess.run(daemon.ctl_words("report"), cwd=tmp_path, check=True)
    file, = tmp_path.glob("vfplug-report-*.json")
    written = file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and json.loads(written)["log"]
    (tmp_path / "link").symlink_to(tmp_path / "absent")

    for path in (file, tmp_path / "link"):
        assert "exists" in refusal(daemon, "report", path)
    assert "cannot create" in refusal(daemon, "report", tmp_path / "absent/file")
    assert file.read_text() == written and not (tmp_path / "absent").exists()


def test_only_the_last_lines_are_kept(daemon):
    daemon.start(config())
    daemon.configure({"metrics": {"listen": [], "tls": {"certFile": "/none" * 150,
                                                        "keyFile": "/none"}}})
    for _ in range(200):
        send(daemon, encode("reload")).answer()
    daemon.ctl("log-level", "debug")
    lines = report(daemon)["log"]
    assert 30000 < sum(map(len, lines)) < 65536
    assert "keeping the old" in lines[0] and any("now debug" in line for line in lines)


def test_the_level_changes_without_a_restart_and_keeps_the_history(daemon, wire, namespaces):
    def logged_by_reload():
        before = len(daemon.log())
        daemon.ctl("reload")
        return daemon.log()[before:]
    wire.plug()
    # A file there that is no namespace is worth only a debug line.
    (daemon.home / "netns").mkdir()
    (daemon.home / "netns/plain").touch()
    daemon.start(config(policy(), {**policy("all"), "match": {
        "namespaces": "*", "matchLabels": {"vfplug.io/netns": "plain"}}}, sources={
            "nri": False, "namedNetns": {"dir": str(daemon.home / "netns"), "names": ["*"]}}))
    assert daemon.ctl("log-level").stdout == "info\n" and "plain" not in logged_by_reload()
    assert daemon.ctl("log-level", "debug").stdout == "debug\n" and "plain" in logged_by_reload()
    assert daemon.ctl("log-level", "error").stdout == "error\n" and logged_by_reload() == ""
    daemon.attach(namespaces.add("a"), "net=fast")
    assert "event=attached" in daemon.log()

    assert daemon.ctl("log-level", "loud", check=False).returncode == 2
    assert "info or debug" in send(daemon, encode("log-level", level="loud")).answer()["error"]
    assert daemon.ctl("log-level").stdout == "error\n"
