"""JIT warm-up: compiling the later stages' kernels side by side, on the first run after an install.

A process compiles one kernel at a time, when it is first called, and the other cores would wait. So helpers call the
slowest ones on toy inputs while the run begins, and the stages find them in the cache on disk.
"""

import cv2
import numpy as np

from lhmst_platform.execution.helpers import in_helper
from lhmst_platform.execution.run import Run
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.graph import walks
from lhmst_platform.graph.growth import Grower
from lhmst_platform.graph.overlap import edge_distances
from lhmst_platform.matching.graph import MatchingGraph
from lhmst_platform.numerics.kernels import is_cached
from lhmst_platform.trees.strategies import LimitedHorizonMst
from lhmst_platform.vision.alignment import Aligner, Image
from lhmst_platform.vision.features import DESCRIPTOR_BYTES, Features
from lhmst_platform.vision.photometric import Thumbnail
from lhmst_platform.vision.spatial_verification import normalise
from lhmst_platform.vision.vocabulary import Vocabulary

_SIDE = 100
_FEATURES = 20


def start_warm_up(run: Run) -> None:
    """Nothing waits for them: a stage compiles whatever it does not find."""
    if run.workers > 1 and not is_cached(walks.medoid):
        run.executor.submit(in_helper, compile_trees)
        run.executor.submit(in_helper, compile_verification, load_vocabulary(run))


def compile_trees() -> None:
    box, yes = np.array([[0.0, 0, _SIDE, _SIDE]]), np.ones(1, bool)
    a, b, inliers = np.array([[0], [1], [_FEATURES]], np.int32)
    images = np.arange(2), np.full((2, 2), float(_SIDE))
    graph = MatchingGraph(*images, a, b, inliers, np.zeros(1), np.eye(3).reshape(1, 9), box, box, yes, yes)
    edge_distances(graph.homography, box, box, graph.sizes[a], graph.sizes[b])
    grower = Grower(graph, LimitedHorizonMst())
    grower.medoid(grower.tree(0, 0.5), 0.5, "flat")


def compile_verification(vocabulary: Vocabulary) -> None:
    rng = np.random.default_rng(0)
    descriptors = rng.integers(0, 256, (_FEATURES, DESCRIPTOR_BYTES), np.uint8)
    x, y, size, angle = rng.random((4, _FEATURES), np.float32) * _SIDE
    features = Features(np.array([0, _FEATURES]), x, y, size, angle, np.zeros(_FEATURES, np.int32), descriptors)
    image = normalise(features, _SIDE, _SIDE, vocabulary)
    thumbnail = Thumbnail(cv2.imencode(".jpg", rng.integers(0, 256, (_SIDE, _SIDE), np.uint8))[1].tobytes())
    aligner = Aligner(vocabulary, 1, 0, lambda *match: "refused, so that it looks beside the alignment too")
    aligner.align(*[Image(image, lambda: thumbnail)] * 2)
