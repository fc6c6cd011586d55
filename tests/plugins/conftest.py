import importlib
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parents[2] / "plugins"

IMPORTS = """
import numpy as np
from pydantic import Field
from lhmst_platform.clusters.clustering import Clustering, clustering_from_labels
from lhmst_platform.plugins.base import Clusterer, EdgeFilter, Embedder
from lhmst_platform.plugins.hookspecs import hookimpl
from lhmst_platform.settings.section import Section
from lhmst_platform.trees.strategy import TreeStrategy
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a one-module package out as pip does, on this process's path, and returns the folder that holds it."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    packages = set()

    def install(package, source, version="1.0"):
        metadata = site / f"{package}.dist-info"
        shutil.rmtree(metadata, ignore_errors=True)
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        (metadata / "entry_points.txt").write_text(f"[lhmst]\n{package} = {package}\n")
        (site / f"{package}.py").write_text(IMPORTS + textwrap.dedent(source))
        packages.add(package)
        sys.modules.pop(package, None)
        importlib.invalidate_caches()
        return site

    yield install
    for package in packages:
        sys.modules.pop(package, None)


@pytest.fixture(scope="session")
def pip_install(tmp_path_factory):
    """Builds and installs packages, by their folder or their name in plugins/, into a new folder that it returns."""

    def pip_install(*packages):
        site = tmp_path_factory.mktemp("site")
        options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *(PLUGINS / p for p in packages)], check=True)
        return site

    return pip_install
