"""Keeping the index and the neighbour lists current, for local features and for embeddings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lhmst_platform.execution.run import Run
from lhmst_platform.features.embeddings import EMBEDDINGS, cosines, load_embeddings
from lhmst_platform.features.parts import FeatureReader
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.features.stage import features_key
from lhmst_platform.matching.neighbour_lists import NeighbourLists, Ranking, list_tables
from lhmst_platform.matching.tables import INDEX_SHARDS, REVISION
from lhmst_platform.numerics.arrays import among, chunked, positions
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.atomic import replacing
from lhmst_platform.storage.compaction import groups_to_rewrite
from lhmst_platform.storage.store import blaming, fingerprint, new_part
from lhmst_platform.vision.index import SHARD_IMAGES, Queries, Shard, make_queries, make_shard, merge_shards
from lhmst_platform.vision.vocabulary import Vocabulary

_NEW_SHARD_IMAGES = 512
_EMBEDDING_BLOCK = 8192

# The lower ends of the bands of similarity. A lower first one lists more chance pairs, and a higher one misses faint
# views. Near-copies reach the last two.
_LEAST_SIMILARITY = 0.02  # over the grid's side. Nine in ten unrelated pairs stay below it.
_FEATURE_BANDS = 0.01, 0.03, 0.1, 0.3
_EMBEDDING_BANDS = 0.1, 0.9, 0.96


class FeatureSimilarity(NamedTuple):
    """The match kernel of the inverted file."""

    reader: FeatureReader
    vocabulary: Vocabulary
    shards: list[Path]

    @property
    def bands(self) -> tuple[float, ...]:
        return _LEAST_SIMILARITY / self.vocabulary.grid.side, *_FEATURE_BANDS

    def compare(self, queries: np.ndarray, members: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        described = _queries(self.reader, queries, self.vocabulary)
        for shard in map(open_shard, self.shards):
            if (positions(members, shard.image_ids) >= 0).any():
                yield shard.image_ids.copy(), shard.similarities(described)


class EmbeddingSimilarity(NamedTuple):
    image_ids: np.ndarray
    vectors: np.ndarray
    bands: tuple[float, ...] = _EMBEDDING_BANDS

    def compare(self, queries: np.ndarray, members: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        described = self.vectors[np.searchsorted(self.image_ids, queries)]
        for block in np.array_split(members, len(members) // _EMBEDDING_BLOCK + 1):
            yield block, cosines(described, self.vectors[np.searchsorted(self.image_ids, block)]).astype(np.float32)


def update_index(run: Run, image_ids: np.ndarray) -> FeatureSimilarity:
    """Make the index hold just these extracted images."""
    store, reader, vocabulary = run.store, FeatureReader.open(run.store), load_vocabulary(run)
    if store.key(INDEX_SHARDS) != index_key(run.settings):
        store.set_parts(INDEX_SHARDS, [], index_key(run.settings))
    missing = image_ids[~among(image_ids, _indexed(store.parts(INDEX_SHARDS)))]
    steps = chunked(missing, _NEW_SHARD_IMAGES)
    if steps:
        with run.progress("Indexing", len(missing)) as advance:
            build = partial(_build_shard, store.directory, vocabulary)
            for step, shard in zip(steps, run.map(build, map(reader.only, steps)), strict=True):
                store.set_parts(INDEX_SHARDS, [*store.parts(INDEX_SHARDS), shard], index_key(run.settings))
                run.counters["images_indexed"] += len(step)
                advance(len(step))
    _compact(run, image_ids)
    return FeatureSimilarity(reader, vocabulary, store.parts(INDEX_SHARDS))


def rank_by_features(run: Run, image_ids: np.ndarray) -> Ranking:
    similarity = update_index(run, image_ids)
    lists = NeighbourLists(run.store, "retrieval", index_key(run.settings), similarity, image_ids)
    # In the order of the shards, so that the early steps of a large batch can pass over the later shards.
    indexed = _indexed(similarity.shards)
    return _completed(run, lists, indexed[among(indexed, lists.newcomers())], "Retrieving")


def rank_by_embeddings(run: Run) -> Ranking | None:
    """Positions are those of IMAGES."""
    embeddings = load_embeddings(run.store)
    if embeddings is None:
        run.store.drop(table.name for table in list_tables("embedding"))
        return None
    is_embedded = embeddings[1].any(axis=1)
    key = fingerprint(REVISION, run.store.info(EMBEDDINGS.name)["embedder"])
    lists = NeighbourLists(run.store, "embedding", key, EmbeddingSimilarity(*embeddings), embeddings[0][is_embedded])
    ranking, rows = _completed(run, lists, lists.newcomers(), "Comparing embeddings"), np.flatnonzero(is_embedded)
    return ranking._replace(image=rows[ranking.image], neighbour=rows[ranking.neighbour])


def _completed(run: Run, lists: NeighbourLists, newcomers: np.ndarray, description: str) -> Ranking:
    lists.refill(run)
    if len(newcomers):
        # A step meets only the steps before it, which halves the work of a large batch, and is saved.
        size = SHARD_IMAGES * (len(newcomers) // (16 * SHARD_IMAGES) + 1)
        with run.progress(description, len(newcomers)) as advance:
            for step in chunked(newcomers, size):
                lists.admit(run, step, advance)
    return lists.ranking()


def _compact(run: Run, live: np.ndarray) -> None:
    is_live = {path: positions(live, open_shard(path).image_ids) >= 0 for path in run.store.parts(INDEX_SHARDS)}
    sizes = {path: int(flags.sum()) for path, flags in is_live.items()}
    groups = groups_to_rewrite(sizes, {path for path, flags in is_live.items() if not flags.all()}, SHARD_IMAGES)
    for group, merged in zip(groups, run.map(partial(_merge, run.store.directory, live), groups), strict=True):
        kept = [path for path in run.store.parts(INDEX_SHARDS) if path not in group]
        run.store.set_parts(INDEX_SHARDS, [*kept, merged] if merged else kept, index_key(run.settings))


def _build_shard(store_dir: Path, vocabulary: Vocabulary, reader: FeatureReader) -> Path:
    return _saved(store_dir, make_shard(reader.image_ids, _queries(reader, reader.image_ids, vocabulary), vocabulary))


def _queries(reader: FeatureReader, image_ids: np.ndarray, vocabulary: Vocabulary) -> Queries:
    return make_queries(((reader.load(some), reader.sizes_of(some)) for some in chunked(image_ids, 32)), vocabulary)


def _merge(store_dir: Path, live: np.ndarray, paths: list[Path]) -> Path | None:
    shard = merge_shards([open_shard(path) for path in paths], live)
    return _saved(store_dir, shard) if len(shard.image_ids) else None


def _saved(store_dir: Path, shard: Shard) -> Path:
    path = new_part(store_dir, INDEX_SHARDS, ".shard")
    with replacing(path) as file:
        shard.write(file)
    return path


def open_shard(path: Path) -> Shard:
    with blaming(path):
        # Copy-on-write, only because numba would compile a second kernel for read-only arrays.
        return Shard.over(np.asarray(np.memmap(path, np.uint8, "c")))


def _indexed(shards: list[Path]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int64), *(open_shard(path).image_ids.copy() for path in shards)])


def index_key(settings: Settings) -> str:
    return fingerprint(REVISION, features_key(settings.features))
