"""`lhmst why`: the chain that joins two photos, or the reason that none does."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.lookup import Photo, find_photo, object_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Every link between two images, with its strength. Wrong edges tend to have few inliers, but not a small overlap.
_LINKS = """
    SELECT image_a, image_b, 'edge' AS joined_by, inliers, distance, inliers AS strength FROM edges
    UNION ALL
    SELECT least(image_id, parent_id), greatest(image_id, parent_id), joined_by, NULL, NULL, 0
    FROM object_members WHERE parent_id IS NOT NULL AND joined_by != 'edge'
"""


@dataclass(frozen=True)
class End:
    """A photo that was asked about."""

    path: str
    image_id: str
    object_id: int | None


@dataclass(frozen=True)
class Step:
    """One link of a chain. `inliers` and `distance` are None for evidence weaker than an edge."""

    from_path: str
    to_path: str
    from_image_id: str
    to_image_id: str
    joined_by: str
    inliers: int | None
    distance: float | None

    def evidence(self) -> str:
        if self.distance is None:
            return f"{self.joined_by}, which is weaker evidence than an edge"
        return f"{self.inliers} inliers, {1 - self.distance:.0%} overlap"


@dataclass(frozen=True)
class Explanation:
    """`no_edge_because` is None if the two share an edge or are one image. `weakest` is a position in `chain`."""

    a: End
    b: End
    no_edge_because: str | None
    chain: list[Step]
    weakest: int | None

    def text(self) -> str:
        if self.a.image_id == self.b.image_id:
            return f"{self.a.path} and {self.b.path} are one image, since they hold the same bytes."
        lines = [self._objects()]
        if self.no_edge_because:
            lines.append(f"They share no edge: {self.no_edge_because}.")
        if self.weakest is None:
            return "\n".join([*lines, "No chain of matches joins them."])
        lines += ["", f"  {self.a.path}"]
        for place, step in enumerate(self.chain):
            mark = "  <- the weakest link" if place == self.weakest and len(self.chain) > 1 else ""
            lines += [f"    | {step.evidence()}{mark}", f"  {step.to_path}"]
        weakest = self.chain[self.weakest]
        return "\n".join(
            [*lines, "", f"If that link is wrong: lhmst unlink {weakest.from_image_id} {weakest.to_image_id}"]
        )

    def _objects(self) -> str:
        if self.a.object_id == self.b.object_id:
            place = "no object" if self.a.object_id is None else f"object {self.a.object_id}"
            return f"{self.a.path} and {self.b.path} are both in {place}."
        a, b = ("no object" if end.object_id is None else f"object {end.object_id}" for end in (self.a, self.b))
        return f"{self.a.path} is in {a}, and {self.b.path} is in {b}."


def explain(project_dir: Path, photo_a: str, photo_b: str) -> Explanation:
    """The chain is the pair's own link, or else the shortest of the chains whose weakest link is the strongest."""
    with connect(project_dir) as db:
        a, b = find_photo(db, project_dir, photo_a), find_photo(db, project_dir, photo_b)
        ends = [End(photo.path, photo.image_id, object_of(db, photo.image_id)) for photo in (a, b)]
        if a.image_id == b.image_id:
            return Explanation(ends[0], ends[1], None, [], None)
        db.execute(f"CREATE TEMPORARY TABLE links AS {_LINKS}")
        route = _route(db, a.image_id, b.image_id)
        paths = dict(
            db.execute("SELECT image_id, min(path) FROM files WHERE image_id IN ? GROUP BY 1", [route]).fetchall()
        )
        paths |= dict([a, b])
        chain = [_step(db, Photo(one, paths[one]), Photo(other, paths[other])) for one, other in pairwise(route)]
        matched = len(chain) == 1 and chain[0].joined_by == "edge"
        refusal = None if matched else _refusal(db, *sorted((a.image_id, b.image_id)))
    weakest = min(range(len(chain)), key=lambda place: chain[place].inliers or 0, default=None)
    return Explanation(ends[0], ends[1], refusal, chain, weakest)


def _route(db: "DuckDBPyConnection", start: str, goal: str) -> list[str]:
    from scipy.sparse import csgraph, csr_array

    if db.execute("FROM links WHERE image_a = ? AND image_b = ?", sorted((start, goal))).fetchall():
        return [start, goal]
    images = [image for (image,) in db.execute("SELECT image_id FROM images ORDER BY image_id").fetchall()]
    links = db.execute(
        """WITH nodes AS (SELECT image_id, row_number() OVER (ORDER BY image_id) - 1 AS node FROM images)
           SELECT a.node AS a, b.node AS b, strength
           FROM links JOIN nodes a ON a.image_id = image_a JOIN nodes b ON b.image_id = image_b
           ORDER BY image_a, image_b"""
    ).fetchnumpy()
    first, node = bisect_left(images, start), bisect_left(images, goal)

    def predecessors(least_strength: int) -> np.ndarray:
        strong = links["strength"] >= least_strength
        graph = csr_array((np.ones(strong.sum()), (links["a"][strong], links["b"][strong])), (len(images), len(images)))
        return csgraph.breadth_first_order(graph, first, directed=False)[1]

    strengths = distinct(links["strength"])[::-1].tolist()
    needed = bisect_left(strengths, True, key=lambda strength: predecessors(strength)[node] >= 0)
    if needed == len(strengths):
        return []
    before, route = predecessors(strengths[needed]), [goal]
    while node != first:
        node = before[node]
        route.append(images[node])
    return route[::-1]


def _step(db: "DuckDBPyConnection", one: Photo, other: Photo) -> Step:
    link = db.execute(
        "SELECT joined_by, inliers, distance FROM links WHERE image_a = ? AND image_b = ? ORDER BY strength DESC",
        sorted((one.image_id, other.image_id)),
    ).fetchall()[0]
    return Step(one.path, other.path, one.image_id, other.image_id, *link)


def _refusal(db: "DuckDBPyConnection", image_a: str, image_b: str) -> str:
    pair = [image_a, image_b]
    if db.execute("FROM corrections WHERE image_id = ? AND other_image_id = ?", pair).fetchall():
        return "they were unlinked by a correction"
    refused = db.execute("SELECT reason, inliers FROM refused_pairs WHERE image_a = ? AND image_b = ?", pair).fetchone()
    if refused:
        return f"the pair was refused with {refused[1]} inliers ({refused[0]})"
    return "neither is among the other's best candidates, so the pair was not examined"
