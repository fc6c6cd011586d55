import re
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from lhmst_platform.errors import InputError, LhmstError
from lhmst_platform.manual.schema_page import schema_page
from lhmst_platform.publishing.gallery.files import read_latest
from lhmst_platform.publishing.results import connect
from lhmst_platform.publishing.stage import is_published, publish
from lhmst_platform.storage.folders import thumbnail_path

SMALL, GROWN = [["a.jpg", "b.jpg"]], [["a.jpg", "b.jpg", "c.jpg"]]


def generations(project):
    return sorted((project.directory / "results").glob("*.duckdb"))


@contextmanager
def client(project, read_only):
    """Another process that holds the results open. It gives the answer to each statement that it is sent."""
    script = (
        f"import duckdb, sys\ndb = duckdb.connect(sys.argv[1], read_only={read_only})\n"
        "for line in sys.stdin: print(db.execute(line).fetchall(), flush=True)"
    )
    command = [sys.executable, "-c", script, project.directory / "results.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(statement):
            print(statement, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert ask("SELECT 1") == "[(1,)]"
        yield ask, process


def test_the_tables_hold_what_the_store_does(project):
    odd = "sub/<b>'%#é寺😀.jpg"
    project.add("alone.jpg", "caf\udce9.jpg")
    project.add("copy.jpg", like="a.jpg")
    (project.root / "empty.jpg").touch()
    project.sync([["a.jpg", odd]], refused=[("a.jpg", "alone.jpg", "overlay")])
    assert project.sql("SELECT * EXCLUDE (root) FROM photo_objects ORDER BY path") == [
        ("a.jpg", 1, True),
        ("alone.jpg", None, False),
        ("caf\\xe9.jpg", None, False),
        ("copy.jpg", 1, True),
        (odd, 1, False),
    ]
    assert project.sql("SELECT raw_path FROM files WHERE raw_path IS NOT NULL") == [(b"caf\xe9.jpg",)]
    assert project.sql("SELECT path FROM skipped_files") == [("empty.jpg",)]
    assert project.sql("SELECT image_a, image_b FROM edges") == [tuple(sorted((project.id("a.jpg"), project.id(odd))))]
    assert project.sql("SELECT count(*), min(feature_count) FROM features") == [(4, 900)]
    assert project.sql("SELECT reason FROM refused_pairs") == [("overlay",)]
    assert project.sql("SELECT run_id, batch, seconds, images_extracted, pairs_verified FROM runs") == [
        (1, 1, 1.75, 7, 0)
    ]
    assert project.sql("SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal") == [("v1.0.0+",)]
    assert project.sql("FROM duckdb_columns() WHERE NOT internal AND comment IS NULL") == []


def test_an_empty_project_has_valid_tables(project):
    with pytest.raises(InputError, match="no results yet"):
        connect(project.directory)
    project.sync()
    assert project.sql("SELECT * EXCLUDE (root) FROM photo_objects") == project.sql("FROM edge_regions") == []


def test_the_schema_page_is_current():
    assert (Path(__file__).parents[2] / "docs/schema.md").read_text("utf-8") == schema_page()


def test_only_a_change_or_a_missing_result_publishes(project):
    run = project.sync(SMALL)
    first = generations(project)
    project.sync(SMALL)
    assert generations(project) == first
    for result in ("results.duckdb", "gallery/index.html"):
        (project.directory / result).unlink()
        assert not is_published(run)
        project.sync(SMALL)
        assert (project.directory / result).exists()
    assert len(generations(project)) == 1


def test_the_thumbnail_of_a_removed_image_goes(project):
    project.sync(GROWN)
    thumbnails = [thumbnail_path(project.directory, project.ids[path]) for path in GROWN[0]]
    project.remove("c.jpg")
    project.sync(SMALL)
    assert [path.exists() for path in thumbnails] == [True, True, False]


@pytest.mark.parametrize("read_only", [True, False])
def test_an_open_client_blocks_nothing_and_keeps_its_results(project, read_only):
    project.sync(SMALL)
    with client(project, read_only) as (ask, _):
        assert project.sql("SELECT size FROM objects") == [(2,)]
        assert project.sync(GROWN).notices == []
        assert project.sql("SELECT size FROM objects") == [(3,)]
        assert ask("SELECT size FROM objects") == "[(2,)]"
    project.sync(SMALL)
    assert len(generations(project)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("how", ["before the run", "after the run", "and then crashed"])
def test_a_generation_that_somebody_wrote_to_is_kept_and_reported(project, how):
    project.sync(SMALL)
    (written,) = generations(project)
    with client(project, read_only=False) as (ask, process):
        if how == "after the run":
            project.sync([["b.jpg", "a.jpg"]])
        ask("CREATE TABLE mine AS SELECT 42")
        if how == "and then crashed":
            process.kill()
    (notice,) = project.sync(GROWN).notices
    assert str(written) in notice
    assert ("mine",) not in project.sql("SHOW TABLES")
    with duckdb.connect(written) as db:
        assert db.execute("FROM mine").fetchall() == [(42,)]


@pytest.mark.slow
def test_a_log_beside_the_link_goes_with_its_own_generation(project):
    project.sync(SMALL)
    (written,) = generations(project)
    with client(project, read_only=False) as (ask, process):
        ask("CREATE TABLE mine AS SELECT 42")
        process.kill()
    (log,) = project.directory.rglob("*.wal")
    log.rename(project.directory / "results.duckdb.wal")  # where DuckDB 1 puts it
    project.sync(GROWN)
    assert not (project.directory / "results.duckdb.wal").exists()
    with duckdb.connect(written) as db:
        assert db.execute("FROM mine").fetchall() == [(42,)]


@pytest.mark.slow
@pytest.mark.parametrize(("keep_links", "write"), [(True, False), (False, False), (False, True)])
def test_a_copy_of_the_project_stands_alone(project, tmp_path, keep_links, write):
    project.sync(SMALL)
    original = project.directory
    project.directory = shutil.copytree(original, tmp_path / "a [copy]*", keep_links, copy_function=shutil.copy)
    shutil.rmtree(original)
    assert project.sql("SELECT size FROM objects") == [(2,)]
    if write:
        duckdb.connect(project.directory / "results.duckdb").execute("CREATE TABLE mine AS SELECT 42").close()
    assert len(project.sync(GROWN).notices) == write
    assert len(generations(project)) == 1 + write
    assert project.sql("SELECT size FROM objects") == [(3,)]


def assert_resumes(project):
    project.sync(GROWN)
    assert project.sql("SELECT event, size FROM cluster_events") == [("appeared", 2), ("grew", 3)]
    assert list((project.directory / "results").iterdir()) == [(project.directory / "results.duckdb").resolve()]


@pytest.mark.parametrize("limit", [1_000, 20_000, 1_000_000])
def test_a_disk_that_refuses_writes_leaves_the_last_results(project, limit):
    project.sync(SMALL)
    run = project.prepare(GROWN)
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        with pytest.raises(LhmstError, match="could not be written"):
            publish(run)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
    assert project.sql("SELECT size FROM objects") == [(2,)]
    assert_resumes(project)


KILLED_PUBLICATION = """
import os, sys
from pathlib import Path
from lhmst_platform import Project
from lhmst_platform.publishing.stage import publish

def die_at_a_step(event, arguments, steps=[]):
    if event in ("os.rename", "os.symlink", "os.remove"):
        steps.append(event)
        if len(steps) == int(sys.argv[2]):
            os.kill(os.getpid(), 9)

with Project(Path(sys.argv[1])).open_run() as run:
    sys.addaudithook(die_at_a_step)
    publish(run)
    os._exit(0)
"""


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_whole_results_and_doubles_no_event(project, tmp_path):
    project.sync(SMALL)
    project.prepare(GROWN)
    start, seen = project.directory, set()
    for step in range(1, 100):
        project.directory = shutil.copytree(start, tmp_path / f"killed-{step}", symlinks=True)
        ending = subprocess.run([sys.executable, "-c", KILLED_PUBLICATION, project.directory, str(step)]).returncode
        assert ending in (0, -signal.SIGKILL)
        seen.update(project.sql("SELECT size, (SELECT count(*) FROM cluster_events) FROM objects"))
        data = project.directory / "gallery/data"
        named = re.findall(r"\w{20}\.js", (data / read_latest(project.directory)["overview"]).read_text())
        assert named and all((data / name).exists() for name in named)
        assert_resumes(project)
        if ending == 0:
            break
    assert seen == {(2, 1), (3, 2)}


def test_results_that_are_updated_in_a_copy_equal_those_that_are_built_anew(project):
    def tables():
        names = project.sql("SELECT table_name FROM duckdb_tables() WHERE table_name NOT IN ('runs', 'metrics')")
        return {name: sorted(project.sql(f"FROM {name}"), key=str) for (name,) in names}

    objects = [["a.jpg", "b.jpg", "c.jpg"], ["x.jpg", "y.jpg"]]
    project.sync(objects)
    project.correct("detach", "c.jpg")
    project.correct("name", 2, "Arch")
    project.sync(objects, edges={("a.jpg", "x.jpg"): 0.9})
    updated = tables()
    assert (len(updated["edges"]), len(updated["corrections"]), project.sql("SELECT count(*) FROM runs")) == (
        4,
        2,
        [(2,)],
    )
    with duckdb.connect(project.directory / "results.duckdb") as db:
        db.execute("DELETE FROM images")  # such a generation must not be the next one's start
    (project.directory / "gallery/index.html").unlink()
    project.sync(objects, edges={("a.jpg", "x.jpg"): 0.9})
    assert tables() == updated
