# SPDX-License-Identifier: Apache-2.0
"""Configurations that load, and are probably not meant."""
import json

import pytest

from harness.daemon import BUILD, ROOT
from harness.shell import run

POLICY = """\
pools: [{name: p, selectors: {pfNames: [ens1]}}]
policies:
- name: web
  interfaces: [{pool: p%s}]
  match:
    namespaces: [%s]
    %s
"""


def check(file, *words):
    return [warning.removeprefix(f"{file}:") for warning in json.loads(
        run(BUILD / "vfplugctl", "check", "--json", file, *words).stdout)["warnings"]]


@pytest.fixture
def warnings(tmp_path):
    def warnings(text, *words):
        (tmp_path / "main.yaml").write_text(text)
        return check(tmp_path / "main.yaml", *words)
    return warnings


def expression(key, values):
    return f"matchExpressions: [{{key: {key}, operator: NotIn, values: {values}}}]"


@pytest.mark.parametrize("match, start", [
    ('matchLabels: {network: "fast, slow"}', "7:28: no Kubernetes pod can have a label with"),
    ('matchLabels: {"net work": fast}', '7:19: no Kubernetes pod can have the label "net work"'),
    ("matchLabels: {a: %s}" % ("x" * 64), "7:22: no Kubernetes pod"),
    ("matchLabels: {a: ~}", "7:22: no Kubernetes pod"),
    ("matchLabels: {a: fast-}", "7:22: no Kubernetes pod"),
    ("matchLabels: {Example.com/a: b}", "7:19: no Kubernetes pod"),
    ("matchLabels: {a/b/c: d}", "7:19: no Kubernetes pod"),
    ("matchLabels: {/a: d}", "7:19: no Kubernetes pod"),
    ("matchLabels: {%s/a: d}" % ("x" * 254), "7:19: no Kubernetes pod"),
    (expression("a b", "[c]"), "7:30: no Kubernetes pod"),
    (expression("a", "[b, c d]"), "7:62: no Kubernetes pod"),
    (expression("a", "c*"), "7:58: no Kubernetes pod")])
def test_a_label_that_no_pod_can_have_counts_only_where_pods_are_meant(warnings, match, start):
    for namespaces in ("ml", '_local, "*"'):
        found, = warnings(POLICY % ("", namespaces, match))
        assert found.startswith(start)
    assert warnings(POLICY % ("", "_local", match)) == []


@pytest.mark.parametrize("namespaces", ["ml", "_local"])
@pytest.mark.parametrize("match", [
    "matchLabels: {network: }", "matchLabels: {network}",
    "matchExpressions:\n    - key: network\n      operator: In\n      values:\n      - a\n      -"])
def test_a_forgotten_value_counts_everywhere(warnings, namespaces, match):
    found, = warnings(POLICY % ("", namespaces, match))
    assert 'the label "network" has no value' in found


@pytest.mark.parametrize("match", [
    'matchLabels: {a: "", example.com/B_c.d: 1.0, e: true, f: %s}' % ("x" * 63),
    "matchLabels: {io.kubernetes.pod.name: %s, vfplug.io/netns: _a}" % ("x" * 70),
    "matchExpressions: {key: a, operator: Exists, values: }"])
def test_good_labels_pass(warnings, match):
    assert warnings(POLICY % ("", "ml", match)) == []


def test_the_keys_of_metrics_and_of_requests_count_too(warnings):
    def text(namespace, annotation):
        return (POLICY % (f", podRequest: {{annotation: {annotation}}}", namespace, "")
                + "metrics: {podLabels: [app, app_]}")
    request, label = warnings(text("ml", "my net"))
    assert request.startswith('4:51: no Kubernetes pod can have the annotation "my net"')
    assert label.startswith('8:28: no Kubernetes pod can have the label "app_"')
    assert warnings(text("ml", "Example.com/net")) == [label]
    assert warnings(text("_local", "my net")) == []


def test_a_guid_needs_a_kernel_driver(warnings):
    text = POLICY % (", guid: 0x0200000000000001", "ml", "")
    assert warnings(text) == []
    found, = warnings(text.replace("name: p,", "name: p, deviceType: vfio-pci,"))
    assert found.startswith("4:26: guid is never set") and "vfio-pci" in found


@pytest.mark.parametrize("text", ["", "# pools:\n", "---\n", "{}"])
def test_an_empty_file_offers_nothing_unless_conf_d_has_pools(warnings, tmp_path, text):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/a.yaml").write_text("attachTimeout: 5s")
    found, = warnings(text)
    assert found.startswith("1:1: ") and "nothing is offered" in found
    (tmp_path / "conf.d/b.yaml").write_text("nodes: [a]\n" + POLICY.splitlines()[0])
    assert warnings(text, "--node=a") == warnings(text, "--node=b") == []


@pytest.mark.parametrize("file", ["packaging/vfplug.yaml", "packaging/kubernetes/vfplug.yaml"])
def test_the_packaged_files_are_meant_as_they_are(file):
    assert check(ROOT / file) == []
