"""Times, places and frame counts. They are kept for each file, since editing them makes no new image."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.isolated_decoding import from_any, read
from lhmst_platform.collection.known_roots import known_roots
from lhmst_platform.collection.roots import FileRef, open_file
from lhmst_platform.execution.checkpoints import save_as_you_go
from lhmst_platform.execution.run import Run
from lhmst_platform.features.tables import FILE_METADATA
from lhmst_platform.numerics.arrays import among, chunked, positions, ranks_within
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.ids import id_from_digest
from lhmst_platform.storage.store import Store
from lhmst_platform.storage.tables import FILES
from lhmst_platform.vision.decoder_protocol import NEEDS_HEIC, Metadata, UnavailableError, UndecodableError
from lhmst_platform.vision.formats import SIDE_FILE
from lhmst_platform.vision.side_files import SideFiles, metadata_of_side_file

# Whom to believe first. An XMP file holds a person's correction, and Takeout's times are in another zone.
_XMP_FILE, _PHOTO, _TAKEOUT_FILE, _AS_EXTRACTED = range(4)
_FIELDS = ["taken_at"], ["latitude", "longitude"], ["frames"]

_TASK_FILES = 32
_LONGEST_SIDE_FILE = 16 << 20


class _Sources(NamedTuple):
    """A row for each file that may say something about an image."""

    image_id: np.ndarray
    source_id: np.ndarray
    rank: np.ndarray
    row: np.ndarray  # of FILES


def sole_file_ids(store: Store) -> dict[int, int]:
    """For each image whose files all hold the same bytes, so that extracting it tells what they say."""
    files = store.read(FILES, ["image_id", "file_id"]).drop_null()
    file_ids = defaultdict(set)
    for image_id, file_id in zip(*files.to_pydict().values(), strict=True):
        file_ids[image_id].add(file_id)
    return {image_id: found.pop() for image_id, found in file_ids.items() if len(found) == 1}


def remember_metadata(store: Store, found: Mapping[int, Metadata]) -> None:
    if found:
        columns = dict(zip(Metadata._fields, zip(*found.values(), strict=True), strict=True))
        store.append(FILE_METADATA, table_of(FILE_METADATA.schema, source_id=list(found), **columns))


def with_metadata(run: Run, images: pa.Table) -> tuple[pa.Table, bool]:
    """Rows of EXTRACTED, by id, with what their present files say; and whether every one of those could be read.

    Among files that are believed alike, the earliest time and the southernmost place win, whatever their paths.
    """
    store, image_ids, files = run.store, column(images, "image_id"), run.store.read(FILES)
    sources = _sources(files, image_ids)
    is_missing = ~among(sources.source_id, column(store.read(FILE_METADATA), "source_id"))
    if is_missing.any():
        _read_sources(run, files, _Sources(*(values[is_missing] for values in sources)))
    known = store.read(FILE_METADATA).sort_by("source_id")
    known_ids = column(known, "source_id")
    if not (is_live := among(known_ids, sources.source_id) & (ranks_within(known_ids) == 0)).all():
        store.write(FILE_METADATA, known := known.filter(is_live), store.key(FILE_METADATA.name) or "")

    rows = positions(column(known, "source_id"), sources.source_id)
    said = _claims(known.take(rows[rows >= 0]), sources.image_id[rows >= 0], sources.rank[rows >= 0])
    is_unread = among(image_ids, sources.image_id[(rows < 0) & (sources.rank == _PHOTO)])
    unread = images.filter(is_unread).append_column("frames", pa.nulls(is_unread.sum(), pa.int32()))
    said = pa.concat_tables([said, _claims(unread, image_ids[is_unread], np.full(len(unread), _AS_EXTRACTED))])
    columns = dict(zip(images.column_names, images.columns, strict=True))
    for names in _FIELDS:
        order = ["image_id", "rank", *names]
        claims = said.select(order).drop_null().sort_by([(name, "ascending") for name in order])
        first = positions(column(claims, "image_id"), image_ids)
        columns |= {name: claims[name].take(pa.array(first, mask=first < 0)) for name in names}
    return pa.table(columns), bool((rows >= 0).all())


def _claims(rows: pa.Table, image_ids: np.ndarray, ranks: np.ndarray) -> pa.Table:
    return pa.table({"image_id": image_ids, "rank": ranks} | {name: rows[name] for name in Metadata._fields})


def _sources(files: pa.Table, image_ids: np.ndarray) -> _Sources:
    images, file_ids = (np.array(files[name].fill_null(-1)) for name in ("image_id", "file_id"))
    photos = np.flatnonzero(among(images, image_ids))
    own = np.column_stack([images[photos], file_ids[photos], np.full(len(photos), _PHOTO), photos])
    beside = [(images[photo], *side_file) for photo, *side_file in _side_files(files, photos.tolist())]
    return _Sources(*np.concatenate([own, np.array(beside, np.int64).reshape(-1, 4)]).T)


def _side_files(files: pa.Table, photos: Collection[int]) -> Iterator[tuple[int, int, int, int]]:
    """The photo's row, and the source id, rank and row of each of its side files."""
    side_rows = np.flatnonzero(column(files, "reason") == SIDE_FILE).tolist()
    if not side_rows:
        return
    roots, paths, sizes, stamps = (files[name].to_pylist() for name in ("root_id", "path", "size", "stamp"))
    row_of = {f"{roots[row]}/{paths[row]}": row for row in side_rows}
    side_files = SideFiles(row_of)
    for photo in photos:
        path = f"{roots[photo]}/{paths[photo]}"
        for rank, found in ((_XMP_FILE, side_files.xmp_of(path)), (_TAKEOUT_FILE, side_files.takeout_of(path))):
            if found:
                row = row_of[found]
                yield (
                    photo,
                    id_from_digest(sha256(f"{found}\0{sizes[row]}\0{stamps[row]}".encode()).digest()),
                    rank,
                    row,
                )


