"""A plugin's stored results are redone when its code changes, and only then."""

import os
import subprocess
import sys

import pytest

from lhmst_platform.clusters.objects import Objects
from lhmst_platform.storage.revisions import source_revision

PACKAGE = {
    "__init__.py": "",
    "plugin.py": "from lhmst_platform.plugins.base import Plugin\nfrom . import (\n    near,\n)\n"
    "class Mine(Plugin):\n    name = 'mine'\n",
    "near.py": "def late():\n    from mine.deep.far import VALUE\n",
    "deep/__init__.py": "",
    "deep/far.py": "from ..farthest import VALUE\n",
    "farthest.py": "VALUE = 1\n",
    "unrelated.py": "",
}


def test_a_release_of_lhmst_keeps_the_keys_of_its_plugins():
    assert Objects(None, "lhmst", "0.1.0").key == Objects(None, "lhmst", "0.2.0").key


@pytest.fixture
def package(tmp_path):
    for name, source in PACKAGE.items():
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(source)
    return tmp_path / "mine"


def key_in_a_new_process(package):
    script = "from mine.plugin import Mine; print(Mine(None, 'mine', '1.0').key)"
    return subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(package.parent)})


def test_a_key_follows_the_code_that_a_plugin_imports(package):
    first = key_in_a_new_process(package)
    (package / "unrelated.py").write_text("VALUE = 2\n")
    assert key_in_a_new_process(package) == first
    (package / "farthest.py").write_text("VALUE = 2\n")
    assert key_in_a_new_process(package) != first


def test_code_in_no_file_has_a_revision():
    assert source_revision("typed.at.a.prompt") == source_revision("builtins")
