"""The rows of LINKS: every alignment that may count, and the embedder's nearest pairs."""

import numpy as np
import pyarrow as pa

from lhmst_platform.matching.links import LEAST_COSINE, AlignedPairs, Cosines, link_odds, near_copies
from lhmst_platform.matching.neighbour_lists import Ranking
from lhmst_platform.matching.rounds import FROM_EMBEDDINGS, Examined
from lhmst_platform.matching.verdict_cache import VerdictCache
from lhmst_platform.numerics.arrays import among, distinct
from lhmst_platform.storage.arrays import column, table_of
from lhmst_platform.storage.tables import LINKS
from lhmst_platform.vision.odds import surface_odds

FAINTEST_ODDS = -5.0  # fainter links decide nothing, and would tie unrelated images into one component
_SURE_SURFACE = 2.5  # log-odds
# A pair that did not align is unlikely by itself. The `objects` clusterer weighs it against the other groups.
_UNALIGNED_ODDS, _ODDS_A_COSINE = -4.5, 4.0


def aligned_pairs(verdicts: VerdictCache, numbers: np.ndarray, sizes: np.ndarray) -> AlignedPairs:
    ends, geometries = verdicts.ends(numbers).T, verdicts.geometries(numbers)
    boxes = np.array([column(geometries, "box_a"), column(geometries, "box_b")]) / np.tile(sizes[ends], 2)
    return AlignedPairs(ends[0], ends[1], verdicts.cues(numbers), column(geometries, "distance"), boxes)


def link_rows(verdicts: VerdictCache, examined: Examined, alike: Ranking | None, sizes: np.ndarray) -> pa.Table:
    is_aligned = examined.outcomes.is_edge | examined.outcomes.is_weak
    numbers, is_edge = examined.pairs[is_aligned], examined.outcomes.is_edge[is_aligned]
    pairs, cosine = aligned_pairs(verdicts, numbers, sizes), verdicts.cosines(numbers)
    odds = link_odds(len(sizes), pairs, alike and Cosines(np.nan_to_num(cosine, nan=LEAST_COSINE), *alike[:3]))
    is_shared = surface_odds(pairs.cues) >= _SURE_SURFACE
    geometries = verdicts.geometries(numbers)
    rows = table_of(
        LINKS.schema,
        **dict(zip(geometries.column_names, geometries.columns, strict=True)),
        kind=np.where(is_edge, "edge", "geometry"),
        odds=odds.astype(np.float32),
        inliers=pairs.cues.inliers.astype(np.int32),
        agreement=pairs.cues.agreement.clip(0, 1).astype(np.float32),
        cosine=pa.array(cosine.astype(np.float32), from_pandas=True),
        is_near_copy=near_copies(pairs) & is_edge,
        is_shared_surface=is_shared,
    )
    kept = is_edge | is_shared | (odds > FAINTEST_ODDS)
    if alike is None:
        return rows.filter(kept)
    nearest = (alike.rank < FROM_EMBEDDINGS) & (alike.similarity > LEAST_COSINE)
    others = distinct(verdicts.pair(alike.image[nearest], alike.neighbour[nearest]))
    others = others[~among(others, numbers[kept])]
    order = np.argsort(np.append(numbers[kept], others))
    return pa.concat_tables([rows.filter(kept), _unaligned(verdicts, others)], promote_options="default").take(order)


def _unaligned(verdicts: VerdictCache, numbers: np.ndarray) -> pa.Table:
    (image_a, image_b), cosine = verdicts.image_ids[verdicts.ends(numbers).T], verdicts.cosines(numbers).astype("f4")
    odds = _UNALIGNED_ODDS + _ODDS_A_COSINE * (cosine - LEAST_COSINE)
    kind = pa.repeat("embedding", len(numbers))
    return pa.table({"image_a": image_a, "image_b": image_b, "kind": kind, "odds": odds, "cosine": cosine})
