"""Comparing aligned thumbnails, with no project."""

import cv2
import numpy as np
import pytest

from lhmst_platform.demo.scenes import Scene
from lhmst_platform.vision.photometric import Thumbnail, compare_aligned

SIZE = (320, 240)


def picture(scene):
    return Scene(scene, size=SIZE).view(0).pixels.copy()


def compared(a, b, model=None):
    a, b = (Thumbnail(cv2.imencode(".jpg", pixels)[1].tobytes()) for pixels in (a, b))
    return compare_aligned(a, b, np.eye(3) if model is None else model, np.zeros(2))


def test_copies_agree_in_any_light_and_unrelated_pictures_do_not():
    assert compared(picture(0), 100 + picture(0) // 3).agreement > 0.85
    unrelated = compared(picture(0), picture(1))
    assert unrelated.agreement < 0.15 and abs(unrelated.colour_agreement) < 0.4


@pytest.mark.parametrize(("angle", "zoom"), [(0, 0.5), (30, 1.0), (200, 1.8)])
def test_a_warped_picture_agrees_under_its_own_homography_alone(angle, zoom):
    warp = cv2.getRotationMatrix2D((159.5, 119.5), angle, zoom)
    warped, model = cv2.warpAffine(picture(0), warp, SIZE), np.eye(3)
    model[:2, :2] = warp[:, :2]
    assert compared(picture(0), warped, model).agreement > 0.75 > 0.2 > compared(picture(0), warped).agreement


def test_another_subject_on_one_background_conflicts_and_another_background_does_not():
    middle = np.s_[70:170, 95:225]
    other_subject, other_background = picture(0), picture(1)
    other_subject[middle], other_background[middle] = picture(1)[middle], picture(0)[middle]
    subject, background = compared(picture(0), other_subject), compared(picture(0), other_background)
    assert subject.overall > background.overall and subject.agreement < background.agreement
    assert subject.conflict > 0.2 > background.conflict
    assert subject.middle_change > 0 > background.middle_change


def test_straight_lines_count_for_half():
    stripes = np.repeat(np.random.default_rng(0).integers(0, 256, (60, 1, 3), np.uint8), 4, axis=0).repeat(320, axis=1)
    assert compared(stripes, stripes).texture < 0.55 < compared(picture(0), picture(0)).texture


@pytest.mark.parametrize("shape", [(1, 1), (3, 320), (320, 2), (240, 320)])
@pytest.mark.parametrize("seed", range(5))
def test_any_homography_and_shape_give_finite_numbers(shape, seed):
    rng = np.random.default_rng(seed)
    model = rng.normal(size=(3, 3)) * 10.0 ** rng.integers(-3, 3, (3, 1))
    assert np.isfinite(compared(rng.integers(0, 256, (*shape, 3), np.uint8), picture(0), model)).all()
