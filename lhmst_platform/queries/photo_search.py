"""Matching a photo against a project without adding it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lhmst_platform.errors import InputError
from lhmst_platform.features.embeddings import EMBEDDINGS, embed_pictures, load_embeddings
from lhmst_platform.features.extraction import DECODED_SIDE, Extractor
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import vocabulary_of
from lhmst_platform.features.stage import features_key
from lhmst_platform.features.tables import EXTRACTED
from lhmst_platform.matching.acceptance import accept, cues_of, known_cosines, share_a_surface
from lhmst_platform.matching.retrieval import index_key, open_shard
from lhmst_platform.matching.tables import INDEX_SHARDS
from lhmst_platform.matching.verifier import Verdicts, Verifier
from lhmst_platform.numerics.arrays import among, positions
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.queries.query_picture import QueryPicture, blurred
from lhmst_platform.settings.file import load_settings
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.store import Store, fingerprint
from lhmst_platform.vision.decoder_protocol import Decoded
from lhmst_platform.vision.index import make_queries
from lhmst_platform.vision.odds import probability, surface_odds
from lhmst_platform.vision.photometric import Thumbnail
from lhmst_platform.vision.spatial_verification import NormalisedFeatures, normalise

_QUERY = -1  # stands for the photo, where an image id is needed
_DETAIL_SHARE = 0.25  # a query that covers less of a photo than this is a detail of it

Corners = list[list[float]]


class PhotoMatch(NamedTuple):
    image_id: int
    inliers: int
    distance: float
    region: Corners
    query_region: Corners
    probability: float


class _Query(NamedTuple):
    features: NormalisedFeatures
    thumbnail: Thumbnail
    candidates: np.ndarray


def search_key(store: Store, settings: Settings) -> str:
    """Changes when a PhotoSearch has to be made anew, which no correction makes necessary."""
    return fingerprint(settings, store.version(EXTRACTED.name, INDEX_SHARDS, EMBEDDINGS.name))


class PhotoSearch:
    """Reads the store as it is now, and takes no lock. Threads may search at once."""

    def __init__(self, project_dir: Path) -> None:
        settings, store = load_settings(project_dir), Store(project_dir / STORE_FOLDER)
        if store.key(EXTRACTED.name) != features_key(settings.features) or store.key(INDEX_SHARDS) != index_key(
            settings
        ):
            raise InputError("The index is not that of these settings and this version. Run `lhmst sync` first.")
        vocabulary, plugins = vocabulary_of(project_dir, settings.features), Plugins(settings)
        filters = [plugins.edge_filter(name) for name in settings.matching.edge_filters]
        self.directory = project_dir
        self._settings, self._extractor = settings.matching, Extractor(settings.features, vocabulary)
        self._verifier = Verifier(project_dir, FeatureReader.open(store), vocabulary, filters)
        self._shards = [open_shard(path) for path in store.parts(INDEX_SHARDS)]
        self._image_ids = np.concatenate([np.empty(0, np.int64), *(shard.image_ids for shard in self._shards)])
        self._is_extracted = among(self._image_ids, self._verifier.reader.image_ids)
        self._embedder, self._embeddings = plugins.embedder(), load_embeddings(store)
        if self._embedder is None or store.info(EMBEDDINGS.name).get("embedder") != self._embedder.key:
            self._embeddings = None

    def find(self, photo: Path, limit: int, box: Sequence[float] | None = None) -> list[PhotoMatch]:
        """The verified matches, most inliers first."""
        picture = QueryPicture(photo, box, self._extractor.settings.max_megapixels)
        image, origin = picture.decoded(DECODED_SIDE)
        query = self._query(image, self._settings.candidates + limit)
        whole, refused = _verify(self._verifier, query)
        others = column(whole.pairs, "image_b")
        outcomes = accept(self._settings, whole.pairs, self._vetoed(picture, others), np.zeros(len(others), bool))
        is_detail = self._shows_detail(image, whole)
        odds = np.where(is_detail, surface_odds(cues_of(whole.pairs)), outcomes.odds)
        matches = _matches(whole, outcomes.is_edge | is_detail, odds, origin)
        matches += self._details(image, query._replace(candidates=refused), origin)
        matches = matches or self._details(image, self._query(blurred(image), len(query.candidates)), origin)
        return sorted(matches, key=lambda match: -match.inliers)[:limit]

    def _details(self, image: Decoded, query: _Query, origin: tuple[int, int]) -> list[PhotoMatch]:
        """Edge filters refuse photos that share only a small part. A detail is just that, on purpose."""
        verdicts, _ = _verify(self._verifier._replace(filters=[]), query)
        return _matches(verdicts, self._shows_detail(image, verdicts), surface_odds(cues_of(verdicts.pairs)), origin)

    def _query(self, image: Decoded, count: int) -> _Query:
        """With the `count` most similar images as its candidates."""
        features, vocabulary = self._extractor.features(image), self._verifier.vocabulary
        query = make_queries([(features, np.array([[image.width, image.height]]))], vocabulary)
        similarity = np.concatenate([np.empty(0), *(shard.similarities(query)[0] for shard in self._shards)])
        known = np.flatnonzero(self._is_extracted)
        if len(known) > count:
            known = known[similarity[known] >= np.partition(similarity[known], -count)[-count]]
        ranked = known[np.lexsort((self._image_ids[known], -similarity[known]))]
        normalised = normalise(features, image.width, image.height, vocabulary)
        return _Query(normalised, Thumbnail(image.thumbnail), self._image_ids[ranked[:count]])

    def _shows_detail(self, image: Decoded, verdicts: Verdicts) -> np.ndarray:
        """Whether the match is real, and the whole query is small in the photo."""
        geometries = verdicts.geometries
        sizes = self._verifier.reader.sizes_of(column(geometries, "image_b")).astype(float)
        magnified = _area(column(geometries, "box_b")) / _area(column(geometries, "box_a")).clip(1)
        is_small = magnified * image.width * image.height < _DETAIL_SHARE * sizes.prod(axis=1)
        return is_small & share_a_surface(self._settings, verdicts.pairs)

    def _vetoed(self, picture: QueryPicture, others: np.ndarray) -> np.ndarray:
        if self._embedder is None or self._embeddings is None or not len(others):
            return np.zeros(len(others), bool)
        ids, vectors = self._embeddings
        pixels = picture.decoded(self._embedder.picture_side, colour=True)[0].pixels
        own, rows = embed_pictures(self._embedder, [pixels]), positions(ids, others)
        return (rows >= 0) & (known_cosines(own.repeat(len(rows), axis=0), vectors[rows]) < self._embedder.veto_below)


def _verify(verifier: Verifier, query: _Query) -> tuple[Verdicts, np.ndarray]:
    """The verdicts of the candidates that get a geometry, and the candidates whose geometry was refused."""
    normalised = verifier.load(query.candidates) | {_QUERY: query.features}
    pairs = np.stack([np.full(len(query.candidates), _QUERY), query.candidates], axis=1)
    found = verifier.judge(
        pairs, normalised, lambda other: query.thumbnail if other == _QUERY else verifier.thumbnail(other)
    )
    aligned = found.pairs.filter(among(query.candidates, column(found.geometries, "image_b")))
    return found._replace(pairs=aligned), query.candidates[np.array(found.pairs["reason"].is_valid(), bool)]


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def _matches(verdicts: Verdicts, is_chosen: np.ndarray, odds: np.ndarray, origin: tuple[int, int]) -> list[PhotoMatch]:
    inliers, geometries = column(verdicts.pairs, "inliers")[is_chosen], verdicts.geometries.filter(is_chosen)
    rows = zip(inliers.tolist(), geometries.to_pylist(), probability(odds[is_chosen]).tolist(), strict=True)
    return [_match(*row, origin) for row in rows]


def _match(inliers: int, geometry: dict[str, Any], chance: float, origin: tuple[int, int]) -> PhotoMatch:
    """The region is the box around the inliers in the query, and where that falls in the photo."""
    left, top, right, bottom = geometry["box_a"]
    corners = np.array([[left, top, 1], [right, top, 1], [right, bottom, 1], [left, bottom, 1]])
    mapped = corners @ np.reshape(geometry["homography"], (3, 3)).T
    region, query_region = (each.round(1).tolist() for each in (mapped[:, :2] / mapped[:, 2:], corners[:, :2] + origin))
    return PhotoMatch(geometry["image_b"], inliers, geometry["distance"], region, query_region, chance)
