import json
import os
import pty
import shutil
import subprocess
from contextlib import suppress

import pytest
from typer.testing import CliRunner

from benchmarks.harness import LHMST
from lhmst_platform.cli import app
from lhmst_platform.errors import InputError
from tests.end_to_end.support import lhmst


def printed(*arguments, **options):
    """Within this process, which is quicker where exit codes and signals play no part."""
    result = CliRunner().invoke(app, arguments, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(*arguments):
    return json.loads(printed(*arguments, "--json"))


def test_the_summary_accounts_for_every_file(home):
    shutil.copy("photos/IMG_0001.jpg", "photos/copy.jpg")
    (home / "photos/film.mp4").write_bytes(b"no picture")
    (home / "photos/cut.jpg").write_bytes((home / "new.jpg").read_bytes()[:900])
    summary = printed("sync", "photos")
    assert "Batch 2: 3 added, 0 changed, 0 moved, 0 removed" in summary
    assert "23 files = 20 images + 1 duplicate + 2 skipped" in summary
    assert "1 skipped: unsupported: a video" in summary
    assert "20 images = 20 in 5 objects + 0 in none" in summary
    assert as_json("status")["contents"] == as_json("sync")["contents"]
    assert as_json("sql", "SELECT count(*) AS n FROM skipped_files") == [{"n": 2}]


def test_find_names_the_object_without_adding_the_photo(project):
    printed("name", "photos/IMG_0002.jpg", "[bold]Town[/bold] hall [/]")
    assert '"[bold]Town[/bold] hall [/]"' in printed("find", "new.jpg")
    found = as_json("find", "new.jpg", "--limit", "2")
    assert len(found["matches"]) == 2
    assert {match["path"] for match in found["matches"]} < {f"IMG_000{number}.jpg" for number in (1, 2, 3, 4)}
    assert project.status().contents.files == 20


def test_find_follows_later_syncs(project, home):
    assert "new.jpg" not in [match.path for match in project.find("new.jpg").matches]
    shutil.copy("new.jpg", "photos")
    project.sync()
    assert project.find("new.jpg").matches[0].path == "new.jpg"


def test_corrections_show_in_the_results_at_once(project):
    [(path, image_id)] = project.sql("SELECT path, image_id FROM photos WHERE NOT is_iconic ORDER BY 1 LIMIT 1").rows
    printed("pin", image_id)
    assert project.sql("SELECT is_iconic FROM photo_objects WHERE path = ?", [path]).rows == [(True,)]
    edges = "SELECT image_a, image_b FROM edges ORDER BY ALL"
    before = project.sql(edges).rows
    printed("unlink", *before[0])
    assert before[0] not in project.sql(edges).rows
    printed("unlink", *before[0], "--undo")
    assert project.sql(edges).rows == before


def test_evaluate_scores_by_the_labels_and_remembers_them(home):
    assert "pairwise_f1" not in as_json("evaluate")["metrics"]["objects"]
    assert as_json("evaluate", "--labels", "labels.csv")["metrics"]["objects"]["pairwise_f1"] == 1
    assert "pairwise_f1" in printed("evaluate")


def test_sql_prints_values_as_text(home):
    query = "SELECT '[red]東京' || chr(27) AS \"[b]\", 1.5 AS number, 'nan'::DOUBLE AS odd, NULL AS nothing"
    assert printed("sql", "-", input=query).splitlines() == [
        "[b]            number  odd  nothing",
        "-------------  ------  ---  -------",
        "[red]東京\\x1b     1.5  nan",
    ]
    assert as_json("sql", query) == [{"[b]": "[red]東京\x1b", "number": 1.5, "odd": None, "nothing": None}]


@pytest.mark.parametrize(
    "command",
    ["status", "sql 1", "find a.jpg", "why a b", "name 1 x", "pin a", "export csv a.csv", "evaluate", "sync", "grow a"],
)
def test_only_photos_make_a_project(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="There is no project"):
        printed(*command.split())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["sync", "[/typo]", "--project", "new"], 2, "[/typo]"),
        (["sql", "SELECT nonesuch FROM files"], 2, "nonesuch"),
        (["sync", "photos", "--project", "new.jpg/project"], 1, "Not a directory"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(home, arguments, code, message):
    before = sorted(home.iterdir())
    assert message in lhmst(*arguments, code=code).stderr
    assert sorted(home.iterdir()) == before


def test_a_held_project_says_who_holds_it_and_can_still_be_read(project):
    with project.open_run():
        assert f"process {os.getpid()}" in lhmst("sync", "--no-wait", code=4).stderr
        assert f"held by process {os.getpid()}" in printed("status")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"duckdb", "numpy", "pydantic"}),
        (["status"], {"duckdb"}),
        (["sql", "SELECT 1"], set()),
        (["sync"], {"duckdb"}),
    ],
)
def test_light_commands_load_no_heavy_library(project, arguments, unwanted):
    project.sync()
    timings = lhmst(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "dagster", "cv2", "scipy", "torch", *unwanted}


@pytest.mark.slow
def test_a_terminal_shows_progress_with_the_time_left(home):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([LHMST, "sync", "photos", "-p", "new"], stderr=terminal, env=environment) as sync:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as stream, suppress(OSError):  # Linux ends a terminal with an error
            while chunk := stream.read(4096):
                shown += chunk
    assert sync.returncode == 0
    assert b"20/20" in shown
    assert b"left" in shown
