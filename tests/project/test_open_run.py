import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import cv2
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lhmst_platform import Project
from lhmst_platform.errors import BusyError, InputError, RefusedError
from lhmst_platform.execution import environment
from lhmst_platform.numerics import threads
from lhmst_platform.storage.store import FORMAT_VERSION, new_part


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project", wait=False)
    project.create()
    return project


def test_a_folder_that_holds_other_things_is_not_made_a_project(tmp_path):
    (tmp_path / "holiday.jpg").touch()
    with pytest.raises(InputError, match="not empty"):
        Project(tmp_path).create()
    assert list(tmp_path.iterdir()) == [tmp_path / "holiday.jpg"]


@pytest.mark.parametrize("name", ["which?", os.fsdecode(b"caf\xe9")])
def test_a_path_that_duckdb_cannot_open_is_refused_at_once(tmp_path, name):
    with pytest.raises(InputError, match="path cannot hold"):
        Project(tmp_path / name)


def test_a_users_settings_are_kept(tmp_path):
    (tmp_path / "lhmst.toml").write_text("[matching]\nmin_inliers = 15\n")
    (tmp_path / "notes.txt").touch()
    Project(tmp_path).create()
    assert Project(tmp_path).settings().matching.min_inliers == 15


def test_a_newer_format_is_refused_and_left_alone(project):
    part = new_part(project.directory / "store", "unknown", ".bin")
    part.touch()
    (project.directory / "store" / "manifest.json").write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(RefusedError, match="newer lhmst"), project.open_run():
        pass
    assert part.exists()


def test_a_second_run_is_told_who_holds_the_project(project):
    def second_run():
        with project.open_run():
            pass

    with project.open_run(), ThreadPoolExecutor(1) as other:
        assert f"process {os.getpid()}" in other.submit(project.holder).result()
        with pytest.raises(BusyError, match=f"process {os.getpid()}"):
            other.submit(second_run).result()
    assert project.holder() is None


def test_a_waiting_run_sees_what_the_first_one_stored(project):
    waiting = threading.Event()

    def announce(description, total):
        waiting.set()
        return nullcontext()

    def second_run():
        with Project(project.directory, progress=announce).open_run() as run:
            return run.store.key("entry")

    with ThreadPoolExecutor(1) as other:
        with project.open_run() as run:
            seen = other.submit(second_run)
            assert waiting.wait(60)
            run.store.set_parts("entry", [], "written while it waited")
        assert seen.result() == "written while it waited"


def test_a_killed_run_frees_the_project(project):
    script = "import os, sys, lhmst_platform\nwith lhmst_platform.Project(sys.argv[1]).open_run(): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", script, project.directory]).returncode == 9
    assert project.holder() is None
    with project.open_run() as run:
        assert run.notices == []


def test_libraries_have_one_thread_during_a_run_and_their_own_after(project):
    def library_threads(_=None):
        return {cv2.getNumThreads()} | {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    cv2.setNumThreads(2)
    with threadpool_limits(2, "blas"):
        before = library_threads()
        with project.open_run() as run:
            assert list(run.map(library_threads, [0])) == [{1}]
        assert library_threads() == before != {1}


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 64), ("150000 100000", 2), ("9900000 100000", 64)])
def test_a_containers_quota_bounds_the_workers(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(threads, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    assert threads.usable_cores() == cores


def test_a_new_environment_is_reported_once_and_keeps_what_is_stored(project, monkeypatch):
    with project.open_run() as run:
        run.store.set_parts("entry", [], "kept")
    upgraded = environment.current_environment() | {"numpy": "99.0"}
    monkeypatch.setattr(environment, "current_environment", lambda: upgraded)
    with project.open_run() as run:
        assert "numpy 99.0 instead of" in run.notices[0]
        assert run.store.key("entry") == "kept"
    with project.open_run() as run:
        assert run.notices == []
