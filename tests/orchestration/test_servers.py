"""The real `lhmst ui`, with its webserver and daemon on 127.0.0.1. The tests share one, and leave it up to date."""

import os
import re
import shutil
import signal
import socket
from urllib.parse import urlsplit

import dagster as dg
import psutil
import pytest

from benchmarks.snapshot import snapshot
from benchmarks.ui_server import wait_for
from dagster_project import launch
from lhmst_platform import Project
from lhmst_platform.errors import InputError
from tests.end_to_end.support import CHECKOUT, built, lhmst
from tests.orchestration.live import Live

AT_ONCE = "collection.settle_seconds = 0\n"


def test_a_busy_port_is_named(deployment):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} .*in use.*--port"):
            launch.launch_ui(deployment.project.directory, str(deployment.photos), "127.0.0.1", port)


def test_a_path_that_dagster_would_misread_is_refused(tmp_path):
    with pytest.raises(InputError, match="misread the %"):
        launch.launch_ui(tmp_path / "my%20project", str(tmp_path), "127.0.0.1", 0)


@pytest.mark.parametrize(
    ("text", "is_replaced"),
    [("telemetry: {enabled: false}\nretention: {sensor: {purge_after_days: {skipped: 1}}}", True), ("nux: 1", False)],
)
def test_an_earlier_default_configuration_is_replaced_and_an_edited_one_kept(tmp_path, text, is_replaced):
    (path := tmp_path / "dagster.yaml").write_text(text)
    launch._write_configuration(path)
    assert path.read_text() == ((CHECKOUT / "dagster_project/dagster.yaml").read_text() if is_replaced else text)


@pytest.fixture(scope="module")
def live(tmp_path_factory, scenes):
    live = Live(tmp_path_factory.mktemp("live"), scenes)
    live.configure("collection.settle_seconds = 3600")  # so that the sensor leaves the first run to the browser
    live.add(0, 1)
    live.start()
    yield live
    live.stop()


