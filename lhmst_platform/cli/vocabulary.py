"""The commands that learn a vocabulary."""

from pathlib import Path
from typing import Annotated

import typer

from lhmst_platform.cli.options import DEFAULT_PROJECT, Directory, Json, Wait, Workers, project_in
from lhmst_platform.cli.output import show

app = typer.Typer(no_args_is_help=True, help="Learn the vocabulary that features are matched with.")


@app.command()
def train(
    directory: Directory = DEFAULT_PROJECT, workers: Workers = None, wait: Wait = True, as_json: Json = False
) -> None:
    """Learn one from the project's photos, for the project to adopt."""
    name = project_in(directory, workers, wait=wait).train_vocabulary()
    advice = f'To adopt it, put this under [features] in lhmst.toml and sync again:\n\nvocabulary = "{name}"'
    show({"name": name}, f"Trained the vocabulary {name}. {advice}", as_json)


@app.command()
def make(
    photos: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A folder of photos.")],
    destination: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
    as_json: Json = False,
) -> None:
    """Learn one from any folder into a file, as the built-in one was made."""
    from lhmst_platform.features.training import make_vocabulary

    make_vocabulary(photos, destination)
    show({"file": destination}, f"Wrote {destination}", as_json)
