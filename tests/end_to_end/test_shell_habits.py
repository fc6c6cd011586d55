"""Names with a tilde and plain locales, as scripts and cron jobs have them."""

import os
import subprocess

import pytest

from benchmarks.harness import LHMST

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def run(*arguments, **variables):
    done = subprocess.run([LHMST, *arguments], env=os.environ | variables, capture_output=True)
    assert b"Traceback" not in done.stderr
    return done


def test_a_tilde_that_names_no_user_is_part_of_the_name(project, home):
    project.directory.rename(home / "~project")
    assert run("status", "--project", "~project").returncode == 0
    assert b"No photo of this project is ~IMG.jpg" in run("pin", "~IMG.jpg", "--project", "~project").stderr


@pytest.mark.parametrize(
    ("variables", "shown"), [(ASCII, "Tōkyō"), ({"PYTHONIOENCODING": "ascii"}, r"T\u014dky\u014d")]
)
def test_an_ascii_locale_takes_and_shows_any_text(project, variables, shown):
    assert shown.encode() in run("sql", "SELECT 'Tōkyō' AS name", "--project", project.directory, **variables).stdout
