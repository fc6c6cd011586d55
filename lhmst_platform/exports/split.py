"""Train and test splits that part no object and no duplicates, are balanced for each label, and last."""

import csv
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lhmst_platform.errors import InputError
from lhmst_platform.exports.originals import File
from lhmst_platform.plurals import count
from lhmst_platform.storage.atomic import write_atomically

SPLITS_FOLDER = "splits"
TRAIN, TEST = "train", "test"

_MOST_EXAMPLES = 3


class Placed(NamedTuple):
    side: str
    is_divided: bool  # from the rest of its object, on purpose


class Split(NamedTuple):
    placed: dict[str, Placed]  # by image id, those of earlier splits included
    notices: list[str]

    def side(self, file: File) -> str:
        return self.placed[file.image_id].side


@dataclass(frozen=True)
class Splitter:
    """Unless `whole_objects`, an object that is nearly all of its label is divided, since the label must be."""

    test_share: float
    seed: int
    whole_objects: bool

    def __post_init__(self) -> None:
        if not 0 < self.test_share < 1:
            raise InputError(f"The test share is {self.test_share:g}, but must lie between 0 and 1, as 0.2 does.")

    def record_path(self, project_dir: Path, form: str) -> Path:
        whole = "-whole" if self.whole_objects else ""
        return project_dir / SPLITS_FOLDER / f"{form}{whole}-test-{self.test_share:g}-seed-{self.seed}.csv"

    def split(self, files: Sequence[File], labels: Mapping[File, str], earlier: Mapping[str, Placed]) -> Split:
        """`labels` has the files that count towards the shares, with "" for no label. The others only hold together."""
        divided = self._divided_objects(files, labels, earlier)
        units = _units(files, divided)
        weights = [Counter(labels[file] for file in unit if file in labels) for unit in units]
        # A model may have been trained on what was in train, so that can never become a test.
        sides = [max((earlier[f.image_id].side for f in unit if f.image_id in earlier), default="") for unit in units]
        waiting = [number for number, side in enumerate(sides) if not side]
        waiting.sort(key=lambda number: self._lot(units[number]))
        tested = self._balance(weights, [number for number, side in enumerate(sides) if side == TEST], waiting)

        placed = dict(earlier) | {
            file.image_id: Placed(TEST if number in tested else TRAIN, file.object_id in divided)
            for number, unit in enumerate(units)
            for file in unit
        }
        if len({placed[file.image_id].side for file in labels}) < 2:
            raise InputError(
                f"These {len(labels)} photos cannot be split near a test share of {self.test_share:g} without parting "
                "an object or leaving a side empty."
            )
        return Split(placed, self._notices(labels, earlier, placed))

    def _lot(self, unit: list[File]) -> bytes:
        """By the smallest image id, which unlike an object's id does not depend on the project's history."""
        return hashlib.sha256(f"{self.seed} {min(file.image_id for file in unit)}".encode()).digest()

    def _divided_objects(
        self, files: Sequence[File], labels: Mapping[File, str], earlier: Mapping[str, Placed]
    ) -> set[int]:
        if self.whole_objects:
            return set()
        totals = Counter(labels.values())
        held = Counter((file.object_id, label) for file, label in labels.items() if label)
        room = {label: total * (1 - self.test_share) + 0.5 for label, total in totals.items()}
        too_large = {object_id for (object_id, label), photos in held.items() if photos > room[label]}
        before = {file.object_id for file in files if file.image_id in earlier and earlier[file.image_id].is_divided}
        return {object_id for object_id in too_large | before if object_id is not None}

    def _balance(self, weights: list[Counter[str]], tested: list[int], waiting: list[int]) -> set[int]:
        """The units to test: those so far, those that fit, and then those that bring their labels nearer."""
        totals, units = _summed(weights), Counter(label for weight in weights for label in weight)
        # Labels that cannot be split by themselves share one quota.
        pool = {label: label if units[label] > 1 and totals[label] * self.test_share >= 0.5 else "" for label in totals}
        weights = [Counter(map(pool.__getitem__, weight.elements())) for weight in weights]
        totals, have = _summed(weights), _summed([weights[unit] for unit in tested])

        def excess(label: str, more: int = 0) -> float:
            return have[label] + more - totals[label] * self.test_share

        def fits(weight: Counter[str]) -> bool:
            return all(excess(label, more) <= 0.5 for label, more in weight.items())

        def comes_nearer(weight: Counter[str]) -> bool:
            return (
                sum((abs(excess(label, more)) - abs(excess(label))) / totals[label] for label, more in weight.items())
                < 0
            )

        def is_first(weight: Counter[str]) -> bool:
            return all(label and not have[label] for label in weight)

        chosen, smallest_first = set(tested), sorted(waiting, key=lambda unit: weights[unit].total())
        for order, is_wanted in ((waiting, fits), (smallest_first, comes_nearer), (smallest_first, is_first)):
            for unit in order:
                weight = weights[unit]
                leaves_some = all(have[label] + more < totals[label] for label, more in weight.items())
                if unit not in chosen and leaves_some and is_wanted(weight):
                    chosen.add(unit)
                    have.update(weight)
        return chosen

    def _notices(
        self, labels: Mapping[File, str], earlier: Mapping[str, Placed], placed: Mapping[str, Placed]
    ) -> list[str]:
        totals = Counter(labels.values())
        tests = Counter(label for file, label in labels.items() if placed[file.image_id].side == TEST)
        moved = [
            f.path for f in labels if f.image_id in earlier and earlier[f.image_id].side != placed[f.image_id].side
        ]
        divided = {label for file, label in labels.items() if label and placed[file.image_id].is_divided}
        uneven = [
            f"{label} has {tests[label]:,} of {total:,}"
            for label, total in totals.items()
            if label and abs(tests[label] - total * self.test_share) > max(1, total * self.test_share / 4)
        ]
        reports = [
            (
                moved,
                "Objects or duplicates have merged across the earlier split, which moves {} from test to train",
                "photo",
            ),
            (divided, "An object is on both sides where it is nearly all of its label, as for {}", "label"),
            (uneven, "Whole objects, or the earlier split, keep {} from the test share", "label"),
        ]
        return [
            f"{text.format(count(len(cases), noun))}: {', '.join(sorted(cases)[:_MOST_EXAMPLES])}"
            + (" and others." if len(cases) > _MOST_EXAMPLES else ".")
            for cases, text, noun in reports
            if cases
        ]


