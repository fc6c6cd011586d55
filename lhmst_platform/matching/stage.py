"""The matching stage: from IMAGES to EDGES, LINKS, REFUSED_PAIRS and NEIGHBOURS."""

from collections.abc import Iterable

import numpy as np

from lhmst_platform.collection.files import image_files
from lhmst_platform.execution.run import Run
from lhmst_platform.execution.stage import stage
from lhmst_platform.features.embeddings import EMBEDDINGS
from lhmst_platform.features.stage import features_key
from lhmst_platform.features.tables import EXTRACTED
from lhmst_platform.matching.tables import INDEX_SHARDS, REVISION
from lhmst_platform.numerics.arrays import among, distinct
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import fingerprint
from lhmst_platform.storage.tables import EDGES, IMAGES, LINKS, NEIGHBOURS, REFUSED_PAIRS


def _key(run: Run) -> str:
    """It covers the index, which a killed run may have changed for photos or settings that have since been put back."""
    settings, embedder = run.settings, run.plugins.embedder()
    return fingerprint(
        REVISION,
        features_key(settings.features),
        settings.matching,
        [run.plugins.edge_filter(name).key for name in settings.matching.edge_filters],
        embedder and embedder.key,
        sorted(run.corrections.unlinked),
        run.store.version(IMAGES.name, EMBEDDINGS.name, INDEX_SHARDS),
    )


@stage(EDGES, LINKS, REFUSED_PAIRS, NEIGHBOURS, key=_key)
def update_matches(run: Run) -> None:
    """Retrieve each image's most similar images, and verify those pairs into the edges of the matching graph."""
    from lhmst_platform.matching.resolution import resolve

    store = run.store
    tables = resolve(run, column(store.read(IMAGES), "image_id"))
    with store.transaction():
        for table, rows in tables.items():
            store.write(table, rows, _key(run))


def prepare_matches(run: Run, image_ids: Iterable[int]) -> None:
    """Fill the caches with the first round for those of the images that are live and extracted."""
    from lhmst_platform.matching.retrieval import rank_by_features
    from lhmst_platform.matching.rounds import first_requests
    from lhmst_platform.matching.verdict_cache import VerdictCache

    if run.store.key(EXTRACTED.name) != features_key(run.settings.features):
        return
    extracted = np.sort(column(run.store.read(EXTRACTED), "image_id"))
    live = extracted[among(extracted, np.fromiter(image_files(run.store), np.int64))]
    requests = first_requests({"retrieval": rank_by_features(run, live)}, run.settings.matching.candidates)
    verdicts = VerdictCache(run, live)
    is_own = among(live, np.fromiter(image_ids, np.int64))[requests.asker]
    verdicts.examine(distinct(verdicts.pair(*requests)[is_own]), "Verifying")
