"""With a real scheduler and real worker processes, all on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.errors import InputError, LhmstError, RefusedError
from lhmst_platform.execution.helpers import in_helper
from tests.end_to_end.support import built, lhmst

pytestmark = pytest.mark.slow


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, processes=True, silence_logs=50, **options) as cluster:
        yield cluster


@pytest.fixture
def start_worker(scheduler, tmp_path):
    with ExitStack() as workers:

        def start(*options, **environment):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
            command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
            command += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}", *options]
            worker = workers.enter_context(subprocess.Popen(command, env=os.environ | environment, cwd=tmp_path))
            workers.callback(worker.kill)
            scheduler.wait_for_workers(len(scheduler.scheduler.workers) + 1, timeout=120)
            return worker

        yield start


@pytest.fixture
def short_timeout():
    with pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "1s"}):
        yield


def install_metadata(folder, package, entry_points=""):
    """Makes a package count as installed, in version 99, wherever `folder` is first on the path."""
    info = folder / f"{package}-99.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 99\n")
    (info / "entry_points.txt").write_text(entry_points)


def test_results_equal_local_ones(scheduler, start_worker, changed, project):
    photos, expected = changed
    start_worker(), start_worker()
    lhmst("sync", photos, "--scheduler", scheduler.scheduler_address)
    assert snapshot(project) == expected
    assert project.sql("SELECT workers FROM runs ORDER BY run_id DESC LIMIT 1").rows == [(2,)]
    assert len(scheduler.scheduler.transition_log) > 0


def test_results_equal_local_ones_when_a_busy_worker_is_killed(scheduler, start_worker, changed, tmp_path):
    from distributed import SchedulerPlugin

    photos, expected = changed
    workers = [start_worker(), start_worker()]

    class KillOneWorker(SchedulerPlugin):
        """Strikes when the third task has been handed out, at the worker that got it."""

        handed_out = 0

        def transition(self, key, start, finish, *args, **kwargs):
            self.handed_out += finish == "processing"
            if finish == "processing" and self.handed_out == 3:
                address = scheduler.scheduler.tasks[key].processing_on.address
                workers[list(addresses).index(address)].kill()

    addresses = sorted(scheduler.scheduler.workers, key=lambda address: scheduler.scheduler.workers[address].pid)
    workers.sort(key=lambda worker: worker.pid)
    scheduler.scheduler.add_plugin(KillOneWorker())
    project = built(tmp_path / "project", photos, scheduler=scheduler.scheduler_address)
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    assert snapshot(project) == expected


def test_an_unreachable_scheduler_is_named(project, short_timeout):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at {address}"):
            Project(project.directory, scheduler=address).sync()


def test_a_scheduler_without_workers_is_refused(scheduler, project, short_timeout):
    with pytest.raises(InputError, match="has no workers"):
        Project(project.directory, scheduler=scheduler.scheduler_address).sync()


def test_a_scheduler_that_is_lost_ends_the_run(scheduler, start_worker, project, short_timeout):
    start_worker()
    remote = Project(project.directory, scheduler=scheduler.scheduler_address)
    with pytest.raises(LhmstError, match="was lost"), remote.open_run() as run:
        scheduler.close()
        list(run.map(abs, [-1]))


def test_a_worker_with_another_library_version_is_refused_even_if_it_joins_late(scheduler, start_worker, project, home):
    install_metadata(home / "other", "numpy")
    first = start_worker()
    remote = Project(project.directory, scheduler=scheduler.scheduler_address)
    with pytest.raises(RefusedError, match="numpy 99 instead of"), remote.open_run() as run:
        start_worker(PYTHONPATH=str(home / "other"))
        first.kill()
        list(run.map(abs, [-1]))
    with pytest.raises(RefusedError, match="numpy 99 instead of"):
        remote.sync()


def test_a_worker_that_lacks_a_plugin_is_refused(scheduler, start_worker, project, home):
    install_metadata(home / "site", "twin", "[lhmst]\ntwin = twin\n")
    (home / "site" / "twin.py").write_text(
        "from lhmst_platform.plugins.hookspecs import hookimpl\n"
        "from lhmst_platform.trees.strategies import LimitedHorizonMst\n"
        "class Twin(LimitedHorizonMst): name = 'twin'\n"
        "@hookimpl\n"
        "def lhmst_tree_strategies(): return [Twin]\n"
    )
    (project.directory / "lhmst.toml").write_text('trees.strategy = "twin"')
    start_worker()
    environment = os.environ | {"PYTHONPATH": str(home / "site")}
    refused = lhmst("sync", "--scheduler", scheduler.scheduler_address, code=5, env=environment)
    assert "lacks the plugin 'twin'. Install twin 99 there" in refused.stderr


def test_a_worker_that_sees_other_storage_is_refused(scheduler, start_worker, project, monkeypatch):
    """Simulated: the worker finds another run's note in the project, as it would in a copy of the folder."""
    start_worker()
    monkeypatch.setattr("lhmst_platform.execution.dask.holder_note", lambda directory: "a note that it cannot see")
    with pytest.raises(RefusedError, match="cannot read and write the project"):
        Project(project.directory, scheduler=scheduler.scheduler_address).sync()


def test_a_worker_that_joins_later_gets_its_share_of_tasks(scheduler, start_worker, project, monkeypatch):
    monkeypatch.setattr("lhmst_platform.execution.dask._RECOUNT_SECONDS", 0)
    start_worker()
    with Project(project.directory, scheduler=scheduler.scheduler_address).open_run() as run:
        start_worker("--nthreads=7")
        tasks = iter(range(100))
        next(run.map(abs, tasks))
        assert (run.workers, next(tasks)) == (8, 24)


def test_the_memory_of_helpers_counts_towards_a_workers_limit(scheduler, start_worker, project):
    def hold_memory(megabytes):
        import distributed

        in_helper(exec, f"import sys; sys.held = b'x' * ({megabytes} << 20)", {})
        worker, deadline = distributed.get_worker(), time.monotonic() + (30 if megabytes else 0)
        while worker.status.name != "paused" and time.monotonic() < deadline:
            time.sleep(0.05)
        return worker.status.name

    start_worker("--memory-limit=700MB")
    with Project(project.directory, scheduler=scheduler.scheduler_address).open_run() as run:
        assert [next(run.map(hold_memory, [size])) for size in (0, 500, 0)] == ["running", "paused", "running"]


def test_a_worker_that_cannot_reach_the_bucket_is_refused(scheduler, start_worker, project, bucket):
    bucket["a.jpg"] = b"\xff\xd8\xff"
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        start_worker(AWS_ENDPOINT_URL=f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(RefusedError, match="cannot read the photos in s3://bucket"):
            Project(project.directory, scheduler=scheduler.scheduler_address).add_root("s3://bucket")
