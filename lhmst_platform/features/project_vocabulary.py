"""The vocabulary that a project's settings name."""

from pathlib import Path

from lhmst_platform.errors import InputError
from lhmst_platform.execution.run import Run
from lhmst_platform.settings.schema import FeatureSettings
from lhmst_platform.vision.vocabulary import BUILTIN, Vocabulary, read_vocabulary

OWN_FOLDER = "vocabularies"


def load_vocabulary(run: Run) -> Vocabulary:
    return vocabulary_of(run.directory, run.settings.features)


def vocabulary_of(project_dir: Path, settings: FeatureSettings) -> Vocabulary:
    name = settings.vocabulary
    path = BUILTIN if name == "builtin" else project_dir / OWN_FOLDER / f"{name}.npz"
    if not path.is_file():
        known = ", ".join(["builtin", *sorted(own.stem for own in (project_dir / OWN_FOLDER).glob("*.npz"))])
        raise InputError(f'features.vocabulary is "{name}", but this project has only these: {known}.')
    return read_vocabulary(path, settings.grid_side)
