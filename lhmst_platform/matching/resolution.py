"""From the caches to the current edges, links, refused pairs and neighbours."""

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.matching.link_table import link_rows
from lhmst_platform.matching.neighbour_lists import Ranking
from lhmst_platform.matching.retrieval import rank_by_embeddings, rank_by_features
from lhmst_platform.matching.rounds import Examined, examine_all
from lhmst_platform.matching.verdict_cache import VerdictCache
from lhmst_platform.numerics.arrays import among
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import EDGES, IMAGES, LINKS, NEIGHBOURS, REFUSED_PAIRS

_HANDED_ON = {"embedding": 30, "retrieval": 20}


def resolve(run: Run, image_ids: np.ndarray) -> dict[Table, pa.Table]:
    verdicts = VerdictCache(run, image_ids)
    verdicts.forget_others()
    rankings = {"retrieval": rank_by_features(run, image_ids)}
    if (by_embeddings := rank_by_embeddings(run)) is not None:
        rankings["embedding"] = by_embeddings
    examined = examine_all(verdicts, rankings, run.settings.matching.candidates)

    requests, is_edge = examined.requests, examined.outcomes.is_edge
    asked_by_a, asked = requests.asker < requests.asked, verdicts.pair(*requests)
    edges = examined.pairs[is_edge]
    rankings = {kind: _handed_on(verdicts, examined, kind, ranking) for kind, ranking in rankings.items()}
    images = run.store.read(IMAGES, ["width", "height"])
    sizes = np.column_stack([column(images, "width"), column(images, "height")])
    return {
        EDGES: verdicts.edges(edges, among(edges, asked[asked_by_a]), among(edges, asked[~asked_by_a])),
        LINKS: link_rows(verdicts, examined, rankings.get("embedding"), sizes),
        REFUSED_PAIRS: verdicts.refusals(examined.pairs[~is_edge]),
        NEIGHBOURS: _neighbour_rows(verdicts, rankings, examined),
    }


def _handed_on(verdicts: VerdictCache, examined: Examined, kind: str, ranking: Ranking) -> Ranking:
    barred = verdicts.unlinked
    if kind == "retrieval":  # an overlay explains a refused pair's votes, but says nothing against its embeddings
        barred = np.append(barred, examined.pairs[examined.outcomes.is_barred])
    kept = (ranking.rank < _HANDED_ON[kind]) & ~among(verdicts.pair(ranking.image, ranking.neighbour), barred)
    return Ranking(*(values[kept] for values in ranking))


def _neighbour_rows(verdicts: VerdictCache, rankings: dict[str, Ranking], examined: Examined) -> pa.Table:
    weak = examined.pairs[examined.outcomes.is_weak]
    kinds = {kind: ranking[:3] for kind, ranking in rankings.items()}
    kinds["geometry"] = verdicts.partners(weak, verdicts.cues(weak).evidence)
    return pa.concat_tables(
        table_of(
            NEIGHBOURS.schema,
            kind=pa.repeat(kind, len(image)),
            image_id=verdicts.image_ids[image],
            neighbour_id=verdicts.image_ids[neighbour],
            similarity=similarity.astype(np.float64),
        )
        for kind, (image, neighbour, similarity) in sorted(kinds.items())
    )