def _summed(weights: list[Counter[str]]) -> Counter[str]:
    return Counter(label for weight in weights for label in weight.elements())


def _units(files: Sequence[File], divided: set[int]) -> list[list[File]]:
    """The files that objects and duplicates hold together."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(file.group_id for file in files)
    first_of: dict[int, str] = {}
    for file in files:
        if file.object_id is not None and file.object_id not in divided:
            sets.merge(first_of.setdefault(file.object_id, file.group_id), file.group_id)
    units = defaultdict(list)
    for file in files:
        units[sets[file.group_id]].append(file)
    return list(units.values())


class Record(NamedTuple):
    """Where the project remembers a split. `new_ids` has the present id of each photo that was edited in place."""

    path: Path
    new_ids: Mapping[str, str]

    def read(self) -> dict[str, Placed]:
        if not self.path.exists():
            return {}
        try:
            rows = list(csv.reader(self.path.read_text("utf-8-sig").splitlines()))[1:]
            placed = {image_id: Placed(side, bool(int(divided))) for image_id, side, divided in rows}
            if any(side not in (TRAIN, TEST) for side, _ in placed.values()):
                raise ValueError("a side is neither train nor test")
        except ValueError as error:
            raise InputError(f"{self.path} is damaged: {error}. Restore it, or delete it to split afresh.") from error
        return {new: placed[old] for old, new in self.new_ids.items() if old in placed} | placed

    def write(self, placed: Mapping[str, Placed]) -> None:
        self.path.parent.mkdir(exist_ok=True)
        lines = [f"{image_id},{side},{is_divided:d}\n" for image_id, (side, is_divided) in sorted(placed.items())]
        write_atomically(self.path, "".join(["image_id,split,is_divided\n", *lines]).encode())


def describe(sides: Sequence[str]) -> str:
    tested = sides.count(TEST)
    return f"{len(sides) - tested:,} train and {tested:,} test photos ({tested / len(sides):.1%})"
