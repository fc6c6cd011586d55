import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lhmst_platform.execution.run import Run
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.store import Store

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds the real `photos` and the sample `formats`, which the project does not ship."""
    if not os.environ.get("LHMST_TEST_DATA"):
        pytest.skip("LHMST_TEST_DATA is not set")
    return Path(os.environ["LHMST_TEST_DATA"])


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable)


@pytest.fixture
def make_run(tmp_path):
    """Makes a Run for testing one stage, as in `make_run(trees={"strategy": "mst"})`.

    Each call opens the store afresh, as the next sync would. Keyword arguments are the tables of lhmst.toml.
    """
    from lhmst_platform.corrections.file import Corrections
    from lhmst_platform.plugins.registry import Plugins

    with ExitStack() as executors:

        def make(directory=tmp_path / "project", workers=2, **tables):
            directory.mkdir(parents=True, exist_ok=True)
            chosen = Settings.model_validate(tables)
            executor = executors.enter_context(ThreadPoolExecutor(workers))
            store = Store(directory / "store")
            return Run(directory, chosen, store, Plugins(chosen), Corrections.load(directory), executor, workers)

        yield make


@pytest.fixture
def bucket(monkeypatch):
    """The objects of s3://bucket, by key, on a mock server."""
    from tests.mock_s3 import serving_bucket

    with serving_bucket(monkeypatch) as objects:
        yield objects
