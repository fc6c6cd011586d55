"""What the methods of Project return. `--json` prints the same fields."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from lhmst_platform.collection.batches import Batch
from lhmst_platform.publishing.contents import Contents


class Synced(NamedTuple):
    batch: Batch | None  # None if no file changed
    contents: Contents
    counters: dict[str, int]  # the work that this sync did
    seconds: float
    notices: list[str]
    results: Path
    gallery: Path


class Status(NamedTuple):
    directory: Path
    photos: str | None  # the first of the roots
    last_batch: Batch | None
    contents: Contents | None  # None until results are published
    unfinished: bool  # a run has stored work that the results do not show yet
    held_by: str | None
    roots: list[str]


class Corrected(NamedTuple):
    summary: str
    notices: list[str]
    correction_id: str | None  # what `undo` takes; None if there is nothing to take back
    published: bool


class Evaluation(NamedTuple):
    metrics: dict[str, dict[str, float]]  # by clusterer and name
    notices: list[str]

    @classmethod
    def of(cls, rows: Iterable[tuple[Any, ...]], notices: list[str]) -> "Evaluation":
        metrics: dict[str, dict[str, float]] = {}
        for clusterer, name, value in rows:
            metrics.setdefault(clusterer, {})[name] = value
        return cls(metrics, notices)


class Rows(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
