"""A project folder, and all that can be done with it. Each command of the CLI is a call to one method here.

Methods import what they need when they are called, so that a light command does not load a heavy library.
"""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, overload

from lhmst_platform.collection.batches import read_batches
from lhmst_platform.collection.ignoring import is_litter
from lhmst_platform.collection.known_roots import Root, arrange_roots, check_roots, find_root, known_roots, photo_roots
from lhmst_platform.collection.roots import Photos, absolute_roots, shows_files
from lhmst_platform.collection.stage import record_batch
from lhmst_platform.corrections.file import CORRECTIONS_FILE, Corrections
from lhmst_platform.errors import DamagedError, InputError
from lhmst_platform.execution.environment import record_environment
from lhmst_platform.execution.lock import holding_lock, lock_holder
from lhmst_platform.execution.run import Progress, Run, no_progress
from lhmst_platform.execution.work import UNPUBLISHED_WORK, timed
from lhmst_platform.numerics.threads import thread_workers
from lhmst_platform.plugins.registry import Listed, Plugins
from lhmst_platform.publishing.contents import read_contents
from lhmst_platform.publishing.results import connect, gallery_path, results_path, roots_now
from lhmst_platform.repair import repair
from lhmst_platform.reports import Corrected, Evaluation, Rows, Status, Synced
from lhmst_platform.settings.file import SETTINGS_FILE, add_exclusions, first_settings_text, load_settings
from lhmst_platform.settings.schema import Settings
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.storage.folders import STORE_FOLDER
from lhmst_platform.storage.store import FORMAT_VERSION, Store

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

    from lhmst_platform.corrections.commands import Corrector, Recorded
    from lhmst_platform.corrections.listing import ListedCorrection
    from lhmst_platform.evaluation.label_sources import LabelSource
    from lhmst_platform.exports.export import Exported, Form
    from lhmst_platform.queries.curation import Audit, Duplicates
    from lhmst_platform.queries.find import Answer, Found
    from lhmst_platform.queries.leaks import Leaks
    from lhmst_platform.queries.photo_search import PhotoSearch
    from lhmst_platform.queries.placement import Placement
    from lhmst_platform.queries.why import Explanation
    from lhmst_platform.trees.live import Growth

StrPath = str | os.PathLike[str]

_Result = TypeVar("_Result")

_PROJECT_FILES = [SETTINGS_FILE, CORRECTIONS_FILE, f"{STORE_FOLDER}/manifest.json"]


