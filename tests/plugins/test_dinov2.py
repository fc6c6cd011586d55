"""With the real model, which is downloaded on first use."""

import sys

import numpy as np
import pytest

from lhmst_platform.errors import PluginError
from lhmst_platform.plugins.conformance import check_plugin
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.settings.schema import Settings

pytestmark = pytest.mark.slow

MODEL = "facebook/dinov2-small"


@pytest.fixture(scope="module", autouse=True)
def installed(pip_install):
    pytest.importorskip("torch")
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


@pytest.mark.parametrize("shape", [(224, 224), (300, 448), (448, 40)])
def test_the_vector_is_the_reference_implementations(shape):
    import torch
    from lhmst_dinov2.network import prepare

    reference = pytest.importorskip("transformers").Dinov2Model.from_pretrained(MODEL)
    with torch.no_grad():
        expected = reference(torch.from_numpy(prepare(noise(*shape), 14))).pooler_output.numpy()
    np.testing.assert_allclose(embedder(device="cpu").embed([noise(*shape)]), expected, atol=1e-3)


def test_a_folder_gives_the_same_vector_as_the_name():
    from huggingface_hub import snapshot_download

    folder = snapshot_download(MODEL, allow_patterns=["config.json", "model.safetensors"])
    assert np.array_equal(embedder(model=folder).embed([noise(50, 60)]), embedder().embed([noise(50, 60)]))


def test_a_folder_without_a_model_is_named(tmp_path):
    broken = embedder(model=str(tmp_path))
    with pytest.raises(PluginError, match=r"'dinov2'.*config\.json"), broken.blamed():
        broken.embed([noise(50, 60)])
