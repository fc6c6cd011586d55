"""The store of extracted images: filling it, and forgetting the images that are gone."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.files import file_ids_of
from lhmst_platform.collection.isolated_decoding import from_any
from lhmst_platform.collection.roots import FileRef
from lhmst_platform.execution.checkpoints import save_as_you_go
from lhmst_platform.execution.run import Run
from lhmst_platform.features.extraction import Extracted, Extractor
from lhmst_platform.features.file_metadata import remember_metadata, sole_file_ids
from lhmst_platform.features.parts import FeatureReader, write_part
from lhmst_platform.features.project_vocabulary import load_vocabulary
from lhmst_platform.features.tables import DECODER_FAILURES, EXTRACTED, FEATURE_PARTS
from lhmst_platform.features.thumbnails import save_thumbnail
from lhmst_platform.numerics.arrays import among, chunked
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.compaction import groups_to_rewrite
from lhmst_platform.storage.store import Store
from lhmst_platform.vision.decoder_protocol import Metadata, UnavailableError, UndecodableError, installed_extras
from lhmst_platform.vision.features import Features, joined

_Outcome = Extracted | UndecodableError | UnavailableError

_PART_IMAGES = 256
_TASK_IMAGES = 4
_HELPER_IMAGES = 400  # from here on, freedom from the GIL repays loading the kernels in each helper


def extract(run: Run, files: dict[int, list[FileRef]], thumbnail_only: set[int]) -> dict[int, str]:
    """Cache the features, or the decoder's refusal, of each image. Gives the reasons of those that were unavailable."""
    tasks = [dict(chunk) for chunk in chunked(list(files.items()), _TASK_IMAGES)]
    extractor = Extractor(run.settings.features, load_vocabulary(run))
    all_in_helper = run.workers > 1 and len(files) >= _HELPER_IMAGES
    work = partial(_extract_task, extractor, all_in_helper)
    file_ids = sole_file_ids(run.store)
    unavailable: dict[int, str] = {}

    def keep_thumbnails(outcomes: dict[int, _Outcome]) -> dict[int, _Outcome]:
        for image_id, outcome in outcomes.items():
            if isinstance(outcome, UndecodableError) and str(outcome) in installed_extras():
                outcome = outcomes[image_id] = UnavailableError(f"{outcome} on a worker")
            if isinstance(outcome, Extracted):
                save_thumbnail(run.directory, image_id, outcome.thumbnail)
            elif isinstance(outcome, UnavailableError):
                unavailable[image_id] = str(outcome)
        return outcomes

    def save(pieces: list[dict[int, _Outcome]]) -> None:
        outcomes = {
            image: outcome for piece in pieces for image, outcome in piece.items() if image not in thumbnail_only
        }
        _save(run, outcomes, file_ids)

    results = map(keep_thumbnails, run.map(work, tasks))
    save_as_you_go(run, "Extracting features", len(files), results, save, most_unsaved=_PART_IMAGES)
    return unavailable


def _extract_task(extractor: Extractor, all_in_helper: bool, files: dict[int, list[FileRef]]) -> dict[int, _Outcome]:
    outcomes: dict[int, _Outcome] = {}
    for image_id, copies in files.items():
        try:
            outcomes[image_id] = from_any(
                copies, partial(extractor.extract, image_id=image_id, all_in_helper=all_in_helper)
            )
        except (UndecodableError, UnavailableError) as error:
            outcomes[image_id] = error
    return outcomes


def _save(run: Run, outcomes: dict[int, _Outcome], file_ids: dict[int, int]) -> None:
    failed = {image_id: str(error) for image_id, error in outcomes.items() if isinstance(error, UndecodableError)}
    done = {image_id: outcome for image_id, outcome in outcomes.items() if isinstance(outcome, Extracted)}
    with run.store.transaction():
        if failed:
            run.store.append(
                DECODER_FAILURES,
                table_of(
                    DECODER_FAILURES.schema,
                    image_id=list(failed),
                    reason=list(failed.values()),
                    file_ids=file_ids_of(run.store, list(failed)),
                ),
            )
        if done:
            features = joined([outcome.features for outcome in done.values()])
            facts = [outcome.facts for outcome in done.values()]
            columns = {name: [row[name] for row in facts] for name in facts[0]}
            run.store.append(EXTRACTED, _add_part(run.store, list(done), features, columns))
            said = zip(done, map(Metadata, *(columns[name] for name in Metadata._fields)), strict=True)
            remember_metadata(run.store, {file_ids[image]: metadata for image, metadata in said if image in file_ids})
    run.counters["images_extracted"] += len(done)


def _add_part(store: Store, image_ids: Sequence[int], features: Features, facts: dict[str, Any]) -> pa.Table:
    """Write and list a part, and give its rows of EXTRACTED."""
    path = write_part(store.directory, image_ids, features)
    store.set_parts(FEATURE_PARTS, [*store.parts(FEATURE_PARTS), path])
    place = {"part": [path.name] * len(image_ids), "start": features.offsets[:-1]}
    counts = np.diff(features.offsets)
    return table_of(EXTRACTED.schema, **facts | place | {"image_id": image_ids, "feature_count": counts})


def keep_only(store: Store, live: np.ndarray) -> None:
    """Rewrite the parts that hold an image that is gone, and merge the small ones."""
    rows, reader = store.read(EXTRACTED), FeatureReader.open(store)
    image_ids, is_live = column(rows, "image_id"), among(column(rows, "image_id"), live)
    names, parts = np.unique(column(rows, "part"), return_inverse=True)
    sizes = dict(enumerate(np.bincount(parts[is_live], minlength=len(names)).tolist()))
    groups = groups_to_rewrite(sizes, set(parts[~is_live].tolist()), _PART_IMAGES)
    if not groups:
        return
    replaced = np.concatenate(groups)
    pieces = [rows.filter(~among(parts, replaced))]
    with store.transaction():
        for group in groups:
            if (moved := among(parts, np.array(group)) & is_live).any():
                facts = dict(zip(rows.column_names, rows.filter(moved).columns, strict=True))
                pieces.append(_add_part(store, image_ids[moved].tolist(), reader.load(image_ids[moved]), facts))
        old = set(names[replaced])
        store.set_parts(FEATURE_PARTS, [path for path in store.parts(FEATURE_PARTS) if path.name not in old])
        store.write(EXTRACTED, pa.concat_tables(pieces), store.key(EXTRACTED.name) or "")
