"""The features stage: from FILES to IMAGES, with features and a thumbnail for each."""

import operator
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from lhmst_platform.collection.files import file_ids_of, image_files
from lhmst_platform.collection.isolated_decoding import decoder_fingerprint
from lhmst_platform.collection.roots import FileRef
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.features.reach import refuse_to_lose, unreachable
from lhmst_platform.features.tables import DECODER_FAILURES, EXTRACTED, FEATURE_PARTS, FILE_METADATA
from lhmst_platform.features.thumbnails import images_with_thumbnails
from lhmst_platform.numerics.arrays import among
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Store, Table, fingerprint
from lhmst_platform.storage.tables import FILES, FRAMES, IMAGES, UNDECODABLE

# Raise it when a change of the code or of the built-in vocabulary changes any image's features. It is no digest of the
# source, since an edit that changes nothing must not cost every project its extraction.
_REVISION = 2

_METADATA_REVISION = "1"  # the same, for what is read of dates, places and frames


def features_key(settings: FeatureSettings) -> str:
    """Equal keys mean equal features for equal images."""
    return fingerprint(_REVISION, settings.model_dump(exclude={"max_megapixels"}))


def _images_key(run: Run) -> str:
    """It covers the cache, which a killed run may have changed for files that have since been put back as they were."""
    versions = run.store.version(FILES.name, EXTRACTED.name)
    return fingerprint(features_key(run.settings.features), _METADATA_REVISION, _decoder_key(run), versions)


def _stored_key(run: Run) -> str | None:
    has_thumbnails = images_with_thumbnails(run.directory) >= _ids(run.store, IMAGES)
    return run.store.key(IMAGES.name) if has_thumbnails else None


@stage(IMAGES, UNDECODABLE, FRAMES, key=_images_key, stored_key=_stored_key)
def update_features(run: Run) -> None:
    """Decode each new image, and extract its local features and its thumbnail."""
    from lhmst_platform.features.cache import keep_only
    from lhmst_platform.features.file_metadata import with_metadata

    store = run.store
    files = image_files(store)
    live = np.fromiter(files, np.int64)
    unavailable = _fill(run, files)
    failures = store.read(DECODER_FAILURES)
    waiting = table_of(UNDECODABLE.schema, image_id=list(unavailable), reason=list(unavailable.values()))
    undecodable = pa.concat_tables([failures.select(UNDECODABLE.schema.names), waiting]).sort_by("image_id")
    keep_only(store, live[~among(live, column(undecodable, "image_id"))])
    images, is_all_read = with_metadata(run, store.read(EXTRACTED).sort_by("image_id"))
    with store.transaction():
        store.write(FRAMES, images)
        store.write(UNDECODABLE, undecodable)
        # Without a key, the next run tries the unavailable files again.
        store.write(IMAGES, images, _images_key(run) if is_all_read and not unavailable else "")


def extract_features(run: Run, image_ids: Iterable[int]) -> None:
    """Fill the cache for those of the images that are live, ahead of `update_features`."""
    files = image_files(run.store)
    _fill(run, {image_id: files[image_id] for image_id in map(int, image_ids) if image_id in files})


def _fill(run: Run, files: dict[int, list[FileRef]]) -> dict[int, str]:
    """Gives the reason for each image that stays without features because its file is unavailable."""
    from lhmst_platform.features.cache import extract
    from lhmst_platform.features.project_vocabulary import load_vocabulary

    store, key = run.store, features_key(run.settings.features)
    load_vocabulary(run)  # a mistyped name must fail before the cache is emptied
    with store.transaction():
        if store.key(EXTRACTED.name) != key:
            refuse_to_lose(store, unreachable(store))
            store.set_parts(EXTRACTED.name, [], key)
            store.drop([FEATURE_PARTS])
        if store.key(FILE_METADATA.name) != _METADATA_REVISION:
            store.set_parts(FILE_METADATA.name, [], _METADATA_REVISION)
        store.write(DECODER_FAILURES, _standing_failures(run), _decoder_key(run))
    extracted = _extracted_within_limit(run)
    done = (extracted & images_with_thumbnails(run.directory)) | _ids(store, DECODER_FAILURES)
    missing = {image_id: copies for image_id, copies in files.items() if image_id not in done}
    unavailable = extract(run, missing, thumbnail_only=extracted) if missing else {}
    unavailable = {image_id: reason for image_id, reason in unavailable.items() if image_id not in extracted}
    refuse_to_lose(store, unavailable)
    return unavailable


def _standing_failures(run: Run) -> pa.Table:
    """Broken metadata can stop a decoder too, so an image is tried again when its files' bytes change."""
    failures = run.store.read(DECODER_FAILURES)
    if run.store.key(DECODER_FAILURES.name) != _decoder_key(run):
        return failures[:0]
    now = file_ids_of(run.store, failures["image_id"].to_pylist())
    return failures.filter(np.array([*map(operator.eq, now, failures["file_ids"].to_pylist())], bool))


def _extracted_within_limit(run: Run) -> set[int]:
    """An image above a lowered limit goes to the decoder again, which refuses it as it would in a new project."""
    rows = run.store.read(EXTRACTED)
    megapixels = column(rows, "width").astype(np.int64) * column(rows, "height") / 1e6
    return set(column(rows, "image_id")[megapixels <= run.settings.features.max_megapixels].tolist())


def _decoder_key(run: Run) -> str:
    return fingerprint(decoder_fingerprint(), run.settings.features.max_megapixels)


def _ids(store: Store, table: Table) -> set[int]:
    return set(store.read(table)["image_id"].to_pylist())
