"""Where features are kept: Parquet files with a row for each feature, which SQL can query and numpy can map.

The columns are plain, uncompressed, without nulls and in one page each. Parquet then stores a column's values back to
back at the end of its chunk, so one image's features are read without decoding anything.
"""

import mmap
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lhmst_platform.features.tables import EXTRACTED, FEATURE_PARTS
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.atomic import replacing
from lhmst_platform.storage.ids import format_id
from lhmst_platform.storage.store import Store, blaming, new_part
from lhmst_platform.vision.features import DESCRIPTOR_BYTES, Features

_COLUMNS: dict[str, tuple[pa.DataType, np.dtype]] = {
    "x": (pa.float32(), np.dtype("<f4")),
    "y": (pa.float32(), np.dtype("<f4")),
    "size": (pa.float16(), np.dtype("<f2")),
    "angle": (pa.float16(), np.dtype("<f2")),
    "word": (pa.int32(), np.dtype("<i4")),
    "descriptor": (pa.binary(DESCRIPTOR_BYTES), np.dtype((np.uint8, DESCRIPTOR_BYTES))),
}
_LONGEST_PAGE_HEADER = 64


def write_part(store_dir: Path, image_ids: Sequence[int], features: Features) -> Path:
    count = len(features.word)
    owners = np.repeat(np.arange(len(image_ids), dtype=np.int32), np.diff(features.offsets))
    arrays = [pa.DictionaryArray.from_arrays(_arrow(owners, pa.int32()), list(map(format_id, image_ids)))]
    arrays += [_arrow(getattr(features, name), arrow_type) for name, (arrow_type, _) in _COLUMNS.items()]
    fields = [pa.field(name, array.type, False) for name, array in zip(["image_id", *_COLUMNS], arrays, strict=True)]
    path = new_part(store_dir, FEATURE_PARTS, ".parquet")
    with replacing(path) as file:
        pq.write_table(
            pa.Table.from_arrays(arrays, schema=pa.schema(fields)),
            file,
            compression="none",
            use_dictionary=["image_id"],
            write_statistics=False,
            row_group_size=count + 1,
            max_rows_per_page=count + 1,
            data_page_size=1 << 30,
        )
    return path


def _arrow(values: np.ndarray, arrow_type: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(arrow_type, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])


class FeatureReader(NamedTuple):
    """Knows where each extracted image's features lie."""

    folder: Path
    image_ids: np.ndarray  # rising
    parts: np.ndarray  # file names
    starts: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray  # [n, 2]: width and height

    @classmethod
    def open(cls, store: Store) -> "FeatureReader":
        rows = store.read(EXTRACTED).sort_by("image_id")
        sizes = np.stack([column(rows, "width"), column(rows, "height")], axis=1)
        places = column(rows, "part"), column(rows, "start"), column(rows, "feature_count")
        return cls(store.directory / FEATURE_PARTS, column(rows, "image_id"), *places, sizes)

    def only(self, image_ids: np.ndarray) -> "FeatureReader":
        """A reader that is small enough to be sent with a task."""
        rows = np.searchsorted(self.image_ids, distinct(image_ids))
        return FeatureReader(self.folder, *(values[rows] for values in self[1:]))

    def sizes_of(self, image_ids: np.ndarray) -> np.ndarray:
        return self.sizes[np.searchsorted(self.image_ids, image_ids)]

    def load(self, image_ids: np.ndarray | Sequence[int]) -> Features:
        rows = np.searchsorted(self.image_ids, image_ids)
        offsets = np.concatenate([[0], self.counts[rows].cumsum()])
        columns = [np.empty(offsets[-1], dtype) for _, dtype in _COLUMNS.values()]
        by_part: dict[str, list[tuple[int, int, int]]] = {}
        for row, (first, end) in zip(rows.tolist(), pairwise(offsets.tolist()), strict=True):
            if end > first:
                by_part.setdefault(self.parts[row], []).append((int(self.starts[row]), first, end))
        for part, pieces in by_part.items():
            # Mapped only for now: pages of a mapping that is kept would count as this process's memory.
            for loaded, stored in zip(columns, _map_columns(self.folder / part), strict=True):
                for start, first, end in pieces:
                    loaded[first:end] = stored[start : start + end - first]
        return Features(offsets, *columns)


def _map_columns(path: Path) -> list[np.ndarray]:
    count, starts = _layout(path)
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return [np.frombuffer(mapped, dtype, count, at) for at, (_, dtype) in zip(starts, _COLUMNS.values(), strict=True)]


@lru_cache(maxsize=8192)
def _layout(path: Path) -> tuple[int, list[int]]:
    """The number of rows, and where each column's values begin."""
    with blaming(path):
        group = pq.read_metadata(path).row_group(0)
    starts = []
    for position, (_, dtype) in enumerate(_COLUMNS.values(), start=1):
        chunk = group.column(position)
        header = chunk.total_compressed_size - group.num_rows * dtype.itemsize
        if not 0 < header <= _LONGEST_PAGE_HEADER:
            raise ValueError(f"{path}: the column {chunk.path_in_schema} is not one plain page")
        starts.append(chunk.data_page_offset + header)
    return group.num_rows, starts
