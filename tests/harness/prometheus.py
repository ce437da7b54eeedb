# SPDX-License-Identifier: Apache-2.0
"""A real Prometheus, with the packaged scrape job and rules. For the lab's guest."""
import json
import shutil
import subprocess
import tempfile
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from harness.daemon import ROOT
from harness.net import Json

PACKAGED = ROOT / "packaging/prometheus"
ADDRESS = "127.0.0.1:19090"


class Prometheus:
    """It takes some seconds to start, and answers nothing until then."""

    def __init__(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="prometheus-", dir="/run"))
        shutil.copy(PACKAGED / "alerts.yml", self.home)
        config = (PACKAGED / "scrape.yml").read_text()
        assert "scrape_interval: 15s" in config
        (self.home / "prometheus.yml").write_text(config.replace("15s", "2s"))
        self.process = subprocess.Popen(
            ["prometheus", f"--config.file={self.home}/prometheus.yml", "--log.level=warn",
             f"--storage.tsdb.path={self.home}/data", f"--web.listen-address={ADDRESS}"],
            stdin=subprocess.DEVNULL)

    def query(self, expression: str) -> list[Json]:
        """The series that have a number now."""
        assert self.process.poll() is None, "Prometheus has ended"
        connection = HTTPConnection(ADDRESS, timeout=60)
        try:
            connection.request("GET", "/api/v1/query?" + urlencode({"query": expression}))
            response = connection.getresponse()
            body = response.read()
        except ConnectionRefusedError:
            return []
        finally:
            connection.close()
        if response.status == 503:
            return []
        assert response.status == 200, (expression, body)
        return [found for found in json.loads(body)["data"]["result"] if found["value"][1] != "NaN"]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.home)
