"""Finding parts that are not as they were written, and forgetting the caches among them so that they are made anew."""

import random
from pathlib import Path

from lhmst_platform.features.tables import EXTRACTED, FEATURE_PARTS
from lhmst_platform.storage.arrays import column
from lhmst_platform.storage.store import Store, damage, seal_of, stamp_of
from lhmst_platform.storage.tables import IMAGES

# A part whose file was copied or written to is always checked. Of the others, each run checks about this much.
_SAMPLE_BYTES = 32 << 20
_MOST_NAMED = 3


def repair(store: Store, check_all: bool = False) -> list[str]:
    """Gives notices. Damage to what no run can make again raises DamagedError, before anything is changed."""
    with store.transaction():
        faults = _faults(store, check_all)
        for part, fault in faults.items():
            if store.is_lasting(part.parent.name):
                raise damage(part, fault, lasting=True)
        for name in sorted({part.parent.name for part in faults}):
            _forget(store, name, {part.name for part in faults if part.parent.name == name})
    notices = [f"{part} was {fault}. It is a cache, and is made anew." for part, fault in faults.items()]
    return notices if len(notices) <= _MOST_NAMED else [*notices[:_MOST_NAMED], f"So are {len(notices):,} in all."]


def _faults(store: Store, check_all: bool) -> dict[Path, str]:
    seals = {part: seal for name in store.names() for part in store.parts(name) if (seal := store.seal(part))}
    share = 1 if check_all else _SAMPLE_BYTES / max(1, sum(seal.size for seal in seals.values()))
    faults = {}
    for part, seal in seals.items():
        if not part.exists():
            faults[part] = "missing"
        elif stamp_of(part) != seal.stamp or random.random() < share:
            if (found := seal_of(part)).checksum == seal.checksum:
                store.reseal(part, found)
            else:
                faults[part] = "damaged"
    return faults


def _forget(store: Store, name: str, damaged: set[str]) -> None:
    """The caches of one stage build on each other, so they go together. Features are too costly for that."""
    if name == FEATURE_PARTS and EXTRACTED.name in store.names():
        rows = store.read(EXTRACTED)
        is_sound = [part not in damaged for part in column(rows, "part")]
        store.write(EXTRACTED, rows.filter(is_sound), store.key(EXTRACTED.name) or "")
        store.set_parts(name, [part for part in store.parts(name) if part.name not in damaged])
    elif name in (EXTRACTED.name, FEATURE_PARTS):
        store.drop([EXTRACTED.name, FEATURE_PARTS])
    elif name in store.names():
        spared = {EXTRACTED.name, FEATURE_PARTS, IMAGES.name} - {name}
        caches = [other for other in store.names() if store.parts(other) or store.key(other)]
        kin = {other for other in caches if store.writer_of(other) == store.writer_of(name)}
        store.drop(other for other in kin - spared if not store.is_lasting(other))
        if IMAGES.name in kin & spared:
            store.set_parts(IMAGES.name, store.parts(IMAGES.name))