def _read_sources(run: Run, files: pa.Table, sources: _Sources) -> None:
    locations = {root.root_id: root.location for root in known_roots(run.store)}
    places = files.take(sources.row).select(["root_id", "raw_path"]).to_pydict().values()
    wanted: dict[tuple[int, bool], list[FileRef]] = defaultdict(list)
    for source_id, rank, root_id, raw_path in zip(
        sources.source_id.tolist(), sources.rank.tolist(), *places, strict=True
    ):
        wanted[source_id, rank == _PHOTO].append(FileRef(locations[root_id], raw_path))

    def save(pieces: list[dict[int, Metadata | None]]) -> None:
        remember_metadata(run.store, {key: said for piece in pieces for key, said in piece.items() if said is not None})

    results = run.map(
        partial(_read_some, run.settings.features.max_megapixels), chunked([*wanted.items()], _TASK_FILES)
    )
    save_as_you_go(run, "Reading dates and places", len(wanted), results, save)


def _read_some(max_megapixels: int, wanted: list[tuple[tuple[int, bool], list[FileRef]]]) -> dict[int, Metadata | None]:
    """None for a file that the next run is to try again."""
    of_photo = partial(read, image_id=None, max_side=0, max_megapixels=max_megapixels)
    found: dict[int, Metadata | None] = {}
    for (source_id, is_photo), copies in wanted:
        try:
            found[source_id] = from_any(copies, of_photo if is_photo else _of_side_file)
        except (UnavailableError, OSError):
            found[source_id] = None
        except UndecodableError as error:
            found[source_id] = None if str(error) == NEEDS_HEIC else Metadata()
    return found


def _of_side_file(root: str, raw_path: bytes) -> Metadata:
    with open_file(root, raw_path) as file:
        return metadata_of_side_file(os.fsdecode(raw_path), file.read(_LONGEST_SIDE_FILE))
