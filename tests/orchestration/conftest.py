import dagster as dg
import pytest

from lhmst_platform.demo.scenes import write_collection
from tests.end_to_end.test_dask import scheduler, start_worker  # noqa: F401
from tests.orchestration.support import Deployment
from tests.plugins.conftest import install, pip_install  # noqa: F401


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Folders 0, 1 and 2, each with four views of one object."""
    folder = tmp_path_factory.mktemp("scenes")
    for scene in range(3):
        write_collection(folder / str(scene), scenes=1, views=4, first_scene=scene, size=(512, 384))
    return folder


@pytest.fixture
def deployment(tmp_path, scenes):
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        yield Deployment(tmp_path, scenes, instance)
