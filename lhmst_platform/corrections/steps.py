"""Each change of the corrections as a step that can be taken back. The log of steps is no input of the results."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lhmst_platform.clusters.correction import Correction, by_id
from lhmst_platform.corrections.file import Corrections
from lhmst_platform.errors import InputError
from lhmst_platform.storage.atomic import write_atomically

_STEPS_FILE = ".corrections-steps.json"
_STEPS_KEPT = 500  # an older correction can still be undone, but what it replaced does not come back


class _Step(NamedTuple):
    step_id: str  # that of the correction that it made, if it made one
    added: list[str]
    removed: list[tuple[int, Correction]]  # each with the place that it had


class Undone(NamedTuple):
    removed: list[Correction]
    restored: list[Correction]


def take_step(project_dir: Path, add: Sequence[Correction] = (), remove: Sequence[Correction] = ()) -> str:
    """Return the id by which it is undone. The caller holds the corrections' lock."""
    before = Corrections.load(project_dir).entries
    removed = [(place, entry) for place, entry in enumerate(before) if entry in remove]
    after = Corrections.rewrite(project_dir, lambda _: [*(entry for entry in before if entry not in remove), *add])
    id_of = {entry: correction_id for correction_id, entry in by_id(after.entries).items()}
    added = [id_of[entry] for entry in add if entry in id_of]  # two names on one image become one
    step_id = added[0] if added else hashlib.sha256(ascii(removed).encode()).hexdigest()[:8]
    _save(project_dir, [*_load(project_dir), _Step(step_id, added, removed)])
    return step_id


def undo_step(project_dir: Path, step_id: str | None) -> Undone:
    """Take back a step, by default the latest, or remove a correction whose step is not on record."""
    entries, steps = by_id(Corrections.load(project_dir).entries), _load(project_dir)
    standing = [place for place, step in enumerate(steps) if not step.added or step.step_id in entries]
    chosen = [place for place in standing if step_id in (None, steps[place].step_id)]
    if chosen:
        step = steps.pop(chosen[-1])
    elif step_id in entries:
        step = _Step(step_id, [step_id], [])
    else:
        problem = "No latest correction is on record" if step_id is None else f'No correction has the id "{step_id}"'
        raise InputError(f"{problem}. `lhmst corrections` lists them all, with their ids.")
    if not entries.keys() >= set(step.added):  # a later step has replaced a part of this one
        step = _Step(step.step_id, [step.step_id], [])

    removed = [entries.pop(correction_id) for correction_id in step.added]
    left = list(entries.values())
    for place, entry in step.removed:
        left.insert(place, entry)
    Corrections.rewrite(project_dir, lambda _: left)
    _save(project_dir, steps)
    return Undone(removed, [entry for _, entry in step.removed])


def _load(project_dir: Path) -> list[_Step]:
    def correction(kind: Any, sides: list[list[int]], name: str | None, overrules: bool) -> Correction:
        return Correction(kind, tuple(map(tuple, sides)), name, overrules)

    try:
        steps = json.loads((project_dir / _STEPS_FILE).read_bytes())
        return [_Step(key, added, [(at, correction(*entry)) for at, entry in gone]) for key, added, gone in steps]
    except (FileNotFoundError, ValueError, TypeError):  # a lost log must not stand in the way of correcting
        return []


def _save(project_dir: Path, steps: list[_Step]) -> None:
    write_atomically(project_dir / _STEPS_FILE, json.dumps(steps[-_STEPS_KEPT:]).encode())
