"""A run that fails leaves the last results whole, and the next one ends as an undisturbed one would."""

import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from benchmarks.harness import LHMST
from benchmarks.snapshot import snapshot
from lhmst_platform import Project
from lhmst_platform.errors import LhmstError, RefusedError
from lhmst_platform.features.tables import FEATURE_PARTS
from lhmst_platform.matching.tables import INDEX_SHARDS
from tests.end_to_end.support import copy_of, lhmst

STAGES = [
    "scan_roots",
    "update_features",
    "update_matches",
    "update_forest",
    "update_shifts",
    "update_clusters",
    "update_identities",
    "update_metrics",
]


def limit_file_size(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def signalled_sync(*arguments):
    script = Path(__file__).with_name("killed_sync.py")
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_a_sync_is_killed_in_every_stage_in_turn(project, changed):
    photos, expected = changed
    before = snapshot(project)
    steps = [(stage, "manifest.json") for stage in STAGES]
    steps += [("publish", "results.duckdb"), ("publish", "index.html")]
    for (stage, file), moment in itertools.product(steps, ["before", "after"]):
        killed = signalled_sync("SIGKILL", stage, file, moment, photos)
        assert killed.returncode == -signal.SIGKILL, (stage, moment, killed.stderr)
        swapped = file == "index.html" or (file, moment) == ("results.duckdb", "after")
        assert snapshot(project) == (expected if swapped else before), (stage, moment)
    assert "images_extracted" not in project.sync(photos).counters
    assert snapshot(project) == expected
    assert list(project.directory.rglob("*.tmp")) == []


def test_ctrl_c_ends_a_sync_cleanly(project, changed):
    photos, expected = changed
    interrupted = signalled_sync("SIGINT", "update_features", "manifest.json", "after", photos)
    assert interrupted.returncode == 130
    assert interrupted.stderr.strip() == "Interrupted. Finished work is kept, and the next sync resumes from it."
    assert project.status().unfinished
    project.sync(photos)
    assert snapshot(project) == expected


@pytest.mark.slow
def test_ctrl_c_at_a_terminal_blames_no_photo(changed, tmp_path):
    """A terminal signals the whole process group, so the decoders are interrupted too."""
    photos, expected = changed
    project = Project(tmp_path / "project")
    command = [LHMST, "sync", photos, "--project", project.directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as sync:
        while sync.poll() is None and not any(project.directory.glob("gallery/thumbnails/*/*.jpg")):
            time.sleep(0.005)
        os.killpg(sync.pid, signal.SIGINT)
        assert sync.stderr.read().strip().startswith(b"Interrupted")
    assert sync.returncode == 130
    project.sync(photos)
    assert snapshot(project) == expected


@pytest.mark.slow
def test_the_disk_fills_at_any_write(original, changed, tmp_path, monkeypatch):
    """Simulated: from the nth file on, flushing to the disk fails."""
    photos, expected = changed
    before, flush = snapshot(Project(original / "lhmst-project")), os.fsync
    for room in itertools.count(0, 9):
        project, files = Project(copy_of(original / "lhmst-project", tmp_path / str(room))), itertools.count()

        def flush_while_there_is_room(file, files=files, room=room):
            if next(files) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            flush(file)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", flush_while_there_is_room)
            try:
                project.sync(photos)
                break
            except (OSError, LhmstError) as error:
                assert "No space left" in str(error)
        assert snapshot(project) in (before, expected)
        project.sync(photos)
        assert snapshot(project) == expected, room
    assert room > len(STAGES)


@pytest.mark.slow
@pytest.mark.parametrize("largest_file", [1_000, 100_000])
def test_a_write_that_the_system_refuses_gets_a_message(project, changed, largest_file):
    photos, expected = changed
    before = snapshot(project)
    assert "File too large" in lhmst("sync", photos, code=1, preexec_fn=partial(limit_file_size, largest_file)).stderr
    assert snapshot(project) == before
    project.sync(photos)
    assert snapshot(project) == expected


@pytest.mark.slow
def test_a_database_that_cannot_be_written_gets_a_message(project):
    refused = lhmst("name", "IMG_0001.jpg", "Hall", code=1, preexec_fn=partial(limit_file_size, 100_000))
    assert "File too large" in refused.stderr
    assert project.sql("SELECT count(name) FROM objects").rows == [(0,)]
    project.sync()
    assert project.sql("SELECT count(name) FROM objects").rows == [(1,)]


@pytest.mark.slow
def test_two_first_syncs_at_once_do_the_work_once(changed, tmp_path):
    photos, expected = changed
    project = Project(tmp_path / "project")
    syncs = [subprocess.Popen([LHMST, "sync", photos, "--project", project.directory]) for _ in range(2)]
    assert [sync.wait(300) for sync in syncs] == [0, 0]
    assert snapshot(project) == expected
    assert project.sql("SELECT batch, images_extracted FROM runs").rows == [(1, 22)]


@pytest.mark.parametrize("entry", [INDEX_SHARDS, FEATURE_PARTS])
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_part_that_was_cut_off_in_copying_is_named(project, entry, share):
    (part,) = project.store().parts(entry)
    os.truncate(part, int(part.stat().st_size * share))
    shutil.copy("new.jpg", "photos")
    with pytest.raises(RefusedError, match=f"{part.name} is damaged"):
        project.find("new.jpg")
    assert f"{part.name} was damaged" in project.sync("photos").notices[0]


def test_a_damaged_store_is_refused_with_advice_that_works(project):
    project.name("IMG_0001.jpg", "Hall")
    before = snapshot(project)
    (project.directory / "store/manifest.json").write_text("{")
    with pytest.raises(RefusedError, match="delete its folder `store`"):
        project.sync("photos")
    shutil.rmtree(project.directory / "store")
    project.sync("photos")
    assert snapshot(project) == before


def test_an_open_connection_does_not_block_a_sync(project, changed):
    photos, expected = changed
    with project.connect() as reader:
        project.sync(photos)
        assert reader.execute("SELECT count(*) FROM images").fetchall() == [(20,)]
    assert snapshot(project) == expected
