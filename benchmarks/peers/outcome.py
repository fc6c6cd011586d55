"""What every contestant of the side-by-side benchmark reports."""

from typing import NamedTuple


class Outcome(NamedTuple):
    seconds: float
    groups: dict[str, int]  # by path; a photo that is absent belongs to no group
    edges: list[tuple[str, str]]
