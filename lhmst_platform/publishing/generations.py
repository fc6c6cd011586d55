"""Generations of the results database, and the link that names the newest.

An open connection blocks writers in other processes, so a run never writes to a published file. It makes a new one in
results/ and turns the relative link results.duckdb to it, or where links cannot be made, puts a copy there.
A generation's name holds the digest of its content, which
tells later, in any copy of the project, whether somebody wrote to it.
"""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from lhmst_platform.publishing.results import copied_note, results_path
from lhmst_platform.storage.atomic import flush_to_disk, write_atomically
from lhmst_platform.storage.folders import RESULTS_FOLDER

_GENERATION = re.compile(r"[0-9a-f]{8}-(?P<digest>[0-9a-f]{16})\.duckdb")
_UNKNOWN_DIGEST = "0" * 16


@contextmanager
def draft(project_dir: Path) -> Iterator[Path]:
    """A path to build a database at. What a failed or killed run left there is deleted."""
    folder = project_dir / RESULTS_FOLDER / ".draft"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        # Views and macros may remember the name of the database that they were made in.
        yield folder / results_path(project_dir).name
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def copy_if_untouched(project_dir: Path, generation: str, destination: Path) -> bool:
    """Copy a generation, unless it is gone or somebody wrote to it."""
    source = project_dir / RESULTS_FOLDER / generation
    if source.exists() and (named := _GENERATION.fullmatch(generation)):
        if _digest(shutil.copyfile(source, destination)) == named["digest"]:
            return True
        destination.unlink()
    return False


def swap_in(project_dir: Path, database: Path) -> str:
    """Make the closed draft `database` the newest generation, in one step, and return its name."""
    link, folder = results_path(project_dir), project_dir / RESULTS_FOLDER
    _set_aside(link, folder)
    generation = database.rename(folder / _new_name(_digest(database)))
    try:
        database.symlink_to(generation.relative_to(project_dir))
    except OSError:  # exFAT and many SMB shares have no links
        shutil.copyfile(generation, database)
        flush_to_disk(database)
    flush_to_disk(folder)
    database.replace(link)
    if link.is_symlink():
        copied_note(project_dir).unlink(missing_ok=True)
    else:
        write_atomically(copied_note(project_dir), generation.name.encode())
    flush_to_disk(project_dir)
    return generation.name


def delete_old(project_dir: Path, newest: str) -> list[Path]:
    """Delete the earlier generations, and return those that stay because somebody wrote to them."""
    kept = []
    for path in sorted((project_dir / RESULTS_FOLDER).iterdir()):
        if path.name == newest or not (named := _GENERATION.fullmatch(path.name)):
            continue
        # One that is open may yet be written to. This is asked first, since its writer could close at any moment.
        is_open = _is_open_for_writing(path)
        if _log_of(path).exists() or _digest(path) != named["digest"]:
            kept.append(path)
        elif not is_open:
            path.unlink()
    return kept


def _set_aside(link: Path, folder: Path) -> None:
    """Move into results/ whatever the swap would otherwise destroy, or mix into the new generation."""
    current = link.resolve()
    if link.is_file() and not link.is_symlink():
        # Many ways of copying a folder turn the link into a file. It is judged like the generation that it came from.
        digest = _digest(link)
        current = folder / _new_name(digest if any(folder.glob(f"*-{digest}.duckdb")) else _UNKNOWN_DIGEST)
        try:
            os.link(link, current)  # which keeps even what an open client has yet to write
        except OSError:
            if current.name.endswith(f"{_UNKNOWN_DIGEST}.duckdb") or _log_of(link).exists():
                shutil.copyfile(link, current)
    if _log_of(link).exists():
        # Older clients write their log beside the link, and would replay it into whatever the link names.
        _log_of(link).replace(_log_of(folder / current.name))


def _is_open_for_writing(path: Path) -> bool:
    try:
        duckdb.connect(path, read_only=True).close()
    except duckdb.Error:
        return True
    return False


def _new_name(digest: str) -> str:
    return f"{uuid.uuid4().hex[:8]}-{digest}.duckdb"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
