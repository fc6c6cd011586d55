"""Each hand-written kernel beside the library call that it replaces: `python -m benchmarks.kernels [--photos FOLDER]`.

Both sides run on one core and on the same input. Times are processor time, the best of several runs.
"""

import argparse
import io
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.inputs import patchwork
from lhmst_platform.demo.scenes import write_collection
from lhmst_platform.graph.components import component_leaders
from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.numerics.threads import limit_library_threads
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.vision.correspondences import correspond
from lhmst_platform.vision.features import KINDS, unpack
from lhmst_platform.vision.homography import A_X, A_Y, B_X, B_Y, IMAGINARY, MARGIN, REAL, fit_homography
from lhmst_platform.vision.jpeg import load_jpeg
from lhmst_platform.vision.local_features import WORKING_AREA, root_sift
from lhmst_platform.vision.vocabulary import BUILTIN, read_vocabulary

Work = Callable[[], object]
Contest = tuple[str, Work, dict[str, Work]]

_SETTINGS = FeatureSettings()


def milliseconds(work: Work) -> float:
    work()
    return 1000 * min(timeit.repeat(work, timer=time.process_time, number=3, repeat=5)) / 3


def grey(path: Path) -> np.ndarray:
    picture = Image.open(path).convert("L")
    zoom = (WORKING_AREA / (picture.width * picture.height)) ** 0.5
    return np.asarray(picture.resize((round(picture.width * zoom), round(picture.height * zoom))))


def decoding(photos: list[Path]) -> Iterator[Contest]:
    patchwork(photos).save(file := io.BytesIO(), "JPEG", quality=90)

    def by_pillow() -> None:
        image = Image.open(file)
        image.draft(None, (image.width // 8, image.height // 8))
        image.load()

    content = np.frombuffer(file.getvalue(), np.uint8)
    peers = {"Pillow": by_pillow, "OpenCV": lambda: cv2.imdecode(content, cv2.IMREAD_REDUCED_COLOR_8)}
    yield "A 24-megapixel JPEG at an eighth", lambda: load_jpeg(Image.open(file), file, 1024), peers


def extraction(photos: list[Path]) -> Iterator[Contest]:
    picture, sift = grey(photos[0]), cv2.SIFT_create(_SETTINGS.max_features)
    peers = {"OpenCV's SIFT": lambda: sift.detectAndCompute(picture, None)}
    yield "Keypoints and descriptors", lambda: root_sift(picture, _SETTINGS.max_features), peers


def matching(photos: list[Path]) -> Iterator[Contest]:
    """The libraries get floats ready made, and compare within each kind too."""
    vocabulary, sides = read_vocabulary(BUILTIN, _SETTINGS.grid_side), []
    for path in photos[:2]:
        _, descriptors, kinds = root_sift(grey(path), _SETTINGS.max_features)
        order = np.argsort(kinds, kind="stable")
        sides += [vocabulary.encode(descriptors, kinds)[1][order], np.searchsorted(kinds[order], np.arange(KINDS + 1))]
    a, b = (
        [unpack(stored[start:end]).astype(np.float32) for start, end in pairwise(starts)]
        for stored, starts in (sides[:2], sides[2:])
    )
    blocks = [(one, other) for one, other in zip(a, b, strict=True) if len(one) > 1 and len(other)]

    def by_blas() -> None:
        for one, other in blocks:
            distances = (-2 * other) @ one.T
            distances += np.einsum("ij,ij->i", one, one)
            distances += np.einsum("ij,ij->i", other, other)[:, None]
            distances.min(axis=0)
            distances[np.arange(len(other)), distances.argmin(axis=1)] = np.inf
            distances.min(axis=1)

    def by_opencv() -> None:
        for one, other in blocks:
            cv2.batchDistance(other, one, cv2.CV_32F, normType=cv2.NORM_L2SQR, K=2)

    yield "Two nearest descriptors, for a pair", lambda: correspond(*sides), {"BLAS": by_blas, "OpenCV": by_opencv}


def fitting() -> Iterator[Contest]:
    """Simulated tentative matches, best first. Most examined pairs have no true ones."""
    rng, count = np.random.default_rng(0), 300
    for inliers in (60, 0):
        matches = rng.uniform(-0.5, 0.5, (MARGIN + 1, count)).astype(np.float32)
        matches[REAL] += 1
        matches[MARGIN] = np.linspace(0.5, 0, count)
        true = rng.permutation(count // 2)[:inliers]
        for of_a, of_b in ((A_X, B_X), (A_Y, B_Y)):
            matches[of_b, true] = 0.9 * matches[of_a, true] + rng.normal(0.05, 0.002, inliers)
        matches[REAL, true], matches[IMAGINARY, true] = 0.9, 0
        a, b = (1000 * np.ascontiguousarray(matches[rows].T) for rows in ([A_X, A_Y], [B_X, B_Y]))
        peers: dict[str, Work] = {
            f"OpenCV's {name}": lambda a=a, b=b, method=method: cv2.findHomography(a, b, method, 12)
            for name, method in (("PROSAC", cv2.USAC_PROSAC), ("RHO", cv2.RHO))
        }
        title = f"A homography from {count} matches, {inliers} of them true"
        yield title, lambda matches=matches: fit_homography(matches, count, count), peers


def geometry() -> Iterator[Contest]:
    rng, count = np.random.default_rng(0), 10_000
    homographies = np.eye(3).ravel() + rng.normal(size=(count, 9)) * [0.1, 0.1, 100, 0.1, 0.1, 100, 1e-5, 1e-5, 0]
    box = np.array([100.0, 100, 900, 700])
    boxes, sizes = np.tile(box, (count, 1)), np.tile([1000.0, 800], (count, 1))
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.float32)

    def by_opencv() -> None:
        for matrix in homographies.reshape(-1, 3, 3):
            cv2.intersectConvexConvex(cv2.perspectiveTransform(corners[None], matrix)[0], corners)

    title = f"The overlap of {count:,} edges"
    yield title, lambda: edge_distances(homographies, boxes, boxes, sizes, sizes), {"OpenCV": by_opencv}

    nodes = 500_000
    a, b = rng.integers(0, nodes, (2, 4 * nodes), np.int32)
    peers = {"scipy": lambda: connected_components(coo_array((np.ones(len(a)), (a, b)), (nodes, nodes)), False)}
    yield f"The components of {len(a):,} edges", lambda: component_leaders(nodes, a, b), peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of JPEG files; without it, simulated photos")
    folder = parser.parse_args().photos
    with tempfile.TemporaryDirectory() as scratch, limit_library_threads():
        photos = sorted(folder.rglob("*.jpg") if folder else write_collection(Path(scratch), 16, 4))
        print("| Job | Ours | Library | Gain |\n| --- | ---: | --- | ---: |")
        for contests in (decoding(photos), extraction(photos), matching(photos), fitting(), geometry()):
            for title, ours, peers in contests:
                own, theirs = milliseconds(ours), {name: milliseconds(work) for name, work in peers.items()}
                shown = ", ".join(f"{name} {cost:.3g} ms" for name, cost in theirs.items())
                print(f"| {title} | {own:.3g} ms | {shown} | {min(theirs.values()) / own:.1f}× |")


if __name__ == "__main__":
    main()
