# SPDX-License-Identifier: Apache-2.0
"""What vfplugctl makes of nodeSelector, namespaceSelector and live, without a daemon."""
import json

import pytest

from harness.daemon import BUILD
from harness.shell import run

API = "sources: {api: true}\n"
CARD = "nodeSelector: {matchLabels: {card: %s}}"
POOL = "pools: [{name: p, selectors: {pfNames: a}}]\n"
POLICY = "policies: [{name: q, %s, interfaces: {pool: p}}]\n"
ML = POLICY % "match: {namespaces: ml}"
TEAMS = POLICY % "match: {namespaceSelector: {matchLabels: {team: radio}}}"


@pytest.fixture
def ctl(tmp_path):
    def call(words, main, *files):
        (tmp_path / "conf.d").mkdir(exist_ok=True)
        (tmp_path / "main.yaml").write_text(main)
        for number, text in enumerate(files):
            (tmp_path / f"conf.d/{number}.yaml").write_text(text)
        option = [] if words.startswith("check") else ["--config"]
        result = run(BUILD / "vfplugctl", *words.split(), *option, tmp_path / "main.yaml",
                     check=False)
        return result.stdout + result.stderr
    return call


@pytest.mark.parametrize("files, message", [
    ([POOL + TEAMS], "main.yaml:2:49: namespaceSelector needs labels from the Kubernetes API"),
    ([POOL + POLICY % "live: true, match: {namespaces: ml}"], "live needs labels"),
    (["", CARD % "a"], "0.yaml:1:15: nodeSelector needs labels"),
    ([API + CARD % "a"], "nodeSelector is not allowed in the main file"),
    ([API, API + CARD % "a"], "sources.api cannot be in a file with a nodeSelector"),
    ([API, "nodeSelector: {}"], "nodeSelector is empty"),
    ([API, "nodeSelector: {card: a}"], 'unknown key "card" in nodeSelector'),
    ([API + POOL + POLICY % "match: {namespaceSelector: }"], "namespaceSelector is empty"),
    ([API + POOL + POLICY % "match: {matchLabels: {a: b}}"], "namespaces is missing in match"),
    ([API, CARD % "a" + "\nattachTimeout: never"], "attachTimeout cannot be"),
    ([API + POOL, POOL + CARD % "a"], 'the pool "p" is already defined'),
])
def test_mistakes_show_whatever_the_nodes_labels(ctl, files, message):
    for words in "check", "check --node-label card=b":
        assert message in ctl(words, *files)


def test_the_first_pool_of_a_name_that_suits_the_node_is_its_own(ctl):
    pools = ("pools:\n- {name: p, selectors: {pfNames: a}, numVfs: 2, %s}\n" % (CARD % "a")
             + "- {name: p, selectors: {pfNames: a}, numVfs: 4, %s}\n" % (CARD % "b")
             + "- {name: p, mode: hostDevice, selectors: {ifNames: b}}\n"
             + "- {name: unused, selectors: {pfNames: a}, numVfs: 2, %s}\n" % (CARD % "a"))
    config = API + pools + ML.replace("pool: p", "pool: p, vlan: 5")
    assert "is valid: 2 pools" in ctl("check --node-label card=a", config)
    assert "is valid: 1 pool," in ctl("check --node-label card=b", config)
    assert '"p" is a hostDevice pool' in ctl("check --node-label card=c", config)
    assert json.loads(ctl("check --json", config))["undecided"]


@pytest.mark.parametrize("options, answer", [
    ("--namespace ml --node-label card=a --namespace-label team=radio", "would get"),
    ("--namespace ml --node-label card=b --namespace-label team=radio", "does not match this node"),
    ("--namespace ml --namespace-label team=radio", "the node's labels are not known"),
    ("--namespace ml --node-label card=a --namespace-label team=web", 'must be "radio"'),
    ("--namespace ml --node-label card=a", "give its labels with --namespace-label"),
    ("--node-label card=a --namespace-label team=radio", "is only for pods"),
])
def test_explain_assumes_no_label(ctl, options, answer):
    assert answer in ctl(f"explain {options}", API + TEAMS, POOL + CARD % "a")


def test_the_admission_policy_of_one_node_needs_its_labels(ctl):
    files = API + ML, POOL + CARD % "a"
    assert "give the node's labels" in ctl("admission-policy --node n", *files)
    for options in "", "--node-label card=a":
        assert "vfplug.io/p" in ctl(f"admission-policy {options}", *files)
