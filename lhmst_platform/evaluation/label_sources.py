"""The labels of a project: where they come from, how they are remembered, and which files they fit."""

import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa

from lhmst_platform.collection.known_roots import known_roots
from lhmst_platform.collection.roots import shown_path
from lhmst_platform.errors import InputError
from lhmst_platform.evaluation.labels import labels_of_frame, lookalikes, match_files, read_labels
from lhmst_platform.execution.run import Run
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Store, Table
from lhmst_platform.storage.tables import FILES, ID

FOLDERS = "folders"
# FOLDERS, the path of a CSV file, a mapping from file to label, or a data frame.
LabelSource = Any

# The rows as they were given. They are matched again each time, so they reach later photos too. The entry's info says
# if class folders are the labels instead.
LABELS = Table("labels", pa.schema({"file": pa.string(), "label": pa.string()}), lasting=True)

# Each labelled file. A skipped one has no image id.
FILE_LABELS = Table(
    "file_labels", pa.schema({"root_id": pa.int32(), "path": pa.string(), "image_id": ID, "label": pa.string()})
)

SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev", "eval"}


def has_labels(store: Store) -> bool:
    return LABELS.name in store.names()


def remember_labels(run: Run, source: LabelSource) -> dict[str, str]:
    """Make these the project's labels. The result says what is wrong with each row that fits no file."""
    by_folder = isinstance(source, str) and source == FOLDERS
    given: dict[str, str] = {}
    unmatched: dict[str, str] = {}
    if by_folder:
        labels = set(class_labels(_places(run.store, _photos(run.store)))) - {""}
        if len(labels) < 2:
            raise InputError("The photos are not in class folders. Name a CSV file of labels with --labels.")
    else:
        given = _rows_of(source)
        labels = set(given.values())
        matched, unmatched = match_files(given, _names(run.store))
        examples = "; ".join(f"{name} {fault}" for name, fault in islice(unmatched.items(), 3))
        if not matched:
            title = source if isinstance(source, str | os.PathLike) else "the labels"
            raise InputError(f"No row of {title} names a file of this project: {examples or 'it has no rows'}.")
        if unmatched:
            run.notices.append(f"{len(unmatched):,} of {len(given):,} label rows are not scored: {examples}.")
    for spellings in lookalikes(labels)[:3]:
        run.notices.append(f"These labels look alike, but count as different objects: {' | '.join(spellings)}")
    rows = table_of(LABELS.schema, file=list(given), label=list(given.values()))
    run.store.write(LABELS, rows, info={FOLDERS: True} if by_folder else None)
    return unmatched


def file_labels(store: Store) -> pa.Table:
    """Rows of FILE_LABELS, by the remembered labels."""
    if not has_labels(store):
        return FILE_LABELS.schema.empty_table()
    if store.info(LABELS.name).get(FOLDERS):
        files = _photos(store)
        labels = [label or None for label in class_labels(_places(store, files))]
    else:
        files, names = store.read(FILES), _names(store)
        given = dict(zip(*store.read(LABELS).to_pydict().values(), strict=True))
        labels = [*map(match_files(given, names).labels.get, names)]
    rows = files.append_column("label", pa.array(labels, pa.string())).select(FILE_LABELS.schema.names)
    return rows.filter(rows["label"].is_valid())


def class_labels(places: Sequence[tuple[str, str]]) -> list[str]:
    """The class folder of each (root, path), or "". If the roots hold no class folders, they are the classes."""
    paths = [path for _, path in places]
    if not (labels := class_folders(paths)):
        paths = [f"{root.rpartition('/')[2]}/{path}" for root, path in places]
        labels = class_folders(paths)
    return [labels.get(path, "") for path in paths]


def class_folders(paths: Iterable[str]) -> dict[str, str]:
    """Each path's first folder, past those that all share and those that name a split. Without one, it has no label."""
    folders = {path: [part for part in path.split("/")[:-1] if part.lower() not in SPLIT_FOLDERS] for path in paths}
    levels = zip(*filter(None, folders.values()), strict=False)
    shared = len([*takewhile(lambda level: len(set(level)) == 1, levels)])
    return {path: unicodedata.normalize("NFC", parts[shared]) for path, parts in folders.items() if parts[shared:]}


def _rows_of(source: LabelSource) -> dict[str, str]:
    if isinstance(source, str | os.PathLike):
        if Path(source).is_dir():
            raise InputError(f'{source} is a folder. For the class folders of the photos, give the word "{FOLDERS}".')
        return read_labels(Path(source))
    if isinstance(source, Mapping):
        source = {"file": [*map(str, source)], "label": [*source.values()]}
    return labels_of_frame(source)


def _photos(store: Store) -> pa.Table:
    files = store.read(FILES)
    return files.filter(files["image_id"].is_valid())


def _places(store: Store, files: pa.Table) -> list[tuple[str, str]]:
    roots = {root.root_id: shown_path(os.fsencode(root.location)) for root in known_roots(store)}
    rows = zip(files["root_id"].to_pylist(), files["path"].to_pylist(), strict=True)
    return [(roots.get(root_id, ""), path) for root_id, path in rows]


def _names(store: Store) -> list[str]:
    """What labels call each row of FILES. Among several roots, a path alone may not tell."""
    is_one_root = len(known_roots(store)) < 2
    return [path if is_one_root else f"{root}/{path}" for root, path in _places(store, store.read(FILES))]
