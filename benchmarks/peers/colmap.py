"""COLMAP on the CPU, set for speed, followed by connected components."""

import time
from pathlib import Path

import numpy as np
import pycolmap
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.peers.outcome import Outcome

MAX_IMAGE_SIZE = 640
MAX_FEATURES = 2048
RETRIEVED_IMAGES = 20
VISUAL_WORDS = 16_384
TRAINING_DESCRIPTORS = 250_000
MIN_INLIERS = 15


def group_photos(photos: Path, workspace: Path) -> dict[str, Outcome]:
    """Extract, retrieve and verify. Training the vocabulary is left out of the time."""
    pycolmap.logging.minloglevel = 2
    database, vocabulary = workspace / "colmap.db", workspace / "vocabulary.bin"
    extraction = pycolmap.FeatureExtractionOptions(max_image_size=MAX_IMAGE_SIZE)
    extraction.sift.max_num_features = MAX_FEATURES
    pairing = pycolmap.VocabTreePairingOptions(num_images=RETRIEVED_IMAGES, vocab_tree_path=vocabulary)

    started = time.perf_counter()
    pycolmap.extract_features(database, photos, extraction_options=extraction, device=pycolmap.Device.cpu)
    seconds = time.perf_counter() - started
    _train_vocabulary(database, vocabulary)
    started = time.perf_counter()
    pycolmap.match_vocabtree(database, pairing_options=pairing, device=pycolmap.Device.cpu)
    seconds += time.perf_counter() - started
    vocabulary.unlink()

    with pycolmap.Database.open(database) as db:
        names = {image.image_id: image.name for image in db.read_all_images()}
        pairs = [
            pycolmap.pair_id_to_image_pair(pair_id)
            for pair_id, geometry in zip(*db.read_two_view_geometries(), strict=True)
            if len(geometry.inlier_matches) >= MIN_INLIERS
            and geometry.config != pycolmap.TwoViewGeometryConfiguration.WATERMARK
        ]
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), shape=(max(names) + 1,) * 2)
    components = connected_components(graph, directed=False)[1]
    groups = {name: int(components[image_id]) for image_id, name in names.items()}
    return {"COLMAP": Outcome(seconds, groups, [(names[a], names[b]) for a, b in pairs])}


def _train_vocabulary(database: Path, vocabulary: Path) -> None:
    with pycolmap.Database.open(database) as db:
        stored = [db.read_descriptors(image.image_id) for image in db.read_all_images()]
    descriptors = np.random.default_rng(0).permutation(np.concatenate([d.data for d in stored]))
    sample = descriptors[:TRAINING_DESCRIPTORS].astype(np.float32)
    options = pycolmap.VisualIndex.BuildOptions(
        num_visual_words=min(VISUAL_WORDS, len(sample) // 15), num_iterations=5, num_rounds=1
    )
    index = pycolmap.VisualIndex.create(128, 64)
    index.build(options, pycolmap.FeatureDescriptorsFloat(stored[0].type, sample))
    index.write(vocabulary)
