import cv2
import numpy as np
import pytest
from scipy import ndimage

from lhmst_platform.demo.scenes import Scene
from lhmst_platform.vision import descriptors as patches
from lhmst_platform.vision.keypoints import BRIGHT_BLOB, DARK_BLOB, detect
from lhmst_platform.vision.local_features import root_sift


@pytest.fixture(scope="module")
def grey():
    return cv2.cvtColor(Scene(0, size=(480, 360)).view(0).pixels, cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("sigma", [2.5, 4.0, 9.0])
@pytest.mark.parametrize(("depth", "shape"), [(80, BRIGHT_BLOB), (-80, DARK_BLOB)])
def test_a_gaussian_blob_is_found_at_its_place_and_size(sigma, depth, shape):
    y, x = np.indices((160, 200))
    picture = 128 + depth * np.exp(-((x - 90.3) ** 2 + (y - 70.6) ** 2) / (2 * sigma**2))
    _, blobs = detect(picture.astype(np.float32))
    best = blobs.response.argmax()
    assert (blobs.x[best], blobs.y[best]) == pytest.approx((90.3, 70.6), abs=0.05 * sigma)
    assert blobs.sigma[best] == pytest.approx(sigma, rel=0.1)
    assert blobs.shape[best] == shape


def reference_descriptor(picture, x, y, sigma, angle):
    """Pixel by pixel, solving for each gradient's shares in its two neighbouring directions."""
    steps = (np.arange(26) - 12.5) * sigma * 2.7 * 4.5 / 24
    across, down = np.meshgrid(steps, steps)
    cosine, sine = np.cos(angle), np.sin(angle)
    at = [y + sine * across + cosine * down, x + cosine * across - sine * down]
    patch = ndimage.map_coordinates(picture.astype(float), at, order=1, mode="nearest")
    histogram = np.zeros((4, 4, 8))
    for row, column in np.ndindex(24, 24):
        gradient = (
            patch[row + 1, column + 2] - patch[row + 1, column],
            patch[row + 2, column + 1] - patch[row, column + 1],
        )
        first = int(np.arctan2(gradient[1], gradient[0]) // (np.pi / 4))
        directions = np.array([first, first + 1])
        shares = np.linalg.solve([np.cos(directions * np.pi / 4), np.sin(directions * np.pi / 4)], gradient)
        place = (np.array([row, column]) + 0.5) / 24 * 4.5 - 2.25
        weights = np.maximum(0, 1 - abs(place[:, None] - [-1.5, -0.5, 0.5, 1.5])) * np.exp(-(place[:, None] ** 2) / 8)
        histogram[:, :, directions % 8] += np.outer(*weights)[:, :, None] * shares
    clipped = np.clip(histogram.ravel(), 0, 0.13 * np.linalg.norm(histogram))
    return np.sqrt(clipped / clipped.sum())


@pytest.mark.parametrize("keypoint", [(200.2, 150.7, 2.0, 0.0), (301.0, 99.5, 3.0, 2.1), (3.0, 4.0, 2.5, 0.0)])
def test_descriptors_equal_a_plain_reference(grey, keypoint):
    space, _ = detect(grey.astype(np.float32))
    (descriptor,) = patches.describe(space, np.array([keypoint], np.float32))
    assert descriptor == pytest.approx(reference_descriptor(grey, *keypoint), abs=0.01)


def test_turned_features_survive_a_rotation_and_upright_ones_tell_it(grey):
    before, after = root_sift(grey, 900), root_sift(np.ascontiguousarray(np.rot90(grey)), 900)
    nearest = (before.descriptors @ after.descriptors.T).argmax(axis=1)
    expected = np.stack([before.keypoints[:, 1], grey.shape[1] - 1 - before.keypoints[:, 0]], axis=1)
    is_right = np.linalg.norm(after.keypoints[nearest, :2] - expected, axis=1) < 2
    assert is_right[before.kinds >= 3].mean() > 0.8
    assert is_right[before.kinds < 3].mean() < 0.2


def test_features_do_not_depend_on_the_picture_before(grey):
    first = root_sift(grey, 500)
    root_sift(np.random.default_rng(0).integers(0, 256, (700, 500), np.uint8), 500)
    assert all(map(np.array_equal, first, root_sift(grey, 500)))
    assert len(first.kinds) == 500


def test_hidden_pixels_make_no_features(grey):
    visible = np.indices(grey.shape)[1] < 200
    x = root_sift(grey, 500, visible).keypoints[:, 0]
    assert len(x) == 500
    assert x.max() < 200


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (1024, 1), (300, 300)])
def test_a_flat_picture_has_no_features(shape):
    assert root_sift(np.full(shape, 90, np.uint8), 500).descriptors.shape == (0, 128)
