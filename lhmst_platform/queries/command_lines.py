"""Commands that are printed for people to paste."""

import shlex
from pathlib import Path


def command_line(project_dir: Path, *words: str) -> str:
    """It names its project, so that it does the same in any folder."""
    return shlex.join(["lhmst", *words, "--project", str(project_dir)])
