# SPDX-License-Identifier: Apache-2.0
"""A real etcd and kube-apiserver on the sandbox's loopback, with the shipped RBAC and policy."""
import http.client
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from typing import Optional

import pytest

from harness.daemon import ROOT
from harness.net import Json
from harness.relay import Relay
from harness.shell import run, wait_for

NODES = "/api/v1/nodes"
NAMESPACES = "/api/v1/namespaces"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/vfplug/leases"
EVENTS = "/apis/events.k8s.io/v1"
RESOURCES = "/apis/resource.k8s.io/v1"
SLICES = f"{RESOURCES}/resourceslices"
DRA_GATES = "DRAConsumableCapacity=true"
MANIFESTS = ROOT / "packaging/kubernetes"
NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", 2)


@cache
def programs_path() -> str:
    found = run(ROOT / "tests/kubernetes/programs-path", check=False)
    if found.returncode == 77:
        pytest.skip(found.stderr)
    assert found.returncode == 0, f"run tests/kubernetes/programs-path first:\n{found.stderr}"
    return found.stdout.strip()


def program(name: str) -> str:
    return shutil.which(name, path=programs_path()) or name


def make_authority(folder: Path, name: str) -> tuple[Path, Path]:
    """A certificate that signs others and serves 127.0.0.1 itself, and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    run("openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-keyout", key, "-out",
        certificate, "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost")
    return certificate, key


def kubeconfig(cluster: Json, user: Json) -> str:
    return json.dumps({
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test"}, indent=1)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                 for _ in range(count)]
    return ports


class Access(Relay):
    """One node's way to the server. `source` is the value for sources.api."""

    def __init__(self, server: "ApiServer", node: str, certificate: bool) -> None:
        super().__init__(server.port)
        self.api = server
        self.node = node
        self.folder = Path(tempfile.mkdtemp(dir=server.home))
        self.token_file = self.folder / "token"
        self.kubeconfig = self.folder / "kubeconfig"
        self.source = {"kubeconfig": str(self.kubeconfig), "namespace": "vfplug"}
        self.cluster = {"server": f"https://127.0.0.1:{self.port}",
                        "certificate-authority": str(server.ca_file)}
        if certificate:
            self.user = server.certificate(self.folder, f"/O=vfplug:nodes/CN=vfplug:node:{node}")
        else:
            self.user = {"tokenFile": "token"}
            self.renew()
        self.kubeconfig.write_text(kubeconfig(self.cluster, self.user))

    def renew(self) -> None:
        """A token ends with its Node, even if a namesake follows. A certificate does not."""
        self.token_file.write_text(self.api.token(self.node))


