"""When a photo is edited in place it becomes a new image. Its corrections and its place in its object follow it."""

from collections.abc import Iterator, Mapping, Set
from functools import partial
from itertools import product

import pyarrow as pa

from lhmst_platform.clusters.correction import Correction
from lhmst_platform.collection.batches import BATCH_CHANGES, BATCHES, read_batches
from lhmst_platform.collection.former_ids import FORMER_IDS, read_former_ids, record_former_ids, replace_ids
from lhmst_platform.corrections.file import Corrections, reanchor
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.plurals import count
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.folders import thumbnail_path
from lhmst_platform.storage.store import Table, fingerprint
from lhmst_platform.storage.tables import FILES, ID, IMAGES

# Corrected images whose file was rewritten and cannot be decoded, as while an editor is saving it. The info has the
# last batch that was looked at.
_WAITING = Table(
    "rewritten",
    pa.schema({"root_id": pa.int32(), "path": pa.string(), "old_id": ID, "old_thumbnail": pa.binary()}),
    lasting=True,
)
# These say which image a file holds or held, and so keep the ids of their time.
_NOT_RENAMED = {FILES.name, BATCH_CHANGES.name, FORMER_IDS.name}
_MOST_NAMED = 3


def _key(run: Run) -> str:
    return fingerprint(run.store.version(BATCHES.name, IMAGES.name, FORMER_IDS.name), sorted(run.corrections.images()))


@stage(_WAITING, key=_key)
def update_image_ids(run: Run) -> None:
    """Carry corrections and object ids over to the photos that were rotated or saved anew in place."""
    store, corrected = run.store, run.corrections.images()
    files = store.read(FILES, ["root_id", "path", "image_id", "file_id"]).drop_null()
    live = set(files["image_id"].to_pylist())
    edits, waiting = _edits(run, files, live, corrected)
    new_ids = {old_id: new_id for old_id, (new_id, _) in edits.items() if old_id not in live}
    if beside_a_copy := {old_id: new_id for old_id, (new_id, _) in edits.items() if old_id in live}:
        run.corrections = Corrections.rewrite(run.directory, partial(_shared_with, beside_a_copy))
    if strangers := corrected - live:  # a corrections.toml of format 1 names each image by its file's bytes
        by_bytes = zip(files["file_id"].to_pylist(), files["image_id"].to_pylist(), strict=True)
        new_ids |= {file_id: image_id for file_id, image_id in by_bytes if file_id in strangers}

    with store.transaction():
        if new_ids:
            record_former_ids(store, new_ids)
        new_ids = {former: new for former, new in read_former_ids(store).items() if former not in live}
        if store.version(FORMER_IDS.name) != store.info(_WAITING.name).get("former_ids"):
            lasting = [name for name in store.names() if store.is_lasting(name) and name not in _NOT_RENAMED]
            replace_ids(store, lasting, new_ids)
        if corrected & new_ids.keys():
            reanchor(run.directory, new_ids)
            run.corrections = Corrections.load(run.directory)
        info = {"batch": len(store.read(BATCHES)), "former_ids": store.version(FORMER_IDS.name)}
        store.write(_WAITING, pa.Table.from_pylist(waiting, _WAITING.schema), _key(run), info)
    if followed := sorted(path for old_id, (_, path) in edits.items() if old_id in corrected):
        named = ", ".join(followed[:_MOST_NAMED]) + (" and others" if followed[_MOST_NAMED:] else "")
        run.notices.append(f"Corrections follow {count(len(followed), 'photo')} rotated or saved anew: {named}.")


def _shared_with(new_ids: Mapping[int, int], corrections: Corrections) -> Iterator[Correction]:
    """Where a copy keeps the old image alive, the edit takes its pin, and is kept apart from whatever it is.

    Names and merges need nothing, since the two are in one object.
    """
    for entry in corrections.entries:
        moved = tuple(tuple(new_ids.get(image, image) for image in side) for side in entry.sides)
        if entry.kind == "detach":
            yield entry._replace(sides=(tuple(dict.fromkeys(entry.sides[0] + moved[0])), *entry.sides[1:]))
        elif entry.kind == "unlink":
            pairs = product(*zip(entry.sides, moved, strict=True))
            yield from (entry._replace(sides=pair) for pair in pairs if pair[0] != pair[1])
        else:
            yield entry._replace(sides=moved) if entry.kind == "pin" else entry


def _edits(run: Run, files: pa.Table, live: Set[int], corrected: Set[int]) -> tuple[dict[int, tuple[int, str]], list]:
    """The new id and the path of each image that was edited, and the rows of _WAITING."""
    rewritten = [row for row in _rewritten(run) if row["old_id"] not in live or row["old_id"] in corrected]
    if not rewritten:
        return {}, []
    places = zip(files["root_id"].to_pylist(), files["path"].to_pylist(), strict=True)
    held = dict(zip(places, files["image_id"].to_pylist(), strict=True))
    decoded = set(run.store.read(IMAGES, ["image_id"])["image_id"].to_pylist())
    present = set(zip(*run.store.read(FILES, ["root_id", "path"]).to_pydict().values(), strict=True))
    candidates, waiting = [], []
    for row in rewritten:
        if (new_id := held.get(place := (row["root_id"], row["path"]), -1)) in decoded:
            candidates += [(row, new_id)] if new_id != row["old_id"] else []
        elif place in present and row["old_id"] in corrected:
            waiting.append(row | {"old_thumbnail": _old_thumbnail(run, row)})
    pairs = ((_old_thumbnail(run, row), _thumbnail(run, new_id)) for row, new_id in candidates)
    verdicts = zip(candidates, run.map(_are_alike, pairs), strict=True)
    return {row["old_id"]: (new_id, row["path"]) for (row, new_id), is_alike in verdicts if is_alike}, waiting


def _rewritten(run: Run) -> list[dict]:
    rows, done = run.store.read(_WAITING).to_pylist(), run.store.info(_WAITING.name).get("batch", 0)
    if any(batch.changed for batch in read_batches(run.store)[done:]):
        changes = run.store.read(BATCH_CHANGES, ["batch", "root_id", "path", "old_image_id"]).drop_null()
        changes = changes.filter(column(changes, "batch") > done).drop_columns("batch")
        rows += changes.rename_columns(["root_id", "path", "old_id"]).to_pylist()
    return rows


def _old_thumbnail(run: Run, row: dict) -> bytes:
    """The gallery keeps it until the next results are published."""
    return row.get("old_thumbnail") or _thumbnail(run, row["old_id"])


def _thumbnail(run: Run, image_id: int) -> bytes:
    path = thumbnail_path(run.directory, image_id)
    return path.read_bytes() if path.exists() else b""


def _are_alike(thumbnails: tuple[bytes, bytes]) -> bool:
    from lhmst_platform.vision.likeness import is_same_picture

    return all(thumbnails) and is_same_picture(*thumbnails)
