import io
from datetime import datetime, timedelta
from itertools import combinations
from random import Random

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from lhmst_platform.demo.scenes import Scene
from lhmst_platform.duplicates.groups import Candidates, Groups
from lhmst_platform.vision.copies import compare, may_be_copies
from lhmst_platform.vision.perceptual_hash import homographies_between, near_hashes, posed_hashes

SIZE = np.array([640.0, 480.0])


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(Scene(0, size=(640, 480)).view(0).pixels).convert("L")


def thumbnail(picture):
    picture = picture.copy()
    picture.thumbnail((320, 320))
    picture.save(file := io.BytesIO(), "JPEG", quality=60)
    return np.asarray(Image.open(file))


def judged(a, b, homography=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
    homography, sizes = np.ravel(homography).astype(float), np.array([a.size, b.size], float)
    is_plausible = may_be_copies(homography[None], sizes[:1], sizes[1:])[0]
    return is_plausible and compare(thumbnail(a), thumbnail(b), homography, *sizes).is_copy


def warped(photo, homography):
    return Image.fromarray(cv2.warpPerspective(np.asarray(photo), homography, photo.size, flags=cv2.INTER_CUBIC))


@pytest.mark.parametrize("scale", [1, -3])
def test_a_mirrored_crop_is_a_copy_at_any_scale_of_a_rough_homography(photo, scale):
    copy = photo.crop((100, 50, 500, 350)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    assert judged(photo, copy, scale * np.array([[-1.003, 0.002, 501], [0, 1, -51], [0, 0, 1]]))


@pytest.mark.parametrize(("degrees", "is_copy"), [(0, True), (0.7, False), (2, False)])
def test_a_camera_that_turned_a_little_took_another_shot(photo, degrees, is_copy):
    camera = np.array([[600, 0, 320], [0, 600, 240], [0, 0, 1.0]])
    homography = camera @ cv2.Rodrigues(np.radians([0.0, degrees, 0]))[0] @ np.linalg.inv(camera)
    assert judged(photo, warped(photo, homography), homography) == is_copy


def test_something_that_moved_makes_another_shot_and_a_caption_does_not(photo):
    visited, captioned = photo.copy(), photo.copy()
    visited.paste(photo.crop((200, 200, 240, 290)).rotate(180), (330, 190))
    ImageDraw.Draw(captioned).text((150, 380), "Greetings from here", 255, ImageFont.load_default(36))
    assert not judged(photo, visited)
    assert compare(thumbnail(photo), thumbnail(captioned), np.eye(3), SIZE, SIZE) == (True, -1)
    assert compare(thumbnail(captioned), thumbnail(photo), np.eye(3), SIZE, SIZE) == (True, 1)


def test_pages_of_one_template_are_not_copies():
    def page(seed):
        random, sheet = Random(seed), Image.new("L", (480, 640), 255)
        draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(18)
        for line in range(20):
            words = Random(line) if line % 2 else random
            draw.text((30, 20 + 30 * line), "".join(words.choices("abcdefghij klmnop", k=42)), 0, font)
        return sheet

    assert judged(page(1), page(1).point(lambda level: 30 + 0.7 * level))
    assert not judged(page(1), page(2))


@pytest.mark.parametrize("size", [(1, 1), (320, 1), (7, 320), (64, 48)])
def test_blank_and_tiny_pictures_are_no_copies_of_anything(size):
    assert not judged(Image.new("L", size, 90), Image.new("L", size, 200))


@pytest.mark.parametrize("turn", list(Image.Transpose))
def test_the_hash_aligns_a_picture_with_each_of_its_turns(photo, turn):
    copy = photo.resize((320, 240)).transpose(turn)
    (hashes_a, poses_a), (hashes_b, poses_b) = (posed_hashes(thumbnail(picture)) for picture in (photo, copy))
    assert [0, 1] in np.sort(near_hashes(np.array([hashes_a[0], hashes_b[0]]))).tolist()
    assert judged(photo, copy, homographies_between(poses_a[:1], poses_b[:1], SIZE[None], np.array([copy.size])))


def test_hashes_a_few_bits_apart_are_found_among_many():
    random = np.random.default_rng(0)
    hashes = random.integers(0, 2**64, 50_000, np.uint64)
    flipped = np.bitwise_or.reduce(np.uint64(1) << random.integers(0, 64, (3, 500), np.uint64))
    found = {*map(tuple, np.sort(near_hashes(np.append(hashes, hashes[:500] ^ flipped))).tolist())}
    assert sum((first, 50_000 + first) in found for first in range(500)) >= 495
    assert len(found) < 550


def grown(pairs, taken_at, apart=(), are_copies=lambda due: np.ones(len(due.a), bool)):
    groups = Groups(taken_at, apart)
    a, b = np.array(pairs, int).reshape(-1, 2).T
    groups.grow(Candidates(a, b, np.zeros((len(a), 9))), are_copies)
    return sorted(map(sorted, groups.members.values()))


def test_a_copy_without_a_date_does_not_bridge_two_frames_of_a_burst():
    noon, pairs = datetime(2024, 5, 1, 12), [(0, 1), (1, 2)]
    assert grown(pairs, [noon, None, noon + timedelta(seconds=1)]) == [[0, 1]]
    assert grown(pairs, [noon, None, noon + timedelta(hours=5, minutes=30)]) == [[0, 1, 2]]


_PAIRS = st.sampled_from(list(combinations(range(7), 2)))


@given(st.lists(_PAIRS, unique=True), st.lists(_PAIRS, max_size=3))
def test_groups_are_disjoint_and_hold_no_unlinked_pair(pairs, apart):
    groups = grown(pairs, [None] * 7, apart)
    assert sum(map(len, groups)) == len({node for group in groups for node in group})
    assert not any(a in group and b in group for a, b in apart for group in groups)


def test_a_burst_costs_a_few_comparisons_a_frame():
    compared = []

    def refuse(due):
        compared.extend(due.a)
        return np.zeros(len(due.a), bool)

    assert grown(list(combinations(range(200), 2)), [None] * 200, are_copies=refuse) == []
    assert 200 <= len(compared) <= 6 * 200
