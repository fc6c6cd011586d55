"""One thing that a person decided, in terms of image ids alone, so that it means the same in a rebuild."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterable
from typing import Literal, NamedTuple

Kind = Literal["pin", "unlink", "merge", "detach", "separate", "name"]
Side = tuple[int, ...]

REGROUPINGS = ("merge", "detach", "separate")
ANCHOR_SIZE = 5  # more outlast more deletions in a copy of the file that no sync tops up, and lengthen the file


class Correction(NamedTuple):
    """An *anchor* stands for an object: one image, and then stand-ins that count only once those before them are gone.

    | Kind | `sides` |
    | --- | --- |
    | pin, unlink | one image; two of one image each |
    | name | an anchor |
    | merge, separate | an anchor for each object |
    | detach | the images that leave, and then for each object that they leave, images that stay in it |
    """

    kind: Kind
    sides: tuple[Side, ...]
    name: str | None = None
    overrules: bool = False  # it was made in the knowledge that it contradicts earlier ones

    def images(self) -> list[int]:
        return [image for side in self.sides for image in side]

    def subjects(self) -> list[int]:
        """The images that it was given on."""
        return list(self.sides[0]) if self.kind == "detach" else [side[0] for side in self.sides]


def first_present(anchor: Side, present: Container[int]) -> int | None:
    return next((image for image in anchor if image in present), None)


def by_id(corrections: Iterable[Correction]) -> dict[str, Correction]:
    """An id is a digest of what was decided, so the file need not hold it. Stand-ins may change under it."""
    seen: Counter[str] = Counter()
    identified = {}
    for correction in corrections:
        text = ascii((correction.kind, correction.subjects(), correction.name))
        seen[text] += 1
        identified[hashlib.sha256(f"{text}{seen[text]}".encode()).hexdigest()[:8]] = correction
    return identified
