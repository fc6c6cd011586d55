"""A project folder, and all that can be done with it. Each command of the CLI is a call to one method here.

Methods import what they need when they are called, so that a light command does not load a heavy library.
"""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from lhmst_platform.corrections import Corrections
from lhmst_platform.errors import InputError
from lhmst_platform.execution.environment import record_environment
from lhmst_platform.execution.lock import holding_lock, lock_holder
from lhmst_platform.execution.threads import thread_workers
from lhmst_platform.plugins.registry import Plugins
from lhmst_platform.run import Progress, Run, no_progress
from lhmst_platform.settings import Settings
from lhmst_platform.settings.file import SETTINGS_FILE, first_settings_text, load_settings
from lhmst_platform.storage.atomic import write_atomically
from lhmst_platform.storage.store import Store

StrPath = str | os.PathLike[str]

_PROJECT_FILES = [SETTINGS_FILE, "corrections.toml", "store/manifest.json"]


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
        self.directory = Path(directory).expanduser().absolute()
        self.workers = workers
        self.scheduler = scheduler
        self.wait = wait
        self.progress = progress

    def exists(self) -> bool:
        return any((self.directory / name).exists() for name in _PROJECT_FILES)

    def create(self) -> None:
        """Make the folder a project, unless it is one. A folder that holds anything else is refused."""
        if self.directory.exists() and not self.directory.is_dir():
            raise InputError(f"{self.directory} is a file, and a project is a folder.")
        self.directory.mkdir(parents=True, exist_ok=True)
        # Listed before asking exists(), since another first run may be creating the project at this moment.
        occupied = any(path.name[0] != "." and path.name != "lost+found" for path in self.directory.iterdir())
        if occupied and not self.exists():
            raise InputError(f"{self.directory} is not empty and is no lhmst project. Choose a new or empty folder.")
        self.store()  # refuses a newer format before anything is written
        if not (self.directory / SETTINGS_FILE).exists():
            write_atomically(self.directory / SETTINGS_FILE, first_settings_text().encode())

    def settings(self) -> Settings:
        return load_settings(self.directory)

    def store(self) -> Store:
        """The store as it is now, for reading without the lock."""
        return Store(self.directory / "store")

    def holder(self) -> str | None:
        """A description of the run that holds the project, or None."""
        return lock_holder(self.directory)

    @contextmanager
    def open_run(self, photos: str | None = None) -> Iterator[Run]:
        """Hold the project for writing. `photos` is the root that will be read, if it is not the recorded one."""
        self._require()
        with holding_lock(self.directory, self.wait, self.progress):
            store, settings = self.store(), self.settings()
            plugins, corrections = Plugins(settings), Corrections.load(self.directory)
            store.collect_garbage()  # first too, as what a failed run left behind may be what fills the disk
            try:
                with self._open_workers(photos) as (executor, workers):
                    run = Run(self.directory, settings, store, plugins, corrections, executor, workers, self.progress)
                    record_environment(run)
                    yield run
            finally:
                store.collect_garbage()

    def _open_workers(self, photos: str | None) -> AbstractContextManager[tuple[Executor, int]]:
        return thread_workers(self.workers)

    def _require(self) -> None:
        if not self.exists():
            raise InputError(
                f"There is no project in {self.directory}. Make one with `lhmst sync PHOTOS`, or name another folder "
                "with --project."
            )
