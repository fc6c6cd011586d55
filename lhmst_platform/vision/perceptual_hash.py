"""A perceptual hash (Zauner 2010) that mirroring and quarter turns leave alone, and a search for near hashes.

It proposes the copies that local features miss: those of a plain picture, and mirrored ones.
"""

from itertools import product

import cv2
import numpy as np

POSES = 2  # hashes of each picture. One would do, but for pictures that lie between two poses

_MOST_DIFFERING_BITS = 10  # more proposes more pairs, each of which costs a comparison
_ROTATIONS = (0, 16, 32, 48)  # of the bits, for each sorted order
_WINDOW = 3  # followers in each order that a hash is compared with, which bounds the cost of a burst
_FILL_TOLERANCE = 4  # grey levels

_FLIPS = list(product((1, -1), (1, -1), (False, True)))  # across, down, and then whether to transpose
_MATRICES = np.array([np.diag([across, down, 1])[[1, 0, 2] if swap else [0, 1, 2]] for across, down, swap in _FLIPS])


def posed_hashes(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """uint64 [POSES] and int8 [POSES]: the hashes in the poses that put most light at the top left, and those poses."""
    spectrum = cv2.dct(cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32))[:8, :8]
    order = np.arange(8)
    flipped = [(spectrum * across**order * (down**order)[:, None], swap) for across, down, swap in _FLIPS]
    spectra = np.array([values.T if swap else values for values, swap in flipped])
    poses = np.argsort(-(3 * spectra[:, 0, 1] + 2 * spectra[:, 1, 0] + spectra[:, 1, 1]), kind="stable")[:POSES]
    return np.packbits(spectra[poses] > 0).view(np.uint64), poses.astype(np.int8)


def near_hashes(hashes: np.ndarray) -> np.ndarray:
    """[m, 2] indices of near hashes, which may repeat. O(n log n), by sorting permuted bits (Charikar 2002)."""
    pairs = [np.empty((0, 2), np.intp)]
    for bits in _ROTATIONS:
        order = np.argsort(hashes << bits | hashes >> (64 - bits) % 64, kind="stable")
        ordered = hashes[order]
        for step in range(1, _WINDOW + 1):
            near = np.flatnonzero(np.bitwise_count(ordered[step:] ^ ordered[:-step]) <= _MOST_DIFFERING_BITS)
            pairs.append(np.column_stack([order[near], order[near + step]]))
    return np.concatenate(pairs)


def homographies_between(
    poses_a: np.ndarray, poses_b: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray
) -> np.ndarray:
    """[m, 9], from a to b in full-size pixels, for pictures that are alike in these poses."""
    turns = _MATRICES[poses_b].transpose(0, 2, 1) @ _MATRICES[poses_a]
    linear = turns[:, :2, :2] * sizes_b[:, :, None] / sizes_a[:, None, :]
    homographies = np.zeros((len(turns), 3, 3))
    homographies[:, :2, :2], homographies[:, 2, 2] = linear, 1
    homographies[:, :2, 2] = (sizes_b - 1) / 2 - (linear * (sizes_a[:, None, :] - 1) / 2).sum(axis=2)
    return homographies.reshape(-1, 9)


def unfilled_share(grey: np.ndarray) -> float:
    """The share of a picture that is not padding: a colour that fills all corners, or the bottom as no sky does."""
    is_fill = np.abs(grey.astype(np.int16) - grey[-1, 0]) <= _FILL_TOLERANCE
    is_padded = is_fill[[0, 0, -1], [0, -1, -1]].all() or is_fill[-1].all()
    return float(1 - is_fill.mean()) if is_padded else 1.0
