"""The project that the assets work on."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dagster as dg
from pydantic import Field, PrivateAttr

from dagster_project.wording import plain_failures, reworded
from lhmst_platform.collection.known_roots import dropped_roots, photo_roots
from lhmst_platform.execution.run import Run
from lhmst_platform.project import Project
from lhmst_platform.storage.store import Store, fingerprint

StepContext = dg.AssetExecutionContext | dg.AssetCheckExecutionContext


def roots_version(store: Store) -> str:
    return fingerprint(photo_roots(store), dropped_roots(store))


class LhmstResource(dg.ConfigurableResource):
    """An lhmst project, its photos, and who does the work."""

    project: str = Field("lhmst-project", description="The project folder.")
    photos: str | None = Field(None, description="A folder, an s3:// URL or a JSON list. By default, the known roots.")
    scheduler: str | None = Field(None, description="The address of a Dask scheduler. By default, threads do the work.")
    workers: int | None = Field(None, description="How many threads. By default, one for each core.")
    keep_runs: int = Field(200, description="How many runs of each of this project's jobs are kept. 0 keeps all.")

    photos_while: str | None = Field(
        None, description="Set by `lhmst ui`: `photos` counts only until the project's roots change from these."
    )

    _held: ExitStack = PrivateAttr(default_factory=ExitStack)
    _run: Run | None = PrivateAttr(None)

    @classmethod
    def from_environment(cls) -> "LhmstResource":
        """Runs record the names of the variables and not their values, so an old run can be repeated after a move."""
        variables: dict[str, Any] = {
            "project": dg.EnvVar("LHMST_PROJECT"),
            "photos": dg.EnvVar("LHMST_PHOTOS"),
            "photos_while": dg.EnvVar("LHMST_PHOTOS_WHILE"),
            "scheduler": dg.EnvVar("LHMST_SCHEDULER"),
            "workers": dg.EnvVar.int("LHMST_WORKERS"),
            "keep_runs": dg.EnvVar.int("LHMST_KEEP_RUNS"),
        }
        return cls(
            **{field: variable for field, variable in variables.items() if os.environ.get(variable.env_var_name)}
        )

    def local_project(self) -> Project:
        """The project without its workers, for reading."""
        return Project(self.project)

    def photo_roots(self) -> list[str]:
        """The project is created for them if need be."""
        project, photos = self.local_project(), self.photos
        if self.photos_while and self.photos_while != roots_version(project.store()):
            photos = None  # they are recorded, and naming them again would undo a later `lhmst roots drop` or `move`
        return project.prepare(json.loads(photos) if photos and re.match(r'\[\s*"', photos) else photos)

    @contextmanager
    def open_run(self, context: StepContext) -> Iterator[Run]:
        """Hold the project for a step. The steps of one process share the lock and the workers, until one fails."""
        run, self._run = self._run, None
        with plain_failures(), self._held.pop_all() as held:
            if run is None:
                project = Project(self.project, workers=self.workers, scheduler=self.scheduler)
                if holder := project.holder():
                    context.log.info(f"Waiting for {holder}.")
                run = held.enter_context(project.open_run(self.photo_roots()))
            run.counters.clear()
            yield run
            while run.notices:
                context.log.warning(reworded(run.notices.pop(0)))
            self._run, self._held = run, held.pop_all()

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        self._run = None
        self._held.close()
