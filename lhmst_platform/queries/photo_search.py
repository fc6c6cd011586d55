"""Matching a photo against a project without adding it."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.features.embeddings import EMBEDDINGS, embed_pictures, load_embeddings
from lhmst_platform.features.extraction import Extractor
from lhmst_platform.features.isolated_decoding import decode
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import vocabulary_of
from lhmst_platform.features.stage import features_key
from lhmst_platform.features.tables import EXTRACTED
from lhmst_platform.matching.acceptance import accept, vetoes
from lhmst_platform.matching.retrieval import index_key, open_shard
from lhmst_platform.matching.tables import INDEX_SHARDS
from lhmst_platform.matching.verifier import Verifier, grey_picture
from lhmst_platform.numerics.arrays import among, positions
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.settings.file import load_settings
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.store import Store
from lhmst_platform.vision.index import make_queries
from lhmst_platform.vision.spatial_verification import normalise

_QUERY = -1  # stands for the photo, where an image id is needed


class PhotoMatch(NamedTuple):
    image_id: int
    inliers: int
    distance: float


class PhotoSearch:
    """Reads the store as it is now, and takes no lock."""

    def __init__(self, project_dir: Path) -> None:
        settings, store = load_settings(project_dir), Store(project_dir / STORE_FOLDER)
        if store.key(EXTRACTED.name) != features_key(settings.features) or store.key(INDEX_SHARDS) != index_key(
            settings
        ):
            raise InputError("The index is not that of these settings and this version. Run `lhmst sync` first.")
        vocabulary, plugins = vocabulary_of(project_dir, settings.features), Plugins(settings)
        filters = [plugins.edge_filter(name) for name in settings.matching.edge_filters]
        self._settings, self._extractor = settings.matching, Extractor(settings.features, vocabulary)
        self._verifier = Verifier(project_dir, FeatureReader.open(store), vocabulary, filters)
        self._shards = [open_shard(path) for path in store.parts(INDEX_SHARDS)]
        self._image_ids = np.concatenate([np.empty(0, np.int64), *(shard.image_ids for shard in self._shards)])
        self._is_extracted = among(self._image_ids, self._verifier.reader.image_ids)
        self._embedder, self._embeddings = plugins.embedder(), load_embeddings(store)
        if self._embedder is None or store.info(EMBEDDINGS.name).get("embedder") != self._embedder.key:
            self._embeddings = None

    def find(self, photo: Path, limit: int) -> list[PhotoMatch]:
        """The verified matches, most inliers first."""
        try:
            image = self._extractor.decode(str(photo.absolute().parent), os.fsencode(photo.name), None)
        except InputError as error:
            raise InputError(f"{photo}: {error}.") from None
        features, verifier = self._extractor.features(image), self._verifier
        query = make_queries([(features, np.array([[image.width, image.height]]))], verifier.vocabulary)
        similarity = np.concatenate([np.empty(0), *(shard.similarities(query)[0] for shard in self._shards)])
        known = np.flatnonzero(self._is_extracted)
        ranked = known[np.lexsort((self._image_ids[known], -similarity[known]))]
        candidates = self._image_ids[ranked[: self._settings.candidates + limit]]

        normalised = verifier.load(candidates) | {
            _QUERY: normalise(features, image.width, image.height, verifier.vocabulary)
        }
        grey = grey_picture(image.thumbnail)
        pairs = np.stack([np.full(len(candidates), _QUERY), candidates], axis=1)
        verdicts = verifier.judge(pairs, normalised, lambda other: grey if other == _QUERY else verifier.grey(other))
        verified = verdicts.pairs.filter(among(candidates, column(verdicts.geometries, "image_b")))
        others, distances = column(verified, "image_b"), column(verdicts.geometries, "distance")
        is_edge = accept(self._settings, verified, self._vetoed(photo, others), np.zeros(len(others), bool)).is_edge
        found = zip(
            *(values[is_edge].tolist() for values in (others, column(verified, "inliers"), distances)), strict=True
        )
        return sorted(map(PhotoMatch._make, found), key=lambda match: -match.inliers)[:limit]

    def _vetoed(self, photo: Path, others: np.ndarray) -> np.ndarray:
        if self._embedder is None or self._embeddings is None or not len(others):
            return np.zeros(len(others), bool)
        (ids, vectors), limits = (
            self._embeddings,
            (self._embedder.picture_side, self._extractor.settings.max_megapixels),
        )
        picture = decode(str(photo.absolute().parent), os.fsencode(photo.name), None, *limits, colour=True).pixels
        own, rows = embed_pictures(self._embedder, [picture]), positions(ids, others)
        return (rows >= 0) & vetoes(self._embedder, own.repeat(len(rows), axis=0), vectors[rows])
