"""Quarter turns and mirroring, which only permute the bins of a SIFT descriptor, so that no photo is read again."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from lhmst_platform.numerics.kernels import kernel

_ROWS, _COLUMNS, _DIRECTIONS = (bins.ravel() for bins in np.indices((4, 4, 8)))
# How far a descriptor's gradients lean to one diagonal. Of simple measures that mirroring negates, it varies the most.
_HANDEDNESS = np.sin(_DIRECTIONS * np.pi / 2).astype(np.float32)

# Two matches vote for one pose if their similarities agree this well: looser finds steeper views, and more by chance.
_SHAPE_TOLERANCE = 0.4  # on zoom and rotation, as a share of the zoom
_PLACE_TOLERANCE = 0.25  # on position, as a share of their distance
_NEAR = 0.01  # of the root of the area: matches at one place are one witness
_MIRRORED_VOTES = 2  # count as one, since any symmetric facade gives some
_MOST_VOTERS = 160


class Pose(NamedTuple):
    """A picture is mirrored from left to right first, and then turned clockwise."""

    quarter_turns: int = 0
    mirrored: bool = False

    def matrix(self) -> np.ndarray:
        """[2, 2], for positions from the centre."""
        turn = 1j**self.quarter_turns
        return np.array([[turn.real, -turn.imag], [turn.imag, turn.real]]) * [-1 if self.mirrored else 1, 1]


UPRIGHT = Pose()


@cache
def bin_order(pose: Pose) -> np.ndarray:
    """`descriptors[:, order]` are the upright descriptors of the picture in that pose."""
    columns, rows = np.rint(pose.matrix() @ [_COLUMNS - 1.5, _ROWS - 1.5] + 1.5)
    directions = ((4 - _DIRECTIONS if pose.mirrored else _DIRECTIONS) + 2 * pose.quarter_turns) % 8
    return np.argsort(rows * 32 + columns * 8 + directions)


def make_right_handed(descriptors: np.ndarray) -> np.ndarray:
    """Mirror some oriented descriptors in place, so that a patch and its mirror image get the same. Marks those.

    The idea is RIDE's (Xie et al., ICCV 2015). It lets one query find mirrored copies too.
    """
    is_mirrored = descriptors @ _HANDEDNESS < 0
    descriptors[is_mirrored] = descriptors[is_mirrored][:, bin_order(Pose(2, True))]
    return is_mirrored


def likeliest_pose(
    in_a: np.ndarray, in_b: np.ndarray, a: np.ndarray, b: np.ndarray, mirrored_a: np.ndarray, mirrored_b: np.ndarray
) -> tuple[Pose, int]:
    """The pose of b, other than upright, that most matches vote for, and their number.

    The matches are rows `in_a` and `in_b` of two images' oriented keypoints [4, n].
    """
    count = min(len(in_a), _MOST_VOTERS)
    scratch = np.empty((3, count), np.complex64), np.empty(count, bool)
    turns, mirrored, votes = _vote(in_a, in_b, a, b, mirrored_a, mirrored_b, *scratch)
    return Pose(turns, mirrored), votes


@kernel
def _vote(
    in_a: np.ndarray,
    in_b: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    mirrored_a: np.ndarray,
    mirrored_b: np.ndarray,
    voters: np.ndarray,
    is_mirrored: np.ndarray,
) -> tuple[int, bool, int]:
    places_a, places_b, similarities = voters[0], voters[1], voters[2]
    for voter in range(len(is_mirrored)):
        one, other = in_a[voter], in_b[voter]
        is_mirrored[voter] = mirrored_a[one] != mirrored_b[other]
        across = 1 - 2 * is_mirrored[voter]
        places_a[voter], places_b[voter] = complex(a[0, one], a[1, one]), complex(across * b[0, other], b[1, other])
        similarities[voter] = complex(across * b[2, other], b[3, other]) * complex(a[2, one], -a[3, one])
        similarities[voter] *= 1 / (a[2, one] ** 2 + a[3, one] ** 2)
    best = 0, False, 0
    for seed in range(len(is_mirrored)):
        similarity, votes = similarities[seed], 1
        turns = round(math.atan2(similarity.imag, similarity.real) * (-2 / math.pi)) % 4
        allowed = _SHAPE_TOLERANCE**2 * (similarity.real**2 + similarity.imag**2)
        for voter in range(len(is_mirrored) * (turns > 0 or is_mirrored[seed])):
            unlike = similarities[voter] - similarity
            if is_mirrored[voter] == is_mirrored[seed] and unlike.real**2 + unlike.imag**2 < allowed:
                step = places_b[voter] - places_b[seed]
                error, apart = step - similarity * (places_a[voter] - places_a[seed]), step.real**2 + step.imag**2
                votes += apart > _NEAR**2 and error.real**2 + error.imag**2 < _PLACE_TOLERANCE**2 * apart + 2 * _NEAR**2
        if is_mirrored[seed]:
            votes = (votes - 1) // _MIRRORED_VOTES
        if votes > max(best[2], 1):
            best = turns, is_mirrored[seed], votes
    return best
