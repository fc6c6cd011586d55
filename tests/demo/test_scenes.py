"""The generator's known answers, checked with OpenCV's own matcher and not with the product's."""

from collections import Counter
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image

from lhmst_platform.demo.overlays import OVERLAYS, overlaid
from lhmst_platform.demo.scenes import Scene, write_collection, write_labels
from lhmst_platform.demo.story import write_demo
from lhmst_platform.evaluation.labels import read_labels

SIZE = (640, 480)


def features(pixels):
    keypoints, descriptors = cv2.SIFT_create(1000).detectAndCompute(np.asarray(pixels), None)
    return cv2.KeyPoint_convert(keypoints), descriptors


def matches(first, second):
    nearest = cv2.BFMatcher().knnMatch(first[1], second[1], 2)
    pairs = np.array([(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < 0.8 * b.distance])
    return first[0][pairs[:, 0]], second[0][pairs[:, 1]]


def inliers(first, second):
    source, target = matches(first, second)
    agree = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=6)[1].ravel() > 0
    return len(np.unique(target[agree].round(), axis=0))


def between(first, second):
    return second.homography @ np.linalg.inv(first.homography)


@pytest.mark.parametrize("number", range(4))
def test_views_match_through_their_stated_homography(number):
    scene = Scene(number, size=SIZE)
    first, second = scene.view(0), scene.view(1)
    source, target = matches(features(first.pixels), features(second.pixels))
    errors = np.linalg.norm(cv2.perspectiveTransform(source[None], between(first, second))[0] - target, axis=1)
    assert np.sum(errors < 2) > 50


@pytest.mark.parametrize("number", range(4))
def test_scenes_with_one_kind_of_mural_do_not_match(number):
    seen = [features(Scene(number + 4 * step, size=SIZE).view(0).pixels) for step in range(3)]
    assert min(len(points) for points, _ in seen) > 800
    assert max(inliers(*pair) for pair in combinations(seen, 2)) < 8


def test_views_are_no_near_copies():
    corners = np.array([[[0, 0], [64, 0], [64, 48], [0, 48]]], float)
    for scene in (Scene(number, size=(64, 48)) for number in range(8)):
        for first, second in combinations(map(scene.view, range(6)), 2):
            moves = cv2.perspectiveTransform(corners, between(first, second)) - corners
            assert np.abs(moves).max() > 0.05 * 64


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_fools_a_plain_matcher(overlay):
    photos = [overlaid(Image.fromarray(Scene(number).view(0).pixels), overlay) for number in (0, 4)]
    assert inliers(*map(features, photos)) >= 10


def test_a_photo_does_not_depend_on_what_else_is_written(tmp_path):
    many = write_collection(tmp_path / "many", scenes=3, views=3, seed=5, size=(160, 120))
    (one,) = write_collection(tmp_path / "one", scenes=1, views=1, seed=5, size=(160, 120), first_scene=2)
    (other,) = write_collection(tmp_path / "one", scenes=1, views=1, seed=6, size=(160, 120), first_scene=2)
    assert list(Counter(many.values()).values()) == [3, 3, 3]
    assert one.read_bytes() == (tmp_path / "many" / one.name).read_bytes() != other.read_bytes()


def test_the_demo_labels_every_file_of_each_batch(tmp_path):
    photos, sizes = tmp_path / "photos", []
    for labels in write_demo(photos):
        assert labels.keys() == set(photos.rglob("*.jpg"))
        sizes.append(len(labels))
    assert len(sizes) == 2 and sizes[0] < sizes[1]
    write_labels(tmp_path / "labels.csv", labels, photos)
    assert {photos / name: label for name, label in read_labels(tmp_path / "labels.csv").items()} == labels
