"""The command that serves the gallery as an application."""

import threading
from contextlib import suppress
from typing import Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Workers, project_in

app = typer.Typer()


@app.command()
def serve(
    directory: Directory = DEFAULT_PROJECT,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 takes any free one.")] = 3001,
    workers: Workers = None,
) -> None:
    """Browse, search and correct in the browser."""
    from lhmst_platform.web.server import serving

    with serving(project_in(directory, workers), port) as address, suppress(KeyboardInterrupt):
        print(f"Open {address} in a browser. Ctrl-C ends this.", flush=True)
        threading.Event().wait()
