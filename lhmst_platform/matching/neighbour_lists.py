"""Each image's most similar images, kept exact while images come and go.

Similarities are divided into bands, and an image has a list for each. So a burst of near-copies fills only the top
lists, and cannot crowd out the other views. A list has a floor, and holds exactly the images at or above it. It holds
more than is ever read, so that a removal seldom calls for a new query.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.numerics.arrays import among, distinct, positions, ranks_within
from lhmst_platform.settings.schema import MOST_CANDIDATES
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import ID

KEPT = MOST_CANDIDATES + 16
_TASK_QUERIES = 256
_ANY_IMAGE = np.iinfo(np.int64).max

# As entries, a list's images by falling similarity and rising id. As floors, the last entry that each list admits.
_SCHEMA = pa.schema({"image_id": ID, "neighbour_id": ID, "similarity": pa.float32()})


class Similarity(Protocol):
    """Symmetric, and a function of the two images alone. It is sent to workers."""

    @property
    def bands(self) -> tuple[float, ...]:
        """Their rising lower ends. Less similar images are never listed."""

    def compare(self, queries: np.ndarray, members: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of image ids that cover the rising ids `members`, each with its float32 [queries, images]."""


class Entries(NamedTuple):
    image_id: np.ndarray
    neighbour_id: np.ndarray
    similarity: np.ndarray

    def select(self, rows: np.ndarray) -> "Entries":
        return Entries(*(values[rows] for values in self))


class Ranking(NamedTuple):
    """Each image's neighbours, by falling similarity, as positions among the rising image ids."""

    image: np.ndarray
    neighbour: np.ndarray
    similarity: np.ndarray
    rank: np.ndarray  # from 0
    rank_in_band: np.ndarray


def list_tables(kind: str) -> tuple[Table, Table]:
    return Table(f"{kind}_lists", _SCHEMA), Table(f"{kind}_floors", _SCHEMA)


