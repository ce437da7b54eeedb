# SPDX-License-Identifier: Apache-2.0
"""The Helm chart, and that it says what the plain manifests say."""
import json
import os
import re
import shutil

import pytest
import yaml

from harness.apiserver import MANIFESTS, program
from harness.daemon import BUILD, ROOT
from harness.shell import run

CHART = ROOT / "packaging/helm"


def helm(*words, check=True):
    return run(program("helm"), *words, check=check)


def render(*words, namespace="vfplug"):
    return helm("template", "vfplug", CHART, "--namespace", namespace, *words).stdout


def objects(text):
    """By kind and name, without what has no meaning: the order of mounts, a config's comments."""
    found = {(each["kind"], each["metadata"]["name"]): each
             for each in yaml.safe_load_all(text) if each and each["kind"] != "Namespace"}
    for (kind, _), each in found.items():
        # kustomize does not know that these have none.
        if kind.startswith("ValidatingAdmissionPolicy"):
            each["metadata"].pop("namespace", None)
        for rule in each.get("spec", {}).get("validations", []):
            rule["expression"] = " ".join(rule["expression"].split())
    pod = found["DaemonSet", "vfplug"]["spec"]["template"]["spec"]
    for items in pod["volumes"], pod["containers"][0]["volumeMounts"]:
        items.sort(key=lambda item: item["name"])
    files = found["ConfigMap", "vfplug"]["data"]
    for name, config in files.items():
        files[name] = {key: value for key, value in yaml.safe_load(config).items() if value}
    return found


def test_lint_passes_and_the_version_is_the_daemons():
    helm("lint", "--strict", CHART, "--set=metrics.podMonitor=true,dra.enabled=true")
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"]
    assert chart["version"] in run(BUILD / "vfplugd", "--version").stdout.split()


@pytest.mark.parametrize("components, values, namespace", [
    ([], "api.enabled=false", "vfplug"),
    (["api"], "api.enabled=true", "vfplug"),
    (sorted(path.parent.name for path in MANIFESTS.glob("*/kustomization.yaml")),
     "cni.enabled=true,dra.enabled=true,metrics.podMonitor=true,whereabouts=true,spiderpool=true,"
     "podResourcesDir=/var/lib/k0s/kubelet/pod-resources", "elsewhere")])
def test_the_chart_and_the_plain_manifests_agree(tmp_path, components, values, namespace):
    base = os.path.relpath(MANIFESTS, tmp_path)
    (tmp_path / "kustomization.yaml").write_text(json.dumps({
        "namespace": "" if namespace == "vfplug" else namespace, "resources": [base],
        "components": [f"{base}/{name}" for name in components]}))
    plain = objects(run(program("kubectl"), "kustomize", tmp_path).stdout)
    assert objects(render(f"--set={values}", namespace=namespace)) == plain
    assert (("ServiceAccount", "vfplug") in plain) == ("api" in components)


def test_the_component_can_be_turned_on_in_place(tmp_path):
    file = shutil.copytree(MANIFESTS, tmp_path / "copy") / "kustomization.yaml"
    file.write_text(file.read_text().replace("#components:\n#  - api", "components:\n  - api"))
    assert objects(run(program("kubectl"), "kustomize", file.parent).stdout) == objects(render())


@pytest.mark.parametrize("value, name", [
    ("api.enable=true", "enable"), ("metrics.port=0", "port"), ("config.pools=x", "config"),
    ("files.extra=x", "extra"), ("hookDir=bin", "hookDir"), ("dra.shape=vf", "shape")])
def test_the_schema_names_a_bad_value(value, name):
    result = helm("template", CHART, f"--set={value}", check=False)
    assert result.returncode != 0 and "schema" in result.stderr
    assert name in result.stderr


def test_helm_installs_the_guides_config_unchanged(api, tmp_path):
    """Beside the harness's RBAC, so without its own."""
    config = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.S)[0]
    config += '# "{{ .Values }}" é 1e03\n'
    (tmp_path / "vfplug.yaml").write_text(config)
    words = ("--kubeconfig", api.kubeconfig, "--namespace=chart")
    helm("install", "vfplug", CHART, *words, "--create-namespace",
         "--set=api.enabled=false,api.host=::1", f"--set-file=config={tmp_path}/vfplug.yaml")
    files = api.get("/api/v1/namespaces/chart/configmaps/vfplug")["data"]
    assert files["50-config.yaml"] == config
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "vfplug.yaml").write_text("")
    for name, text in {**files, "00-api.yaml": (MANIFESTS / "api/00-api.yaml").read_text()}.items():
        (tmp_path / "conf.d" / name).write_text(text)
    run(BUILD / "vfplugctl", "check", tmp_path / "vfplug.yaml")


def test_the_uninstall_patch_changes_only_the_probes_and_one_variable(api):
    def container():
        found = api.get("/apis/apps/v1/namespaces/leaving/daemonsets/vfplug")
        return found["spec"]["template"]["spec"]["containers"][0]

    helm("install", "vfplug", CHART, "--kubeconfig", api.kubeconfig, "--namespace=leaving",
         "--create-namespace", "--set=api.enabled=false,cni.enabled=true")
    before = container()
    api.kubectl("-n", "leaving", "patch", "daemonset", "vfplug",
                f"--patch-file={MANIFESTS}/uninstall.yaml")
    after = container()
    assert after.pop("env") == [{"name": "VFPLUG_UNINSTALL", "value": "1"}, *before.pop("env")]
    assert {"exec", "httpGet"} & after.pop("readinessProbe").keys() == {"exec"}
    assert after == {key: value for key, value in before.items() if not key.endswith("Probe")}
