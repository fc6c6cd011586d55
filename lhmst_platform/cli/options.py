"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lhmst_platform.cli.progress import show_progress

if TYPE_CHECKING:
    from lhmst_platform.project import Project

DEFAULT_PROJECT = Path("lhmst-project")

Directory = Annotated[
    Path, typer.Option("--project", "-p", metavar="DIR", envvar="LHMST_PROJECT", help="The project folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Threads to use. [default: one for each core]")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")]
Wait = Annotated[bool, typer.Option(help="Wait if another run holds the project, or else exit with code 4.")]
Roots = Annotated[
    list[str] | None,
    typer.Argument(help="Folders of photos, or URLs such as s3://bucket/photos. [default: the known ones]"),
]
Root = Annotated[
    str | None, typer.Argument(help="A folder of photos, or a URL such as s3://bucket/photos. [default: the last one]")
]
Labels = Annotated[
    str | None,
    typer.Option(metavar="FILE", help='A CSV file of paths and labels, or "folders" for class folders.'),
]
Photo = Annotated[str, typer.Argument(help="A photo of the collection: its path, file name or image id.")]


def project_in(
    directory: Path, workers: int | None = None, scheduler: str | None = None, wait: bool = True
) -> "Project":
    from lhmst_platform.project import Project

    return Project(directory, workers=workers, scheduler=scheduler, wait=wait, progress=show_progress)
