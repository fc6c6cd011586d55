"""Packages that pip built and installed, used through the command line."""

import os
import re
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.plugins.conformance import check_plugin
from lhmst_platform.storage.store import Store

pytestmark = pytest.mark.slow

SETTINGS = """
trees.strategy = "max_inliers"
clusters.use = ["objects", "hdbscan"]
options.hdbscan.min_cluster_size = 3
"""
CLUSTERS = "SELECT clusterer, iconic_image_id, size FROM clusters ORDER BY ALL"


@pytest.fixture(scope="module")
def site(pip_install):
    return pip_install("lhmst-hdbscan", "lhmst-max-inliers")


@pytest.fixture
def lhmst(tmp_path, site):
    """Runs the command line in a folder that holds photos, and a project that selects both packages."""
    write_collection(tmp_path / "photos", scenes=2, views=5, seed=1, size=(480, 360))
    (tmp_path / "lhmst-project").mkdir()
    (tmp_path / "lhmst-project/lhmst.toml").write_text(SETTINGS)

    def lhmst(*arguments, sites=(site,)):
        command = [Path(sys.executable).with_name("lhmst"), *arguments]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sites)), "COLUMNS": "300"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return lhmst


def query(tmp_path, sql):
    with duckdb.connect(tmp_path / "lhmst-project/results.duckdb", read_only=True) as results:
        return results.sql(sql).fetchall()


def test_both_packages_are_used_and_a_fault_leaves_their_results(lhmst, tmp_path, site, install):
    assert {"hdbscan", "max_inliers"} <= set(re.findall(r"\w+", lhmst("plugins").stdout))
    assert lhmst("sync", "photos").returncode == 0
    published = query(tmp_path, CLUSTERS)
    assert [(clusterer, size) for clusterer, _, size in published] == [("hdbscan", 5)] * 2 + [("objects", 5)] * 2

    def assert_refused(sites, *named):
        result = lhmst("sync", "photos", sites=sites)
        assert result.returncode == 5
        assert all(name in result.stderr for name in named), result.stderr
        assert "Traceback" not in result.stderr
        assert query(tmp_path, CLUSTERS) == published

    next((tmp_path / "photos").rglob("*.jpg")).unlink()
    assert_refused([], "'hdbscan' is installed")
    assert_refused([site, install("faulty", "import a_missing_module")], "faulty", "a_missing_module")
    clash = "from lhmst_hdbscan import lhmst_clusterers"
    assert_refused([site, install("faulty", clash)], "faulty", "lhmst-hdbscan", "'hdbscan'")


def test_a_new_version_redoes_its_own_results_only(lhmst, tmp_path, pip_install, site):
    lhmst("sync", "photos").check_returncode()
    source, newer = Path(__file__).parents[2] / "plugins/lhmst-hdbscan", tmp_path / "newer"
    newer.mkdir()
    (newer / "lhmst_hdbscan.py").write_text((source / "lhmst_hdbscan.py").read_text())
    (newer / "pyproject.toml").write_text((source / "pyproject.toml").read_text().replace('"0.1.0"', '"9.0"'))
    before = Store(tmp_path / "lhmst-project/store")
    lhmst("sync", "photos", sites=[pip_install(newer), site]).check_returncode()
    after = Store(before.directory)
    stages = ["images", "edges", "forest", "clustering.objects", "clustering.hdbscan"]
    assert [name for name in stages if before.key(name) != after.key(name)] == ["clustering.hdbscan"]


@pytest.mark.parametrize("name", ["hdbscan", "max_inliers", "objects"])
def test_the_shipped_plugins_conform(name, site, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(site)
    check_plugin(name, tmp_path)


def test_the_tutorial_works_as_printed(tmp_path, pip_install, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    package = tmp_path / "package"
    package.mkdir()
    for name, text in re.findall(r"^`([\w.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL | re.MULTILINE):
        (package / name).write_text(text)
    monkeypatch.syspath_prepend(pip_install(package))
    printed = {}
    exec(re.search(r"```python\n(from lhmst_platform.plugins.conformance.*?)```", page, re.DOTALL)[1], printed)
    printed["test_conformance"](tmp_path)
