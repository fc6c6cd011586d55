"""The project that the assets work on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from pydantic import Field

from lhmst_platform.errors import LhmstError
from lhmst_platform.execution.run import Run
from lhmst_platform.project import Project


class LhmstResource(dg.ConfigurableResource):
    """An lhmst project, its photos, and who does the work."""

    project: str = Field("lhmst-project", description="The project folder.")
    photos: str | None = Field(None, description="A folder or an s3:// URL. By default, the one that was last synced.")
    scheduler: str | None = Field(None, description="The address of a Dask scheduler. By default, threads do the work.")
    workers: int | None = Field(None, description="How many threads. By default, one for each core.")

    @classmethod
    def from_environment(cls) -> "LhmstResource":
        """Runs record the names of the variables and not their values, so an old run can be repeated after a move."""
        variables: dict[str, Any] = {
            "project": dg.EnvVar("LHMST_PROJECT"),
            "photos": dg.EnvVar("LHMST_PHOTOS"),
            "scheduler": dg.EnvVar("LHMST_SCHEDULER"),
            "workers": dg.EnvVar.int("LHMST_WORKERS"),
        }
        return cls(
            **{field: variable for field, variable in variables.items() if os.environ.get(variable.env_var_name)}
        )

    def local_project(self) -> Project:
        """The project without its workers, for reading."""
        return Project(self.project)

    def photo_roots(self) -> list[str]:
        """The project is created for it if need be."""
        return self.local_project().prepare(self.photos)

    @contextmanager
    def open_run(self, context: dg.AssetExecutionContext) -> Iterator[Run]:
        """Hold the project for one step. Its notices go to the log, and a user's mistake becomes a plain failure."""
        try:
            project = Project(self.project, workers=self.workers, scheduler=self.scheduler)
            if holder := project.holder():
                context.log.info(f"Waiting for {holder}.")
            with project.open_run(self.photo_roots()) as run:
                yield run
        except LhmstError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        for notice in run.notices:
            context.log.warning(notice)
