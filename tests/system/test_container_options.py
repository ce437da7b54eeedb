# SPDX-License-Identifier: Apache-2.0
"""The options for a daemon in a container: --watch-config, --node-name and the metrics address."""
import json
import shutil
from urllib.request import urlopen

import pytest

from harness.daemon import sample
from harness.shell import run, wait_for


def start(daemon, *options, config=None):
    words = daemon.words()
    daemon.words = lambda: [*words, *options]
    daemon.start(config or {})


def pool(name, **more):
    return json.dumps({"pools": [{"name": name, "selectors": {"pfNames": [name]}}], **more})


def wait_pools(daemon, *names):
    wait_for(lambda: tuple(each["name"] for each in daemon.status()["pools"]) == names,
             f"the pools {names}")


def project(folder, **files):
    """Updates a folder in the way that the kubelet does a ConfigMap's volume."""
    data = folder / "..data"
    old = data.resolve() if data.exists() else None
    new = folder / f"{old.name if old else '..'}x"
    new.mkdir(parents=True)
    for name, text in files.items():
        (new / f"{name}.yaml").write_text(text)
    (folder / "..data_tmp").symlink_to(new.name)
    (folder / "..data_tmp").rename(data)
    for file in new.iterdir():
        if not (folder / file.name).is_symlink():
            (folder / file.name).symlink_to(f"..data/{file.name}")
    for link in folder.glob("*.yaml"):
        if not link.exists():
            link.unlink()
    if old:
        shutil.rmtree(old)


def test_a_configmap_volume_is_followed_through_every_kind_of_change(daemon):
    folder = daemon.home / "conf.d"
    project(folder, a=pool("one"))
    start(daemon, "--watch-config")
    # Of the same size, and behind the same link.
    project(folder, a=pool("two"))
    wait_pools(daemon, "two")
    project(folder, a="pools: 1")
    wait_for(lambda: sample(daemon.metrics(), "vfplug_config_last_reload_successful") == 0,
             "the reload to fail")
    wait_pools(daemon, "two")
    project(folder, b=pool("three"), c=pool("four"))
    wait_pools(daemon, "three", "four")
    assert (daemon.log().count("reloaded"), daemon.log().count("keeping the old")) == (2, 1)


def test_the_main_file_is_watched_and_so_is_a_conf_d_that_comes_later(daemon):
    start(daemon, "--watch-config")
    daemon.configure(json.loads(pool("one")))
    wait_pools(daemon, "one")
    project(daemon.home / "conf.d", a=pool("two"))
    wait_pools(daemon, "one", "two")


def test_nodes_are_matched_against_the_given_name(daemon):
    project(daemon.home / "conf.d", a=pool("mine", nodes=["gpu-*"]), b=pool("not", nodes=["cpu-*"]))
    start(daemon, "--node-name", "gpu-7.example.com")
    wait_pools(daemon, "mine")


def test_metrics_addresses_replace_those_of_the_config_for_good(daemon):
    start(daemon, "--metrics-addresses=127.0.0.2,::1,127.0.0.2", "--metrics-port=9901",
          config={"metrics": {"listen": [":9901"]}})
    daemon.ctl("reload")
    listening = sorted(line.split()[3] for line in run("ss", "-Hltn").stdout.splitlines())
    assert listening == ["127.0.0.2:9901", "[::1]:9901"]
    with urlopen("http://[::1]:9901/metrics", timeout=30) as response:
        assert b"vfplug_config_last_reload_successful 1" in response.read()


@pytest.mark.parametrize("options, message", [
    (["--node-name="], "--node-name is empty"),
    (["--hook-path=vfplug-hook"], "must be an absolute path"),
    (["--hook-path=" + "/x" * 2048], "of less than 4096 bytes"),
    (["--metrics-addresses=127.0.0.1,$(NODE_IP)"], "'$(NODE_IP)' is not an IP address"),
    (["--metrics-addresses=127.0.0.1,"], "'' is not an IP address"),
    (["--metrics-addresses=::1", "--metrics-port=0"], "'0' is not from 1 to 65535"),
    (["--metrics-addresses=::1", "--metrics-port=65536"], "'65536' is not from 1 to 65535"),
    (["--metrics-port=9901"], "needs --metrics-addresses"),
])
def test_a_bad_option_is_refused_by_name(daemon, options, message):
    result = run(*daemon.words(), *options, check=False)
    assert result.returncode == 2 and message in result.stderr
