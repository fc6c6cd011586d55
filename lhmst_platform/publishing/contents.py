"""The counts that a sync and `lhmst status` report. They are stored, so that reporting them costs next to nothing."""

from collections import Counter
from typing import NamedTuple

from lhmst_platform.clusters.lasting_ids import object_clusterer
from lhmst_platform.execution.run import Run
from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Store, fingerprint
from lhmst_platform.storage.tables import EDGES, FILES, IMAGES, UNDECODABLE, clustering_table

_ENTRY = "contents"


class Contents(NamedTuple):
    """What the published results hold. Each file is an image, a duplicate of one, or skipped."""

    files: int
    images: int
    duplicates: int
    skipped: dict[str, int]  # by reason, the commonest first
    edges: int
    objects: int
    images_in_objects: int


def read_contents(store: Store) -> Contents | None:
    info = store.info(_ENTRY)
    return Contents(**info) if info else None


def has_current_contents(run: Run) -> bool:
    return run.store.key(_ENTRY) == _key(run)


def update_contents(run: Run) -> None:
    store, objects = run.store, clustering_table(object_clusterer(run.settings))
    files, undecodable, members = store.read(FILES), store.read(UNDECODABLE), store.read(objects)
    cause_of = dict(zip(undecodable["image_id"].to_pylist(), undecodable["reason"].to_pylist(), strict=True))
    reasons = zip(files["reason"].to_pylist(), files["image_id"].to_pylist(), strict=True)
    skipped = Counter(filter(None, (reason or cause_of.get(image_id) for reason, image_id in reasons)))
    images = len(store.read(IMAGES))
    contents = Contents(
        files=len(files),
        images=images,
        duplicates=len(files) - skipped.total() - images,
        skipped=dict(skipped.most_common()),
        edges=len(store.read(EDGES)),
        objects=len(distinct(column(members, "iconic_image_id"))),
        images_in_objects=len(distinct(column(members, "image_id"))),
    )
    store.set_parts(_ENTRY, [], _key(run), contents._asdict())


def _key(run: Run) -> str:
    objects = clustering_table(object_clusterer(run.settings))
    return fingerprint(run.store.version(FILES.name, IMAGES.name, UNDECODABLE.name, EDGES.name, objects.name))
