"""The exports for training: the collection without its duplicates, and a train and test split."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lhmst_platform.evaluation.label_sources import SPLIT_FOLDERS, class_labels
from lhmst_platform.exports.originals import File, Names, Originals, own_layout
from lhmst_platform.exports.split import Record, Splitter, describe
from lhmst_platform.plurals import count
from lhmst_platform.storage.spreadsheet import write_csv

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MANIFEST = "dataset.csv"


def labels_of(db: "DuckDBPyConnection", files: list[File]) -> dict[File, str]:
    """The project's labels if it has any, or else the class folders."""
    rows = db.execute("SELECT root, path, label FROM labels").fetchall()
    if given := {(root, path): label for root, path, label in rows}:
        return {file: given.get((file.root, file.path), "") for file in files}
    return dict(zip(files, class_labels([(file.root, file.path) for file in files]), strict=True))


def write_split(labels: dict[File, str], path: Path, splitter: Splitter, record: Record) -> tuple[str, list[str]]:
    files = sorted(labels, key=lambda file: (file.path, file.root))
    split = splitter.split(files, labels, record.read())
    rows = [(file.path, file.image_id, file.object_id, file.name, split.side(file), file.root) for file in files]
    write_csv(path, ["path", "image_id", "object_id", "name", "split", "root"], rows)
    record.write(split.placed)
    return describe([*map(split.side, files)]), split.notices


def write_dataset(
    labels: dict[File, str], directory: Path, originals: Originals, splitting: tuple[Splitter, Record] | None
) -> tuple[str, list[str]]:
    """`labels` has the best of each group of duplicates first. `splitting` is a splitter and its record."""
    groups = defaultdict(list)
    for file in sorted(labels, key=File.is_raw):  # data loaders read no RAW files
        groups[file.group_id].append(file)
    split = None
    if splitting:
        splitter, record = splitting
        split = splitter.split(list(labels), {best: labels[best] for best, *_ in groups.values()}, record.read())

    layout, names, rows, sides = own_layout(list(labels)), Names(), [], []
    names.claim(_MANIFEST)
    for group in sorted(groups.values()):
        side = split.side(group[0]) if split else ""
        for file in group:
            target = names.claim(_on_side(layout[file], side))
            if originals.place(file, directory / target):
                rows += [(target, labels[f], side, f.object_id, f is file, f.path, f.root, f.image_id) for f in group]
                sides.append(side)
                break
    originals.require_some(len(sides), "photos")
    header = ["file", "label", "split", "object_id", "is_kept", "source_path", "source_root", "image_id"]
    write_csv(directory / _MANIFEST, header, rows)

    notices = []
    if split:
        record.write(split.placed)
        notices += split.notices
    if torn := [group[0].path for group in groups.values() if len({labels[file] for file in group} - {""}) > 1]:
        notices.append(
            f"Copies have different labels for {count(len(torn), 'photo')}, such as {min(torn)}. Only the best copy's "
            "label is kept. `lhmst audit` lists them."
        )
    photos = describe(sides) if split else count(len(sides), "photo")
    return f"{photos}, without {count(len(rows) - len(sides), 'duplicate')},", notices


def _on_side(path: PurePosixPath, side: str) -> PurePosixPath:
    """A new split replaces the folders of an old one."""
    if not side:
        return path
    return PurePosixPath(side, *(part for part in path.parent.parts if part.lower() not in SPLIT_FOLDERS), path.name)