@pytest.fixture
def synced(live):
    if not live.project.results.exists():
        live.project.sync(live.photos)
    live.configure()
    live.settle()
    return live


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    elsewhere = []
    with playwright.sync_playwright() as driver:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        page.set_default_timeout(120_000)
        page.route(
            lambda url: urlsplit(url).hostname != "127.0.0.1",
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        yield page
    assert not elsewhere


def process_of(live, run_id):
    return int(re.search(r"Started process for run \(pid: (\d+)", live.logged(run_id))[1])


def launch_into_a_step(live):
    """While the test holds the project, the run cannot get past the start of its step."""
    run_id = live.launch("results")
    wait_for(lambda: "Waiting for process" in live.logged(run_id))
    return run_id


@pytest.mark.slow
def test_a_first_press_of_materialize_in_a_browser_gives_results(live, page, tmp_path):
    page.goto(f"{live.server.url}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_text("All", exact=True).click()
    page.get_by_role("button", name="Launch 1 run").click()
    page.get_by_text("Launched run").or_(page.get_by_text("Run launched")).wait_for()
    page.goto("about:blank")  # the page's polling would slow the run
    assert wait_for(live.server.ended_runs)[0].dagster_run.is_success
    assert live.marks("STALE") == live.marks("MISSING") == set()
    assert snapshot(live.project) == snapshot(built(tmp_path / "by-cli", live.photos))

    page.goto(f"{live.server.url}/assets/evaluation_metrics")
    page.get_by_role("button", name="Materialize").first.click(modifiers=["Shift"])
    page.get_by_role("dialog").get_by_text("labels", exact=True).first.wait_for()

    page.goto(f"{live.server.url}/assets/results")
    page.get_by_text("Show Markdown").click()
    sheet = page.get_by_alt_text("The largest objects")
    assert sheet.evaluate("async image => { await image.decode(); return image.naturalWidth }") > 320
    page.goto(page.locator("tr", has_text="open_gallery").get_by_role("link").first.get_attribute("href"))
    page.locator('a[href="#object/2"]').wait_for()


@pytest.mark.slow
def test_the_assets_show_the_work_whoever_did_it(synced):
    with synced.sensor_off():
        synced.configure(AT_ONCE + 'trees.strategy = "random"\nclusters.use = ["single_link"]')
        assert synced.outcome(synced.launch("lhmst_forest")) == "SUCCESS"
        assert synced.marks("STALE") == {"clusters"}
        assert synced.outcome(synced.launch("results", "label_audit")) == "SUCCESS"
        assert synced.marks("STALE") == set()
        assert synced.shown("clusters")["clusterers"] == "single_link"

        synced.configure(AT_ONCE + "matching.min_inliers = 100000")
        assert synced.outcome(synced.launch("results")) == "SUCCESS"
        assert synced.shown("lhmst_forest").items() >= {"strategy": "lh_mst", "trees": 0}.items()
        synced.configure()
        synced.project.sync()
    runs = synced.instance.get_runs_count()
    synced.settle()
    assert synced.shown("lhmst_forest")["trees"] == synced.shown("results")["objects"] == 2
    assert synced.marks("STALE") <= {"strategy_comparison"}
    assert synced.instance.get_runs_count() == runs


@pytest.mark.slow
def test_unpublished_scores_and_deleted_results_are_published_by_one_process(synced):
    assert synced.outcome(synced.launch("evaluation_metrics", evaluation_metrics={"labels": "folders"})) == "SUCCESS"
    synced.settle()
    assert synced.rows("SELECT value FROM metrics WHERE name = 'pairwise_f1' AND clusterer = 'objects'") == [(1,)]
    synced.project.results.unlink()
    synced.settle()
    assert synced.rows("SELECT count(*) FROM objects") == [(2,)]
    assert len({process_of(synced, run.run_id) for run in synced.instance.get_runs(limit=3)}) == 1


@pytest.mark.slow
def test_a_wrong_key_or_a_missing_folder_shows_until_it_is_mended(synced):
    def failure():
        return synced.next_tick(lambda tick: tick.status.name == "FAILURE").error.to_string()

    synced.configure("matching.min_inlier = 3")
    assert "min_inlier" in failure()
    assert synced.fault()[0] == "ERROR"
    away = synced.photos.rename(synced.photos.with_name("away"))
    synced.configure()
    message = failure()
    assert "is missing" in message
    assert "launchpad of the asset `files`" in synced.fault()[1]
    assert "--allow" not in message + synced.fault()[1]
    away.rename(synced.photos)
    synced.settle()
    assert synced.fault() is None


@pytest.mark.slow
def test_a_run_can_be_cancelled_and_a_killed_one_is_retried(synced):
    with synced.project.open_run():
        cancelled = launch_into_a_step(synced)
        synced.ask("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=cancelled)
        assert synced.outcome(cancelled) == "CANCELED"
        killed = launch_into_a_step(synced)
        os.kill(process_of(synced, killed), signal.SIGKILL)
        assert synced.outcome(killed) == "FAILURE"
    retry = wait_for(lambda: synced.instance.get_run_by_id(killed).tags.get("dagster/auto_retry_run_id"))
    assert synced.outcome(retry) == "SUCCESS"


@pytest.mark.slow
def test_work_resumes_after_a_kill_in_a_step_and_a_move(synced, tmp_path):
    def family():
        return set(psutil.Process(synced.server.process.pid).children(recursive=True))

    def survivors(processes):
        return processes & {one for one in psutil.process_iter(["status"]) if one.info["status"] != "zombie"}

    assert not synced.instance.telemetry_enabled
    assert "already running" in lhmst("ui", "--project", synced.project.directory, code=4).stderr
    settings = AT_ONCE + 'trees.strategy = "bft"'
    with synced.project.open_run():
        synced.configure(settings)
        interrupted, processes = launch_into_a_step(synced), family()
        # Asked of the system, since a process of the family may end at any moment.
        pids = {process.pid for process in processes} | {synced.server.process.pid}
        listening = [link for link in psutil.net_connections() if link.pid in pids and link.status == "LISTEN"]
        assert {link.laddr.ip for link in listening} == {"127.0.0.1"}
        synced.server.process.kill()
        wait_for(lambda: not survivors(processes), seconds=60)
    power_cut = synced.instance.add_run(dg.DagsterRun(job_name="sync", status=dg.DagsterRunStatus.STARTED))
    synced.stop()

    old_place = synced.project.directory
    synced.project = Project(old_place.rename(old_place.with_name("moved 'é' #1")))
    synced.start()
    synced.settle()
    assert [synced.outcome(run_id) for run_id in (interrupted, power_cut.run_id)] == ["FAILURE"] * 2
    assert synced.shown("lhmst_forest")["strategy"] == "bft"
    synced.add(2)
    synced.remove(0)
    synced.settle()
    assert synced.partitions() == ["1", "2"]
    assert snapshot(synced.project) == snapshot(built(tmp_path / "fresh", synced.photos, settings))

    processes = family()
    synced.stop()
    assert synced.server.process.returncode == 0
    wait_for(lambda: not survivors(processes), seconds=2)
    assert not old_place.exists()
