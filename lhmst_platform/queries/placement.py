"""`lhmst why PHOTO`: why a photo is in its object or in none, and what else comes nearest to it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lhmst_platform.publishing.results import connect
from lhmst_platform.queries.command_lines import command_line
from lhmst_platform.queries.lookup import find_photo

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CANDIDATES = 5

_WHEREABOUTS = """
SELECT image_id, min(path), min(object_id), arg_min(name, object_id)
FROM files LEFT JOIN object_members USING (image_id) LEFT JOIN objects USING (object_id)
WHERE image_id = ? GROUP BY image_id
"""
_MEMBERSHIP = """
SELECT parent_id, evidence_words(joined_by, inliers), if(joined_by = 'correction', NULL, confidence), size
FROM object_members JOIN objects USING (object_id)
LEFT JOIN (FROM compared_pairs WHERE image_id = $1) AS pair ON other_image_id = parent_id
WHERE object_members.image_id = $1 ORDER BY object_id
"""


@dataclass(frozen=True)
class Candidate:
    image_id: str
    path: str
    object_id: int | None
    object_name: str | None
    evidence: str

    def where(self) -> str:
        return f"In {_object_title(self.object_id, self.object_name)}"


@dataclass(frozen=True)
class Placement:
    """`parent` is the photo through which it joined its object. `candidates` are outside that object, nearest first."""

    path: str
    image_id: str
    object_id: int | None
    object_name: str | None
    reason: str
    parent: Candidate | None
    candidates: list[Candidate]
    advice: list[str]

    def text(self) -> str:
        lines = [f"{self.path} is in {_object_title(self.object_id, self.object_name)}. {self.reason}"]
        if self.candidates:
            lines += ["", "Nearest candidates:" if self.object_id is None else "Nearest candidates outside it:"]
            lines += [f"  {each.path}, {_lowered(each.where())}: {each.evidence}" for each in self.candidates]
        return "\n".join([*lines, "", *self.advice] if self.advice else lines)


def place(project_dir: Path, reference: str) -> Placement:
    with connect(project_dir) as db:
        image, path = find_photo(db, project_dir, reference)
        _, _, object_id, name = db.execute(_WHEREABOUTS, [image]).fetchall()[0]
        nearest = "SELECT other_image_id, evidence FROM nearest_candidates WHERE image_id = ? ORDER BY rank LIMIT ?"
        candidates = [_candidate(db, *row) for row in db.execute(nearest, [image, _CANDIDATES]).fetchall()]
        if object_id is None:
            parent, reason = (
                None,
                db.execute("SELECT reason FROM lone_photos WHERE image_id = ?", [image]).fetchall()[0][0],
            )
            commands = {"To make it an object": ["name", image, "NAME"]}
        else:
            parent, reason, size = _membership(db, image)
            commands = {"If it does not belong": ["detach", image]} if size > 1 else {}
    if candidates:
        commands["If the first candidate shows the same thing"] = ["merge", image, candidates[0].image_id]
    advice = [f"{case}: {command_line(project_dir, *words)}" for case, words in commands.items()]
    return Placement(path, image, object_id, name, reason, parent, candidates, advice)


def _membership(db: "DuckDBPyConnection", image: str) -> tuple[Candidate | None, str, int]:
    parent_id, evidence, confidence, size = db.execute(_MEMBERSHIP, [image]).fetchall()[0]
    if parent_id is None:
        return (
            None,
            "Its name makes it an object." if size == 1 else "The other photos join the object through it.",
            size,
        )
    parent = _candidate(db, parent_id, evidence)
    certainty = "" if confidence is None else f" The chance that it belongs is about {min(confidence, 0.99):.0%}."
    return parent, f"It is joined to {parent.path} by {evidence}.{certainty}", size


def _candidate(db: "DuckDBPyConnection", image: str, evidence: str) -> Candidate:
    image_id, path, object_id, name = db.execute(_WHEREABOUTS, [image]).fetchall()[0]
    return Candidate(image_id, path, object_id, name, evidence)


def _object_title(object_id: int | None, name: str | None) -> str:
    return "no object" if object_id is None else f"object {object_id}" + (f' "{name}"' if name else "")


def _lowered(text: str) -> str:
    return text[0].lower() + text[1:]