class ApiServer:
    """Its requests are an administrator's, unless they are given a token."""

    def __init__(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="vfplug-api-", dir="/run"))
        self.ca_file, self.key_file = make_authority(self.home, "authority")
        self.tls = ssl.create_default_context(cafile=self.ca_file)
        self.port, self.etcd_port, self.peer_port = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self.kubeconfig = self.home / "kubeconfig"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.accesses: list[Access] = []
        self.namespaces: set[str] = {"default"}
        (self.home / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self.kubeconfig.write_text(kubeconfig(
            {"server": self.url, "certificate-authority": str(self.ca_file)},
            {"token": self.admin_token}))

    def spawn(self, name: str, *words: str) -> None:
        if name not in self.processes:
            with (self.home / f"{name}.log").open("ab") as log:
                self.processes[name] = subprocess.Popen(
                    ["setpriv", "--pdeathsig=KILL", program(name), *words], stdout=log, stderr=log,
                    stdin=subprocess.DEVNULL, env={**os.environ, "GOGC": "200"})

    def start(self) -> None:
        etcd, peer = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, self.peer_port))
        self.spawn("etcd", f"--data-dir={self.home}/etcd", "--unsafe-no-fsync",
                   f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
                   f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
                   f"--initial-cluster=default={peer}")
        self.spawn("kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1",
                   f"--secure-port={self.port}", "--advertise-address=127.0.0.1",
                   "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
                   f"--tls-cert-file={self.ca_file}", f"--tls-private-key-file={self.key_file}",
                   f"--client-ca-file={self.ca_file}", f"--token-auth-file={self.home}/tokens.csv",
                   "--authorization-mode=RBAC", "--service-account-issuer=test",
                   f"--service-account-key-file={self.ca_file}",
                   f"--service-account-signing-key-file={self.key_file}", "--allow-privileged",
                   f"--feature-gates=MutatingAdmissionPolicy=true,{DRA_GATES}",
                   "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
                   "--disable-admission-plugins=ServiceAccount")
        wait_for(self.is_ready, "the API server to be ready", timeout=300, interval=0.2)

    def start_controllers(self) -> None:
        """The scheduler, and the controller that makes and frees claims, until clear()."""
        words = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false",
                 f"--feature-gates={DRA_GATES}")
        self.spawn("kube-scheduler", *words)
        self.spawn("kube-controller-manager", *words, "--controllers=resourceclaim-controller",
                   f"--flex-volume-plugin-dir={self.home}/volumes")

    def is_ready(self) -> bool:
        for name, process in self.processes.items():
            assert process.poll() is None, (self.home / f"{name}.log").read_text()[-4000:]
        try:
            return self.request("GET", "/readyz")[0] == 200
        except OSError:
            return False

    def stop(self, name: str = "kube-apiserver") -> None:
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def kubectl(self, *words: object, stdin: Optional[str] = None) -> str:
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, "--cache-dir",
                   self.home / "cache", *words, stdin=stdin).stdout

    def install(self) -> None:
        """Returns when the policies are in force."""
        self.kubectl("create", "--validate=false", "--namespace=vfplug",
                     *(f"--filename={MANIFESTS / name}.yaml"
                       for name in ("namespace", "dra/rbac", "dra/policy", "api/rbac",
                                    "api/policy")))
        for name in ("first", "second"):
            self.add_node(name)
        lease = self.create(LEASES, {
            "metadata": {"name": "trial",
                         "labels": {"vfplug.io/space": "trial", "vfplug.io/takeover": "true"}},
            "spec": {"holderIdentity": "first"}})
        token = self.token("second")
        for holder, policy in ("first", "vfplug-own-node"), ("second", "vfplug-takeover"):
            lease["spec"]["holderIdentity"] = holder
            wait_for(lambda: "vfplugd may" in (message := self.request(
                "PUT", f"{LEASES}/trial?dryRun=All", lease, token)[1].get("message", ""))
                and policy in message, f"the policy {policy}", timeout=60)
        self.clear()

    def request(self, method: str, path: str, body: Optional[Json] = None,
                token: Optional[str] = None) -> tuple[int, Json]:
        """An answer that is no JSON is given as {"text": ...}."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls,
                                                 timeout=120)) as peer:
            peer.request(method, path, json.dumps(body) if body else None,
                         {"Authorization": f"Bearer {token or self.admin_token}",
                          "Content-Type": kind})
            response = peer.getresponse()
            text = response.read().decode()
        return response.status, json.loads(text) if text.startswith("{") else {"text": text}

    def must(self, method: str, path: str, body: Optional[Json] = None) -> Json:
        status, result = self.request(method, path, body)
        assert status < 300, result
        return result

    def get(self, path: str) -> Json:
        return self.must("GET", path)

    def items(self, path: str) -> list[Json]:
        return self.get(path)["items"] or []

    def create(self, path: str, body: Json) -> Json:
        return self.must("POST", path, body)

    def patch(self, path: str, change: Json) -> Json:
        return self.must("PATCH", path, change)

    def delete(self, path: str) -> Json:
        return self.must("DELETE", path, {"gracePeriodSeconds": 0})

    def add_node(self, name: str, labels: Optional[Json] = None) -> Json:
        return self.create(NODES, {"metadata": {"name": name, "labels": labels or {}}})

    def add_schedulable_node(self, name: str) -> None:
        """Makes it, or changes the one that is there, so that the scheduler puts pods on it."""
        self.request("POST", NODES, {"metadata": {"name": name}})
        self.patch(f"{NODES}/{name}", {"spec": {"taints": None}})
        self.patch(f"{NODES}/{name}/status", {"status": {"allocatable": {"pods": "110"}}})

    def add_namespace(self, name: str, labels: Optional[Json] = None) -> Json:
        """No controller could delete one, so one that is there gets these labels instead."""
        self.namespaces.add(name)
        body = {"metadata": {"name": name, "labels": labels or {}}}
        status, made = self.request("POST", NAMESPACES, body)
        return made if status == 201 else self.must("PUT", f"{NAMESPACES}/{name}", body)

    def add_pod(self, namespace: str, name: str, node: str, labels: Optional[Json] = None,
                annotations: Optional[Json] = None) -> Json:
        if namespace not in self.namespaces:
            self.add_namespace(namespace)
        return self.create(f"{NAMESPACES}/{namespace}/pods", {
            "metadata": {"name": name, "labels": labels or {}, "annotations": annotations or {}},
            "spec": {"nodeName": node, "containers": [{"name": "main", "image": "none"}]}})

    def token(self, node: Optional[str], account: str = "vfplug") -> str:
        """It names the node as a DaemonSet's pod's does."""
        bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": node}}
        return str(self.create(f"{NAMESPACES}/vfplug/serviceaccounts/{account}/token",
                               {"spec": bound if node else {}})["status"]["token"])

    def certificate(self, folder: Path, subject: str) -> dict[str, str]:
        """A user for a kubeconfig."""
        certificate, key = folder / "client.crt", folder / "client.key"
        run("openssl", "req", "-x509", *NEW_KEY, "-subj", subject, "-CA", self.ca_file, "-CAkey",
            self.key_file, "-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out",
            certificate)
        return {"client-certificate": str(certificate), "client-key": str(key)}

    def access(self, node: str, certificate: bool = False) -> Access:
        """Makes the Node if there is none."""
        self.request("POST", NODES, {"metadata": {"name": node}})
        self.accesses.append(Access(self, node, certificate))
        return self.accesses[-1]

    def clear(self) -> None:
        """Leaves it as it was after install(), but for empty namespaces."""
        while self.accesses:
            self.accesses.pop().close()
        for name in {"kube-scheduler", "kube-controller-manager"} & self.processes.keys():
            self.stop(name)
        self.start()
        for claim in self.items(f"{RESOURCES}/resourceclaims"):
            self.patch("{}/namespaces/{namespace}/resourceclaims/{name}".format(
                RESOURCES, **claim["metadata"]), {"metadata": {"finalizers": None}})
        for kind, group in ("pods", "/api/v1"), ("events", EVENTS), ("resourceclaims", RESOURCES):
            for name in {each["metadata"]["namespace"] for each in self.items(f"{group}/{kind}")}:
                self.delete(f"{group}/namespaces/{name}/{kind}")
        self.delete(LEASES)
        self.delete(SLICES)
        self.delete(NODES)
        for name in self.namespaces - {"default"}:
            self.add_namespace(name)

    def close(self) -> None:
        for name in reversed(list(self.processes)):
            self.stop(name)
        shutil.rmtree(self.home)
