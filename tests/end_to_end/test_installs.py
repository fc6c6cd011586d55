"""lhmst as a user gets it: in a new virtual environment with only what it declares, away from the checkout."""

import json
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest

from tests.end_to_end.support import CHECKOUT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    environment = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    return environment / "bin"


def wheel(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=CHECKOUT, check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_demo_sync_and_ui_work(source, programs, original, tmp_path):
    def run(program, *arguments):
        return subprocess.run([programs / program, *arguments], cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    tested_versions = [f"--constraint={CHECKOUT / 'constraints.txt'}"] if sys.version_info < (3, 12) else []
    run("pip", "uninstall", "--yes", "--quiet", "lhmst")
    run("pip", "install", "--quiet", "--no-compile", *tested_versions, source(tmp_path))

    assert b"precision 1.00, recall 1.00" in run("lhmst", "demo")
    assert (tmp_path / "lhmst-demo/project/gallery/index.html").exists()
    assert json.loads(run("lhmst", "sync", original / "photos", "--json"))["contents"]["objects"] == 5

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([programs / "lhmst", "ui", f"--port={port}"], cwd=tmp_path, stdout=subprocess.PIPE) as ui:
        try:
            assert any(b"Dagster is at" in line for line in ui.stdout)
            query = json.dumps({"query": "{ assetNodes { assetKey { path } } }"}).encode()
            request = urllib.request.Request(
                f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"}
            )
            without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with without_proxy.open(request, timeout=120) as answer:
                assert b"lhmst_forest" in answer.read()
        finally:
            ui.send_signal(signal.SIGINT)
            ui.communicate(timeout=120)
    assert ui.returncode == 0
