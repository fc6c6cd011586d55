"""The commands that the manual shows are run, in a folder with the files that its examples name."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.end_to_end.support import CHECKOUT

# These need a server or many minutes, and have tests of their own.
_TESTED_ELSEWHERE = re.compile(r"^lhmst (ui|serve)|s3://|--scheduler|^lhmst reproduce(?!.*--photos)")
# A command goes on over a backslash, and over line ends inside double quotes.
_COMMAND = re.compile(r'^lhmst (?:"[^"]*"|\\\n|#.*|[^"\n])*', re.MULTILINE)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands_of(page):
    shown = _COMMAND.findall("".join(blocks(page, "(?:sh|bash)")))
    return [command for command in shown if not _TESTED_ELSEWHERE.search(command)]


_PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in _PAGES if commands_of(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_succeed(page, home):
    (home / "Pictures").symlink_to("photos")
    (home / "sql").symlink_to(CHECKOUT / "sql")
    environment = os.environ | {"HOME": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for command in commands_of(page):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, (command, done.stderr)


def test_the_python_examples_give_what_they_show(home):
    examples = "\n".join(blocks(CHECKOUT / "docs" / "python.md", "pycon"))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(examples, {}, "python.md", None, 0))
    assert results.attempted > 0
    assert results.failed == 0


def test_links_between_pages_lead_somewhere():
    links = [(page, link) for page in _PAGES for link in re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