class Project:
    """The folder that holds the settings, corrections and results for one collection of photos.

    Work is done by `workers` threads (default: one for each usable core), or by the workers of the Dask `scheduler`.
    When another run holds the project, a method that writes waits for it, or raises BusyError if `wait` is false.
    """

    def __init__(
        self,
        directory: StrPath = "lhmst-project",
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        wait: bool = True,
        progress: Progress = no_progress,
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"The number of workers must be 1 or more, not {workers}.")
        self.directory = Path(os.path.expanduser(directory)).absolute()  # noqa: PTH111 (Path's raises for ~name)
        if re.search(r"[?\ud800-\udfff]", os.path.realpath(self.directory)):  # DuckDB and Arrow open no such path
            raise InputError(
                f'A project\'s path cannot hold "?" or bytes that are not UTF-8, as {self.directory} does.'
            )
        self.workers = workers
        self.scheduler = scheduler
        self.wait = wait
        self.progress = progress
        self.results = results_path(self.directory)
        self.gallery = gallery_path(self.directory)
        self._search: tuple[str, PhotoSearch] | None = None

    def exists(self) -> bool:
        return any((self.directory / name).exists() for name in _PROJECT_FILES)

    def create(self) -> None:
        """Make the folder a project, unless it is one. A folder that holds anything else is refused."""
        if self.directory.exists() and not self.directory.is_dir():
            raise InputError(f"{self.directory} is a file, and a project is a folder.")
        self.directory.mkdir(parents=True, exist_ok=True)
        # Listed before asking exists(), since another first run may be creating the project at this moment.
        occupied = not all(is_litter(os.fsencode(path.name)) for path in self.directory.iterdir())
        if occupied and not self.exists():
            raise InputError(f"{self.directory} is not empty and is no lhmst project. Choose a new or empty folder.")
        self.store()  # refuses a newer format before anything is written
        if not (self.directory / SETTINGS_FILE).exists():
            write_atomically(self.directory / SETTINGS_FILE, first_settings_text().encode())

    def prepare(self, photos: Photos = None) -> list[str]:
        """The roots to read: `photos`, for which the project is created if need be, or else the recorded ones."""
        if roots := absolute_roots(photos):
            if not self.exists():
                check_roots(roots)
            self.create()
        elif not (roots := photo_roots(self._require())):
            raise InputError(f"{self.directory} has no photos yet. Name their folder, as in `lhmst sync PHOTOS`.")
        return roots

    def settings(self) -> Settings:
        return load_settings(self.directory)

    def store(self) -> Store:
        """The store as it is now, for reading without the lock."""
        return Store(self.directory / STORE_FOLDER)

    def holder(self) -> str | None:
        """A description of the run that holds the project, or None."""
        return lock_holder(self.directory)

    def inspect(self) -> Run:
        """A run with no lock and no workers, for asking what a sync would do. Nothing may be written through it."""
        store, settings = self._require(), self.settings()
        plugins = Plugins(settings)
        plugins.check()
        return Run(self.directory, settings, store, plugins, Corrections.load(self.directory), Executor(), 0)

    @contextmanager
    def open_run(self, photos: Photos = None) -> Iterator[Run]:
        """Hold the project for writing. `photos` are roots that will be read besides the recorded ones."""
        self._require()
        with holding_lock(self.directory, self.wait, self.progress):
            store, settings = self.store(), self.settings()
            plugins, corrected = Plugins(settings), Corrections.load(self.directory)
            plugins.check()  # a wrong name or option stops the run here, and not after hours of matching
            notices = repair(store)
            store.collect_garbage()  # first too, as what a failed run left behind may be what fills the disk
            try:
                with self._open_workers([*absolute_roots(photos), *photo_roots(store)], plugins) as (executor, workers):
                    run = Run(self.directory, settings, store, plugins, corrected, executor, workers, self.progress)
                    run.notices += notices
                    record_environment(run)
                    yield run
            except DamagedError:
                repair(store, check_all=True)
                raise
            finally:
                store.collect_garbage()

    def sync(self, photos: Photos = None, *, exclude: Sequence[str] = (), allow_mass_removal: bool = False) -> Synced:
        """Bring the results up to date with a folder or URL of photos, or a list of them: by default, the known ones.

        `exclude` patterns are added to lhmst.toml, so that what they match stays out of later syncs too.
        """
        self.prepare(named := absolute_roots(photos))
        add_exclusions(self.directory, [exclude] if isinstance(exclude, str) else exclude)
        return self._sync(named, lambda store: arrange_roots(store, named), allow_mass_removal)

    def roots(self) -> list[Root]:
        return known_roots(self._require())

    def add_root(self, photos: StrPath) -> Synced:
        named = self.prepare(photos)
        return self._sync(named, lambda store: arrange_roots(store, [*photo_roots(store), *named]))

    def move_root(self, root: StrPath, photos: StrPath) -> Synced:
        """Say where the photos of a root are now. It is refused if most of them are not there."""
        named = absolute_roots(photos)

        def moved(store: Store) -> list[Root]:
            old = find_root(store, root).location
            return arrange_roots(store, [*(other for other in photo_roots(store) if other != old), *named])

        return self._sync(named, moved)

    def drop_root(self, root: StrPath) -> Synced:
        """Take the photos of a root out of the project. Their corrections stay in corrections.toml."""

        def others(store: Store) -> list[Root]:
            dropped = find_root(store, root)
            if known_roots(store) == [dropped]:
                raise InputError(f"{dropped.location} is the only root. Add another first, or delete the project.")
            return [other for other in known_roots(store) if other != dropped]

        return self._sync([], others)

    def _sync(self, named: list[str], roots: Callable[[Store], list[Root]], allow_mass_removal: bool = False) -> Synced:
        from lhmst_platform.pipeline import run_stages, scan

        start = time.perf_counter()
        with self.open_run(named) as run:
            batch = scan(run, roots(run.store), allow_mass_removal)
            run_stages(run)
            if (queued := Corrections.load(self.directory)) != run.corrections:
                run.corrections = queued
                run_stages(run)
        contents = read_contents(run.store)
        assert contents is not None
        counters = {name: int(count) for name, count in run.counters.items() if count}
        seconds = time.perf_counter() - start
        return Synced(batch, contents, counters, seconds, run.notices, self.results, self.gallery)

    def status(self) -> Status:
        store = self._require()
        last_batch = next(reversed(read_batches(store)), None)
        unfinished = UNPUBLISHED_WORK in store.names()
        roots, contents = photo_roots(store), read_contents(store)
        return Status(self.directory, next(iter(roots), None), last_batch, contents, unfinished, self.holder(), roots)

    def connect(self) -> DuckDBPyConnection:
        """A read-only connection to the results. It never blocks a sync, and does not see later ones."""
        self._require()
        return connect(self.directory)

    def sql(self, query: str, parameters: Sequence[object] | None = None) -> Rows:
        """The query may read files and copy into new ones. It replaces no file, and installs no extension."""
        from lhmst_platform.queries.own_sql import run_query

        self._require()
        return Rows(*run_query(self.directory, query, parameters))

    def sql_example(self, name: str) -> Rows:
        from lhmst_platform.queries.own_sql import example

        return self.sql(example(name))

    def find(self, photo: StrPath | bytes, limit: int = 10, *, box: Sequence[float] | None = None) -> Found:
        """The object that a file or its content shows, and its best matches. The photo is not added.

        `box` is the left, top, right and bottom of the part to search with, in upright full-size pixels.
        """
        from lhmst_platform.queries.find import find_one

        return find_one(self._photo_search(), photo if isinstance(photo, bytes) else Path(photo), limit, box)

    def find_all(self, *places: StrPath, limit: int = 10, box: Sequence[float] | None = None) -> list[Answer]:
        """As `find`, for each of these files and each file in these folders."""
        from lhmst_platform.queries.find import find_many

        search = self._photo_search()
        with thread_workers(self.workers) as (threads, _):
            return find_many(search, map(Path, places), limit, box, threads, self.progress)

    @overload
    def why(self, a: StrPath, *, picture: StrPath | None = None) -> Placement: ...
    @overload
    def why(self, a: StrPath, b: StrPath, picture: StrPath | None = None) -> Explanation: ...
    def why(self, a: StrPath, b: StrPath | None = None, picture: StrPath | None = None) -> Placement | Explanation:
        """Why a photo is where it is, or the chain of matches between two. It is also drawn into the file `picture`."""
        from lhmst_platform.queries.placement import place
        from lhmst_platform.queries.why import explain

        self._require()
        answer = place(self.directory, str(a)) if b is None else explain(self.directory, str(a), str(b))
        if picture is not None:
            from lhmst_platform.queries.why_picture import draw_answer

            draw_answer(self.directory, answer, Path(picture))
        return answer

    def name(self, target: StrPath | int, name: str, *, publish: bool = True) -> Corrected:
        """Name the object with this id, name or photo, or a lone photo. An empty name removes its names."""
        return self._correct(lambda corrector: corrector.name(str(target), name), publish)

    def merge(self, *targets: StrPath | int, overrule: bool = False, publish: bool = True) -> Corrected:
        """These objects or photos are one object. Without `overrule`, a contradiction raises ContradictionError."""
        return self._correct(lambda corrector: corrector.merge([*map(str, targets)], overrule), publish)

    def detach(self, *photos: StrPath, overrule: bool = False, publish: bool = True) -> Corrected:
        """These photos leave their object. Among themselves they may still group."""
        return self._correct(lambda corrector: corrector.detach([*map(str, photos)], overrule), publish)

    def separate(self, a: StrPath | int, b: StrPath | int, *, publish: bool = True) -> Corrected:
        """These two objects or lone photos differ: they stay apart, and are no longer offered for merging."""
        return self._correct(lambda corrector: corrector.separate(str(a), str(b)), publish)

    def unlink(self, a: StrPath, b: StrPath, *, undo: bool = False, publish: bool = True) -> Corrected:
        return self._correct(lambda corrector: corrector.unlink(str(a), str(b), undo), publish)

    def pin(self, photo: StrPath, *, undo: bool = False, publish: bool = True) -> Corrected:
        return self._correct(lambda corrector: corrector.pin(str(photo), undo), publish)

    def undo(self, correction_id: str | None = None, *, publish: bool = True) -> Corrected:
        """Take back a correction, by default the latest, and restore what it replaced."""
        return self._correct(lambda corrector: corrector.undo(correction_id), publish)

    def corrections(self) -> list[ListedCorrection]:
        """All in corrections.toml, published or not."""
        from lhmst_platform.corrections.listing import list_corrections

        self._require()
        return list_corrections(self.directory)

    def apply_corrections(self) -> list[str]:
        """Publish the corrections that were made with `publish=False`, and return the notices."""
        return self._change(lambda run: None)[1]

    def export(
        self,
        form: Form,
        destination: StrPath,
        *,
        objects: Sequence[StrPath | int] = (),
        table: str | None = None,
        test_share: float | None = None,
        seed: int = 0,
        whole_objects: bool = False,
        link: bool = False,
    ) -> Exported:
        from lhmst_platform.exports.export import export

        self._require()
        chosen = [str(target) for target in objects]
        return export(
            self.directory,
            form,
            Path(destination),
            objects=chosen,
            table=table,
            test_share=test_share,
            seed=seed,
            whole_objects=whole_objects,
            link=link,
        )

    def table(self, name: str) -> pa.Table:
        """A table or view of the results. pandas and Polars take it as it is."""
        from lhmst_platform.queries.tables import named_table

        with self.connect() as db:
            return named_table(db, name).to_arrow_table()

    def duplicates(self) -> Duplicates:
        """The files that are copies of one exposure, and the best of each group."""
        from lhmst_platform.queries.curation import duplicates

        with self.connect() as db:
            return duplicates(db)

    def leaks(self, train: StrPath, test: StrPath, *, only_duplicates: bool = False) -> Leaks:
        """The photos under `test` that have a duplicate, or another photo of their object, under `train`.

        Both are synced first: into this project if it is new or its photos include them, or else into a temporary one.
        """
        from lhmst_platform.queries.leaks import find_leaks, lies_in, locate

        roots = photo_roots(self.store())
        sides = [locate(os.fspath(folder), roots) for folder in (train, test)]
        if sides[0] == sides[1]:
            raise InputError(f"{train} and {test} are the same folder.")
        if roots and not all(any(lies_in(side, root) for root in roots) for side in sides):
            with tempfile.TemporaryDirectory(prefix="lhmst-") as scratch:
                other = Project(scratch, workers=self.workers, progress=self.progress)
                leaks = other.leaks(*sides, only_duplicates=only_duplicates)
            leaks.notices.append(f"{self.directory} holds other photos, so a temporary project was used.")
            return leaks
        outermost = [side for side, other in (sides, sides[::-1]) if not lies_in(side, other)]
        notices = self.sync(None if roots else outermost).notices
        with self.connect() as db:
            return find_leaks(db, roots_now(db, self.directory), sides[0], sides[1], only_duplicates, notices)

    def audit(self, labels: LabelSource = None) -> Audit:
        """The photos whose label disagrees with their object. Without `labels`: the last ones, or the class folders."""
        from lhmst_platform.evaluation.label_sources import FOLDERS, has_labels
        from lhmst_platform.queries.curation import audit

        notices = self._label(FOLDERS if labels is None and not has_labels(self._require()) else labels)
        with self.connect() as db:
            return audit(db, notices)

    def evaluate(self, labels: LabelSource = None) -> Evaluation:
        """Each clusterer's metrics. `labels` are remembered: a CSV file, a data frame, a mapping or "folders"."""
        notices = self._label(labels)
        _, rows = self.sql("SELECT clusterer, name, value FROM metrics WHERE run_id = (SELECT max(run_id) FROM runs)")
        return Evaluation.of(rows, notices)

    def grow(self, photo: StrPath, photos: StrPath | None = None) -> Growth:
        """Iconoid Shift from one photo, matching only what its trees reach. The folder `photos` is indexed first."""
        from lhmst_platform.pipeline import run_stages
        from lhmst_platform.queries.indexed_lookup import find_indexed_photo
        from lhmst_platform.trees.live import grow_from

        with self.open_run(self.prepare(photos)) as run:
            if photos is not None:
                with timed(run, "collection"):
                    record_batch(run, photos)
            run_stages(run, through="embeddings")
            with timed(run, "matches"):
                return grow_from(run, find_indexed_photo(run.store, str(photo)))

    def compare_strategies(self) -> Evaluation:
        """The LH-MST paper's measures for every tree strategy. They are also published, in `metrics`."""
        from lhmst_platform.paper.comparison import compare_strategies

        table, notices = self._change(compare_strategies, after="matches")
        return Evaluation.of(zip(*table.to_pydict().values(), strict=True), notices)

    def reproduce(self, destination: StrPath) -> list[Path]:
        """Write the LH-MST paper's figure and tables for this project's photos."""
        from lhmst_platform.paper.reproduction import reproduce_on_project

        return self._change(lambda run: reproduce_on_project(run, Path(destination)), after="matches")[0]

    def train_vocabulary(self) -> str:
        """Learn a vocabulary from this project's photos. It is used once `features.vocabulary` is set to its name."""
        from lhmst_platform.features.training import train_vocabulary
        from lhmst_platform.pipeline import run_stages

        with self.open_run() as run:
            run_stages(run, through="features")
            return train_vocabulary(run)

    def plugins(self) -> list[Listed]:
        """All that are installed. Without a project, the default settings say which are selected."""
        return Plugins(self.settings()).listing()

    def _photo_search(self) -> PhotoSearch:
        from lhmst_platform.queries.photo_search import PhotoSearch, search_key

        key = search_key(self._require(), self.settings())
        if self._search is None or self._search[0] != key:
            self._search = key, PhotoSearch(self.directory)
        return self._search[1]

    def _correct(self, correct: Callable[[Corrector], Recorded], publish: bool) -> Corrected:
        """The file is written first, so that a correction is not lost while it waits for a sync."""
        from lhmst_platform.corrections.commands import correcting

        self._require()
        if publish and not self.wait:
            with holding_lock(self.directory, self.wait, self.progress):
                pass  # a refusal must come before anything is changed
        with correcting(self.directory) as corrector:
            summary, correction_id = correct(corrector)
        return Corrected(summary, self.apply_corrections() if publish else [], correction_id, publish)

    def _label(self, labels: LabelSource) -> list[str]:
        from lhmst_platform.evaluation.label_sources import remember_labels

        return [] if labels is None else self._change(lambda run: remember_labels(run, labels))[1]

    def _change(self, change: Callable[[Run], _Result], after: str | None = None) -> tuple[_Result, list[str]]:
        """Make a change, once the stages up to `after` are current, and publish it. The photos are not scanned."""
        from lhmst_platform.pipeline import run_possible_stages, run_stages

        self.prepare()
        with self.open_run() as run:
            if after:
                run_stages(run, through=after)
            result = change(run)
            run_possible_stages(run)
        return result, run.notices

    def _open_workers(self, roots: list[str], plugins: Plugins) -> AbstractContextManager[tuple[Executor, int]]:
        if self.scheduler is None:
            return thread_workers(self.workers)
        from lhmst_platform.execution.dask import dask_workers

        return dask_workers(self.scheduler, self.directory, roots, shows_files, plugins)

    def _require(self) -> Store:
        """The store. An old project is migrated first, unless it can only be read."""
        if not self.exists():
            raise InputError(
                f"There is no project in {self.directory}. Make one with `lhmst sync PHOTOS`, or name another folder "
                "with --project."
            )
        if (store := self.store()).format == FORMAT_VERSION or not os.access(self.directory, os.W_OK):
            return store
        from lhmst_platform.migration import migrate

        with holding_lock(self.directory, self.wait, self.progress), thread_workers(self.workers) as workers:
            store, settings, corrected = self.store(), self.settings(), Corrections.load(self.directory)
            migrate(Run(self.directory, settings, store, Plugins(settings), corrected, *workers, self.progress))
        return store
