"""A stage: a function of a run, and the test of whether its stored output is current.

One rule makes every key. It is a `fingerprint` of the revision of the code that does the work, of the settings and
corrections that this code reads, and of the versions of its input tables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lhmst_platform.execution.run import Run
from lhmst_platform.storage.store import Table

KeyOf = Callable[[Run], str | None]


@dataclass(frozen=True)
class Stage:
    """Calling it brings its output up to date. `key` and `stored_key` need no lock, workers or heavy library."""

    update: Callable[[Run], None]
    tables: Sequence[Table]  # those that it hands on
    key: KeyOf  # that of the output which the inputs call for now
    stored_key: KeyOf

    @property
    def description(self) -> str:
        return (self.update.__doc__ or "").partition("\n")[0]

    def is_current(self, run: Run) -> bool:
        return self.stored_key(run) == self.key(run)

    def __call__(self, run: Run) -> None:
        if not self.is_current(run):
            self.update(run)


def stage(*tables: Table, key: KeyOf, stored_key: KeyOf | None = None) -> Callable[[Callable[[Run], None]], Stage]:
    """Declare a stage. Unless `stored_key` says otherwise, it writes its key with the first of its tables."""
    return lambda update: Stage(update, tables, key, stored_key or (lambda run: run.store.key(tables[0].name)))
