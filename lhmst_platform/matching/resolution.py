"""From the caches to the current edges, refused pairs and weaker evidence."""

import numpy as np
import pyarrow as pa

from lhmst_platform.execution.run import Run
from lhmst_platform.matching.neighbour_lists import Ranking
from lhmst_platform.matching.retrieval import rank_by_embeddings, rank_by_features
from lhmst_platform.matching.rounds import Examined, examine_all
from lhmst_platform.matching.verdict_cache import VerdictCache
from lhmst_platform.numerics.arrays import among, positions
from lhmst_platform.storage.arrays import table_of
from lhmst_platform.storage.store import Table
from lhmst_platform.storage.tables import EDGES, NEIGHBOURS, REFUSED_PAIRS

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
    return {
        EDGES: verdicts.edges(edges, among(edges, asked[asked_by_a]), among(edges, asked[~asked_by_a])),
        REFUSED_PAIRS: verdicts.refusals(examined.pairs[~is_edge]),
        NEIGHBOURS: _weaker_evidence(verdicts, rankings, examined),
    }


def _weaker_evidence(verdicts: VerdictCache, rankings: dict[str, Ranking], examined: Examined) -> pa.Table:
    outcomes = examined.outcomes
    kinds = {"geometry": verdicts.partners(examined.pairs[outcomes.is_weak], outcomes.evidence[outcomes.is_weak])}
    barred = np.sort(np.concatenate([examined.pairs[outcomes.is_barred], verdicts.unlinked]))
    for kind, ranking in rankings.items():
        # An overlay explains the similarity of a refused pair, but says nothing against its embeddings.
        against = barred if kind == "retrieval" else np.sort(verdicts.unlinked)
        kept = (ranking.rank < _HANDED_ON[kind]) & (
            positions(against, verdicts.pair(ranking.image, ranking.neighbour)) < 0
        )
        kinds[kind] = ranking.image[kept], ranking.neighbour[kept], ranking.similarity[kept]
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
