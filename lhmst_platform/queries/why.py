"""`lhmst why`: the chain that joins two photos, or the reason that none does."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lhmst_platform.numerics.arrays import distinct
from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.command_lines import command_line
from lhmst_platform.queries.lookup import Photo, find_photo, object_of, paths_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Every link between two images, with its strength. Wrong edges tend to have few inliers, but not a small overlap.
_STEPS = """
    SELECT image_a, image_b, 'edge' AS joined_by, inliers, distance, inliers AS strength FROM edges
    UNION ALL
    SELECT tree.*, inliers, NULL, 0
    FROM (
        SELECT least(image_id, parent_id) AS image_a, greatest(image_id, parent_id) AS image_b, joined_by
        FROM object_members WHERE parent_id IS NOT NULL AND joined_by != 'edge'
    ) AS tree LEFT JOIN links USING (image_a, image_b)
"""


@dataclass(frozen=True)
class End:
    """A photo that was asked about."""

    path: str
    image_id: str
    object_id: int | None


@dataclass(frozen=True)
class Step:
    """One link of a chain. `distance` is None for all but an edge, and `inliers` for evidence without geometry."""

    from_path: str
    to_path: str
    from_image_id: str
    to_image_id: str
    joined_by: str
    inliers: int | None
    distance: float | None
    words: str

    def evidence(self) -> str:
        return self.words if self.distance is None else f"{self.words}, covering {1 - self.distance:.0%} of the picture"


@dataclass(frozen=True)
class Explanation:
    """`no_edge_because` is None if the two share an edge or are one image. `weakest` is a position in `chain`."""

    a: End
    b: End
    no_edge_because: str | None
    chain: list[Step]
    weakest: int | None
    advice: list[str]

    def text(self) -> str:
        if self.a.image_id == self.b.image_id:
            return f"{self.a.path} and {self.b.path} are one image."
        lines = [self._objects()]
        if self.no_edge_because:
            lines.append(f"They are no verified match: {self.no_edge_because}.")
        if self.weakest is None:
            return "\n".join([*lines, "No chain of matches joins them.", "", *self.advice])
        lines += ["", f"  {self.a.path}"]
        for place, step in enumerate(self.chain):
            mark = "  <- the weakest link" if place == self.weakest and len(self.chain) > 1 else ""
            lines += [f"    | {step.evidence()}{mark}", f"  {step.to_path}"]
        return "\n".join([*lines, "", *self.advice])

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
            return Explanation(ends[0], ends[1], None, [], None, [])
        db.execute(f"CREATE TEMPORARY TABLE steps AS {_STEPS}")
        route = _route(db, a.image_id, b.image_id)
        paths = paths_of(db, route) | dict([a, b])
        chain = [_step(db, Photo(one, paths[one]), Photo(other, paths[other])) for one, other in pairwise(route)]
        matched = len(chain) == 1 and chain[0].joined_by == "edge"
        refusal = None if matched else _refusal(db, *sorted((a.image_id, b.image_id)))
    weakest = min(range(len(chain)), key=lambda place: _strength(chain[place]), default=None)
    advice = _advice(project_dir, ends[0], ends[1], None if weakest is None else chain[weakest])
    return Explanation(ends[0], ends[1], refusal, chain, weakest, advice)


def _strength(step: Step) -> tuple[bool, int]:
    return step.joined_by == "edge", step.inliers or 0


def _advice(project_dir: Path, a: End, b: End, weakest: Step | None) -> list[str]:
    commands = {}
    if weakest and weakest.joined_by == "correction":
        commands["To see the corrections"] = ["corrections"]
    elif weakest:
        commands["If that link is wrong"] = ["unlink", weakest.from_image_id, weakest.to_image_id]
    if a.object_id is None or a.object_id != b.object_id:
        commands["If they show one thing"] = ["merge", a.image_id, b.image_id]
    else:
        commands["If the second does not belong"] = ["detach", b.image_id]
    return [f"{case}: {command_line(project_dir, *words)}" for case, words in commands.items()]


def _route(db: "DuckDBPyConnection", start: str, goal: str) -> list[str]:
    from scipy.sparse import csgraph, csr_array

    if db.execute("FROM steps WHERE image_a = ? AND image_b = ?", sorted((start, goal))).fetchall():
        return [start, goal]
    images = [image for (image,) in db.execute("SELECT image_id FROM images ORDER BY image_id").fetchall()]
    links = db.execute(
        """WITH nodes AS (SELECT image_id, row_number() OVER (ORDER BY image_id) - 1 AS node FROM images)
           SELECT a.node AS a, b.node AS b, strength
           FROM steps JOIN nodes a ON a.image_id = image_a JOIN nodes b ON b.image_id = image_b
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
        """SELECT joined_by, inliers, distance, evidence_words(joined_by, inliers)
           FROM steps WHERE image_a = ? AND image_b = ? ORDER BY strength DESC""",
        sorted((one.image_id, other.image_id)),
    ).fetchall()[0]
    return Step(one.path, other.path, one.image_id, other.image_id, *link)


def _refusal(db: "DuckDBPyConnection", image_a: str, image_b: str) -> str:
    query = "SELECT evidence FROM compared_pairs WHERE image_id = ? AND other_image_id = ?"
    unlinked = "FROM corrections WHERE kind = 'unlink' AND image_id = ? AND other_image_id = ?"
    if db.execute(unlinked, [image_a, image_b]).fetchall():
        return "they were unlinked by a correction"
    if compared := db.execute(query, [image_a, image_b]).fetchone():
        return f"they have {compared[0]}"
    return "neither is among the photos most like the other, so the two were not compared"
