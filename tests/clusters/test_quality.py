"""The recorded figures on the real sets, with the default settings."""

import numpy as np
import pytest

from benchmarks.quality import RECORDED, SETS, TOLERANCE, UNRELATED, synced
from lhmst_platform.evaluation.scores import ALONE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def apart(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    return {name: synced(test_data / "photos", [name], "none", folder / name) for name in SETS}


@pytest.mark.parametrize(("name", "recorded"), list(zip(SETS, RECORDED["none"], strict=True)))
def test_each_set_keeps_its_figure(apart, name, recorded):
    shortfall = (recorded - apart[name].figure(name)) * (-1 if name == UNRELATED else 1)
    assert shortfall < TOLERANCE


def test_confidence_is_the_share_of_members_that_are_rightly_placed(apart):
    confidence = np.concatenate([photos.confidence[photos.found != ALONE] for photos in apart.values()])
    is_right = np.concatenate([photos.is_rightly_placed()[photos.found != ALONE] for photos in apart.values()])
    for band in (confidence < 0.95, confidence >= 0.95):
        deviation = (confidence * (1 - confidence))[band].sum() ** 0.5  # of the count, if the confidences are true
        assert is_right[band].sum() == pytest.approx(confidence[band].sum(), abs=3 * deviation)
    assert is_right[confidence < 0.95].mean() < is_right[confidence >= 0.95].mean()
