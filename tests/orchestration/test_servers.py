"""The real `lhmst ui`, with its webserver and daemon on 127.0.0.1."""

import shutil
import socket
from urllib.parse import urlsplit

import dagster as dg
import psutil
import pytest

from benchmarks.snapshot import snapshot
from benchmarks.ui_server import serving, wait_for
from dagster_project.launch import launch_ui
from lhmst_platform import Project
from lhmst_platform.errors import InputError
from tests.end_to_end.support import built, lhmst


def family_of(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def survivors(processes):
    running = {process for process in psutil.process_iter(["status"]) if process.info["status"] != psutil.STATUS_ZOMBIE}
    return running & set(processes)


def statuses(server):
    return [record.dagster_run.status.name for record in server.ended_runs()]


def test_a_busy_port_is_named(deployment):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} .*in use.*--port"):
            launch_ui(deployment.project.directory, str(deployment.photos), "127.0.0.1", port)


def test_a_path_that_dagster_would_misread_is_refused(tmp_path):
    with pytest.raises(InputError, match="misread the %"):
        launch_ui(tmp_path / "my%20project", str(tmp_path), "127.0.0.1", 0)


@pytest.mark.slow
def test_the_daemon_publishes_new_files_and_outlives_a_kill_and_a_move(deployment, tmp_path):
    deployment.add(0)
    deployment.project.sync(deployment.photos)
    with serving(deployment.project.directory) as server:
        assert not server.instance.telemetry_enabled
        wait_for(lambda: server.instance.get_materialized_partitions(dg.AssetKey("matches")) == {"1"})
        deployment.add(1)
        assert wait_for(lambda: statuses(server)) == ["SUCCESS"]
        assert deployment.rows("SELECT batch, count(*) FROM images GROUP BY ALL ORDER BY ALL") == [(1, 4), (2, 4)]
        assert "already running" in lhmst("ui", "--project", deployment.project.directory, code=4).stderr

        family = family_of(server)
        # Asked of the system, since a process of the family may end at any moment.
        pids = {process.pid for process in family}
        listening = [link for link in psutil.net_connections() if link.pid in pids and link.status == "LISTEN"]
        assert {link.laddr.ip for link in listening} == {"127.0.0.1"}
        # As a power cut would leave it.
        server.instance.add_run(dg.DagsterRun(job_name="sync", status=dg.DagsterRunStatus.STARTED))
        server.process.kill()
        wait_for(lambda: not survivors(family), seconds=60)

    moved = Project(deployment.project.directory.rename(tmp_path / "moved 'é' #1"))
    deployment.add(2)
    deployment.remove(0)
    with serving(moved.directory) as server:
        wait_for(lambda: len(statuses(server)) == 3)
        assert statuses(server) == ["SUCCESS", "FAILURE", "SUCCESS"]
        assert server.instance.get_dynamic_partitions("batch") == ["1", "2", "3"]
        family = family_of(server)
    assert server.process.returncode == 0
    wait_for(lambda: not survivors(family), seconds=2)
    assert not deployment.project.directory.exists()
    assert snapshot(moved) == snapshot(built(tmp_path / "fresh", deployment.photos))


@pytest.mark.slow
def test_a_first_press_of_materialize_in_a_browser_gives_results(deployment, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    deployment.configure("collection.settle_seconds = 3600")  # so that the sensor does not get there first
    deployment.add(0, 1)
    elsewhere = []
    with serving(deployment.project.directory, deployment.photos) as server, playwright.sync_playwright() as driver:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        page.set_default_timeout(120_000)
        page.route(
            lambda url: urlsplit(url).hostname != "127.0.0.1",
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(f"{server.url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("dialog").get_by_text("All", exact=True).click()
        page.get_by_role("button", name="Launch 1 run").click()
        page.get_by_text("Launched run").or_(page.get_by_text("Run launched")).wait_for()
        page.goto("about:blank")  # the page's polling would slow the run
        assert wait_for(lambda: statuses(server)) == ["SUCCESS"]

        page.goto(f"{server.url}/assets/results")
        page.get_by_text("Show Markdown").click()
        sheet = page.get_by_alt_text("The largest objects")
        assert sheet.evaluate("async image => { await image.decode(); return image.naturalWidth }") > 320
    assert not elsewhere
    assert snapshot(deployment.project) == snapshot(built(tmp_path / "by-cli", deployment.photos))