class NeighbourLists:
    """The lists of the rising `image_ids`, as far as the store has them. `refill` and `admit` make them whole."""

    def __init__(self, store: Store, kind: str, key: str, similarity: Similarity, image_ids: np.ndarray) -> None:
        self._tables, self._key, self._similarity, self._image_ids = list_tables(kind), key, similarity, image_ids
        self._bands = np.array(similarity.bands, np.float32)
        stored = [store.read(table) for table in self._tables]
        if store.key(self._tables[0].name) != key:
            stored = [rows.slice(0, 0) for rows in stored]
        entries, floors = (Entries(*(column(rows, name) for name in Entries._fields)) for rows in stored)

        self._floors = self._open_floors(image_ids)
        was_listed = among(self._floors.image_id, floors.image_id)
        stays = among(floors.image_id, image_ids)
        for now, before in zip(self._floors, floors, strict=True):
            now[was_listed] = before[stays]
        self._is_member = was_listed[:: len(self._bands)].copy()
        self._lost_images = not stays.all()
        if self._lost_images:
            gone = distinct(floors.image_id[~stays])
            entries = entries.select(
                (positions(gone, entries.image_id) < 0) & (positions(gone, entries.neighbour_id) < 0)
            )
        self._entries = entries

    def newcomers(self) -> np.ndarray:
        return self._image_ids[~self._is_member]

    def refill(self, run: Run) -> None:
        """Query again for the images whose lists were cut off and have since become too short."""
        if not self._lost_images:
            return
        lengths = np.bincount(self._lists(self._entries), minlength=len(self._floors.image_id))
        is_short = (lengths < MOST_CANDIDATES) & (self._floors.neighbour_id != _ANY_IMAGE)
        short = distinct(self._floors.image_id[is_short])
        self._entries = self._entries.select(positions(short, self._entries.image_id) < 0)
        reset = positions(short, self._floors.image_id) >= 0
        for now, fresh in zip(self._floors, self._open_floors(short), strict=True):
            now[reset] = fresh
        self._query(run, short, np.zeros_like(self._is_member), lambda finished: None)

    def admit(self, run: Run, image_ids: np.ndarray, advance: Callable[[int], None]) -> None:
        """One pass over the members gives the newcomers their lists, and tells which older lists they enter."""
        older = self._is_member.copy()
        self._is_member[np.searchsorted(self._image_ids, image_ids)] = True
        self._query(run, image_ids, older, advance)

    def ranking(self) -> Ranking:
        lists = self._lists(self._entries)
        rank_in_band = ranks_within(lists)
        read = rank_in_band < MOST_CANDIDATES
        entries, image = self._entries.select(read), lists[read] // len(self._bands)
        neighbour = np.searchsorted(self._image_ids, entries.neighbour_id)
        return Ranking(image, neighbour, entries.similarity, ranks_within(image), rank_in_band[read])

    def _query(self, run: Run, queries: np.ndarray, listens: np.ndarray, advance: Callable[[int], None]) -> None:
        floors = np.where(listens, self._floors.similarity.reshape(-1, len(self._bands))[:, -1], np.float32(np.inf))
        search = partial(nearest, self._similarity, self._image_ids[self._is_member], floors[self._is_member])
        tasks = np.array_split(queries, max(run.workers, -(-len(queries) // _TASK_QUERIES)))
        tasks, found = [task for task in tasks if len(task)], []
        for task, entries in zip(tasks, run.map(search, tasks), strict=True):
            found.append(entries)
            advance(len(task))
        if found:
            self._offer(_joined(found))
        members = self._floors.select(np.repeat(self._is_member, len(self._bands)))
        with run.store.transaction():
            for table, rows in zip(self._tables, (self._entries, members), strict=True):
                run.store.write(table, table_of(_SCHEMA, **rows._asdict()), self._key)
        run.counters["images_queried"] += len(queries)

    def _offer(self, offers: Entries) -> None:
        floors = self._floors.select(self._lists(offers))
        is_tied = (offers.similarity == floors.similarity) & (offers.neighbour_id <= floors.neighbour_id)
        offers = offers.select((offers.similarity > floors.similarity) | is_tied)
        touched = positions(distinct(offers.image_id), self._entries.image_id) >= 0
        merged = ordered(_joined([self._entries.select(touched), offers]))
        lists = self._lists(merged)
        rank = ranks_within(lists)
        last = np.flatnonzero(rank == KEPT) - 1
        for floor, values in zip(self._floors, merged, strict=True):
            floor[lists[last]] = values[last]
        entries = _joined([self._entries.select(~touched), merged.select(rank < KEPT)])
        self._entries = entries.select(np.argsort(entries.image_id, kind="stable"))

    def _lists(self, entries: Entries) -> np.ndarray:
        """An image's lists are numbered from its top band down."""
        bands_reached = np.searchsorted(self._bands, entries.similarity, "right")
        return (np.searchsorted(self._image_ids, entries.image_id) + 1) * len(self._bands) - bands_reached

    def _open_floors(self, image_ids: np.ndarray) -> Entries:
        owners = np.repeat(image_ids, len(self._bands))
        return Entries(owners, np.full(len(owners), _ANY_IMAGE), np.tile(self._bands[::-1], len(image_ids)))


def nearest(similarity: Similarity, members: np.ndarray, floors: np.ndarray, queries: np.ndarray) -> Entries:
    """The entries that may belong in the queries' lists, and in the lists of the members whose floors they reach."""
    lowest, second = np.array(similarity.bands[:2], np.float32)
    best = np.full((len(queries), KEPT + 2), lowest)  # one more for the query itself, and one to show a cut
    own, reverse = [], []
    for image_ids, scores in similarity.compare(queries, members):
        rows = positions(members, image_ids)
        scores[:, rows < 0] = -np.inf
        best = np.partition(np.hstack([best, np.where(scores < second, scores, lowest)]), -best.shape[1])
        best = best[:, -(KEPT + 2) :]
        query, image = np.nonzero(scores >= best[:, :1])
        own.append(Entries(queries[query], image_ids[image], scores[query, image]))
        query, image = np.nonzero(scores >= floors[rows])
        reverse.append(Entries(image_ids[image], queries[query], scores[query, image]))
    forward, by_id = _joined(own), np.argsort(queries)
    least = best[by_id[np.searchsorted(queries[by_id], forward.image_id)], 0]
    return _joined(
        [forward.select((forward.similarity >= least) & (forward.image_id != forward.neighbour_id)), *reverse]
    )


def ordered(entries: Entries) -> Entries:
    return entries.select(np.lexsort((entries.neighbour_id, -entries.similarity, entries.image_id)))


def _joined(pieces: list[Entries]) -> Entries:
    return Entries(*map(np.concatenate, zip(*pieces, strict=True)))
