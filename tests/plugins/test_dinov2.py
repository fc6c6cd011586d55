"""With the real model, which is downloaded on first use."""

import shutil
import sys

import numpy as np
import pytest

from benchmarks.quality import RECORDED, SETS, TOLERANCE, UNRELATED, synced
from lhmst_platform.demo.scenes import Scene
from lhmst_platform.errors import PluginError
from lhmst_platform.plugins.conformance import check_plugin
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.settings.schema import Settings

pytestmark = pytest.mark.slow

MODEL = "facebook/dinov2-small"


@pytest.fixture(scope="module", autouse=True)
def installed(pip_install):
    pytest.importorskip("onnxruntime")
    site = str(pip_install("lhmst-dinov2"))
    sys.path.insert(0, site)
    yield
    sys.path.remove(site)


def embedder(**options):
    return Plugins(Settings(options={"dinov2": options})).embedder()


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def test_it_conforms(tmp_path):
    check_plugin("dinov2", tmp_path)


@pytest.fixture(scope="module")
def checkpoint():
    from lhmst_dinov2 import _files

    return _files(MODEL)


@pytest.mark.parametrize("size", [(224, 224), (256, 170), (40, 256)])
def test_the_vector_is_the_reference_implementations_in_floats_and_close_to_it_in_bytes(checkpoint, size):
    torch = pytest.importorskip("torch")
    from lhmst_dinov2.network import Network, prepare

    picture = Scene(0, size=(320, 320)).view(0).pixels[: size[1], : size[0]]
    reference = pytest.importorskip("transformers").Dinov2Model.from_pretrained(MODEL)
    with torch.no_grad():
        expected = (
            reference(torch.from_numpy(prepare(picture, 14, 144)).permute(2, 0, 1)[None]).pooler_output[0].numpy()
        )
    as_on_a_gpu = Network(*checkpoint, "CPUExecutionProvider", quantised=False)
    np.testing.assert_allclose(as_on_a_gpu.embed(picture, 144), expected, atol=2e-3)
    (found,) = embedder(device="cpu").embed([picture])
    assert found @ expected / np.linalg.norm(found) / np.linalg.norm(expected) > 0.97


def test_a_folder_gives_the_same_vector_as_the_name_and_its_weights_are_in_the_key(checkpoint, tmp_path):
    for path in checkpoint:
        shutil.copyfile(path, tmp_path / path.name)
    own = embedder(model=str(tmp_path))
    assert np.array_equal(own.embed([noise(50, 60)]), embedder().embed([noise(50, 60)]))
    key = own.key
    with (tmp_path / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(b"news")
    assert own.key != key


@pytest.mark.parametrize("name", [name for name in SETS if name not in ("landmarks", "objects", "trips")])
def test_each_small_set_keeps_its_figure(test_data, tmp_path, name):
    recorded = RECORDED["dinov2"][SETS.index(name)]
    found = synced(test_data / "photos", [name], "dinov2", tmp_path / "project").figure(name)
    assert (recorded - found) * (-1 if name == UNRELATED else 1) < TOLERANCE


def test_a_folder_without_a_model_is_named(tmp_path):
    broken = embedder(model=str(tmp_path))
    with pytest.raises(PluginError, match=r"'dinov2'.*config\.json"), broken.blamed():
        broken.embed([noise(50, 60)])
