"""The photos of an export: reading them, and naming their places in it."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from lhmst_platform.collection.roots import cause_of, is_remote, local_copy
from lhmst_platform.errors import InputError
from lhmst_platform.plurals import count
from lhmst_platform.vision.formats import is_named_as_raw

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class File(NamedTuple):
    """A row of the table `chosen`."""

    root: str
    path: str
    raw_path: bytes
    image_id: str
    object_id: int | None
    name: str | None  # of the object
    group_id: str  # of its duplicates, or else its image

    def is_raw(self) -> bool:
        return is_named_as_raw(self.path)


def chosen_files(db: "DuckDBPyConnection") -> list[File]:
    """Among duplicates, the best comes first."""
    order = "is_best DESC, width::BIGINT * height DESC, size DESC, length(path), path, root"
    return [
        File(*row) for row in db.execute(f"SELECT {', '.join(File._fields)} FROM chosen ORDER BY {order}").fetchall()
    ]


class Originals:
    """Puts photos into the export, as links or copies, and remembers those that could not be had."""

    def __init__(self, locations: dict[str, str], link: bool) -> None:
        self.locations, self._link = locations, link  # where each root is now
        self._missing: list[str] = []
        self._copied_from: str | None = None

    @contextmanager
    def reading(self, file: File) -> Iterator[Path | None]:
        """The file on this machine, or None if it cannot be read."""
        with ExitStack() as stack:
            source: Path | None
            try:
                source = stack.enter_context(local_copy(self.locations[file.root], file.raw_path))
                source.open("rb").close()
            except OSError as error:
                source = None
                self.miss(file, cause_of(error))
            yield source

    def miss(self, file: File, cause: str) -> None:
        self._missing.append(f"{file.path} in {file.root} ({cause})")

    def put(self, file: File, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if self._link and not is_remote(file.root):
            target.symlink_to(source)
            return
        self._copied_from = file.root
        shutil.copyfile(source, target)
        os.utime(target, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))

    def place(self, file: File, target: Path) -> bool:
        with self.reading(file) as source:
            if source:
                self.put(file, source, target)
        return source is not None

    def require_some(self, placed: int, things: str = "objects") -> None:
        if not placed and self._missing:
            raise InputError(f"No photo can be read, such as {self._missing[0]}. If the folder moved, sync it.")
        if not placed:
            raise InputError(f"The project has no {things} to export.")

    def notices(self) -> list[str]:
        notices = []
        if self._missing:
            notices.append(f"Left out {count(len(self._missing), 'unreadable photo')}, such as {self._missing[0]}.")
        if self._link and self._copied_from:
            notices.append(f"Photos in {self._copied_from} cannot be linked to, so any in the export are copies.")
        return notices


class Names:
    """Paths within one folder, which stay distinct where case does not count."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._last_number: dict[str, int] = defaultdict(lambda: 1)

    def claim(self, wanted: str | PurePosixPath) -> str:
        name, parts = str(wanted), PurePosixPath(wanted)
        while name.casefold() in self._taken:
            self._last_number[str(wanted)] += 1
            name = str(parts.with_name(f"{parts.stem[:55]}-{self._last_number[str(wanted)]}{parts.suffix}"))
        self._taken.add(name.casefold())
        return name


def own_layout(files: list[File]) -> dict[File, PurePosixPath]:
    """Each file's path below its root, and with several roots below a folder of that root's name."""
    names, roots = Names(), sorted({file.root for file in files})
    folders = {root: names.claim(PurePosixPath(root).name or "root") if roots[1:] else "" for root in roots}

    def parts(file: File) -> list[str]:
        # An S3 key can hold anything, and must not lead out of the export.
        return [part for part in os.fsdecode(file.raw_path).split("/") if part not in ("", ".", "..")]

    return {file: PurePosixPath(folders[file.root], *parts(file)) for file in files}
