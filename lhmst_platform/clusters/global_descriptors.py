"""A global descriptor for each image: the embedder's, or else VLAD (Jégou, Douze, Schmid and Pérez, CVPR 2010)."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from lhmst_platform.clusters.inputs import ClusterInputs
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.iqmeans.grid import nearest_rows
from lhmst_platform.numerics.arrays import chunked
from lhmst_platform.vision.vocabulary import Vocabulary

_WORDS_A_HALF = 64  # more tell finer differences, and make longer vectors
_MOST_DIMS = 64  # after whitening: more keep finer differences, and more noise
_IMAGES_A_DIM = 8  # fewer let the whitening fit its sample's accidents
_MOST_SAMPLED = 2000  # images for the whitening, whose time grows with their cube
_IMAGES_A_TASK = 64


def global_descriptors(inputs: ClusterInputs) -> np.ndarray:
    """float32 [nodes, d], of unit length, or zero for an image without features. There must be an image."""
    if inputs.embeddings is not None:
        return _unit(inputs.embeddings.astype(np.float32))
    readers = [inputs.features.only(chunk) for chunk in chunked(inputs.image_ids, _IMAGES_A_TASK)]
    aggregate = partial(_aggregate, inputs.vocabulary)
    sampled = _MOST_SAMPLED // _IMAGES_A_TASK  # ids are hashes, so the first images are a random sample
    sample = np.concatenate(list(inputs.map(aggregate, readers[:sampled])))
    mean, axes = _whitening(sample)

    def reduced(vectors: np.ndarray) -> np.ndarray:
        return _unit((vectors - mean) @ axes) * vectors.any(axis=1, keepdims=True)

    return np.concatenate([reduced(sample), *map(reduced, inputs.map(aggregate, readers[sampled:]))])


def _aggregate(vocabulary: Vocabulary, reader: FeatureReader) -> np.ndarray:
    """VLAD on each half of the grid: for each word, the summed offsets of the features that are nearest to it."""
    features, images = reader.load(reader.image_ids), len(reader.image_ids)
    owners = np.repeat(np.arange(images), np.diff(features.offsets))
    halves = np.hsplit(vocabulary.grid.project(vocabulary.expand(features.descriptor)), 2)
    sums = []
    for half, words in zip(halves, vocabulary.grid.words[:, :_WORDS_A_HALF], strict=True):
        nearest = nearest_rows(half, words)
        places = owners * len(words) + nearest, np.arange(len(half))
        adding = csr_array((np.ones(len(half), np.float32), places), shape=(images * len(words), len(half)))
        sums.append((adding @ (half - words[nearest])).reshape(images, -1))
    vectors = np.hstack(sums)
    return _unit(np.sign(vectors) * np.sqrt(np.abs(vectors)))  # the root tames repeated texture


def _whitening(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the main axes scaled to equal variance. There are fewer images than dimensions."""
    mean = sample.mean(axis=0)
    centred = sample - mean
    variances, mixtures = np.linalg.eigh(centred @ centred.T)
    main = slice(-min(max(len(sample) // _IMAGES_A_DIM, 2), _MOST_DIMS), None)
    return mean, centred.T @ (mixtures[:, main] / variances[main].clip(min=1e-3))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
