"""A photo root is a local folder, or a URL that fsspec understands. Either way its files are only ever read."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from lhmst_platform.errors import InputError
from lhmst_platform.storage.ids import id_from_digest

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

# Reasons that start with this may pass by themselves, so each sync tries those files again.
UNREADABLE = "cannot be read"


def is_remote(root: str) -> bool:
    return re.match(r"[a-z][a-z0-9+]*://", root) is not None


def absolute_root(root: str) -> str:
    """The one spelling of a root, which means the same from any working directory."""
    if not root:
        raise InputError("The photo folder's name is empty.")
    root = root.removeprefix("file://")
    return root.rstrip("/") if is_remote(root) else os.path.realpath(os.path.expanduser(root))  # noqa: PTH111


def file_system(root: str) -> tuple["AbstractFileSystem", str]:
    """The file system of a remote root, and the root's path in it."""
    import fsspec

    try:
        # A cached listing would hide new photos from a process that lives long.
        return fsspec.url_to_fs(root, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = ' Install it with `pip install "lhmst[s3]"`.' if root.startswith("s3") else ""
        raise InputError(f"{root} needs a file system that is not available: {error}.{remedy}") from error


@contextmanager
def remote_errors() -> Iterator[None]:
    """Each fsspec backend has exceptions of its own. Callers see them all as OSError."""
    try:
        yield
    except (OSError, InputError):
        raise
    except Exception as error:
        raise OSError(str(error) or type(error).__name__) from error


@contextmanager
def open_file(root: str, raw_path: bytes) -> Iterator[IO[bytes]]:
    if not is_remote(root):
        with Path(root, os.fsdecode(raw_path)).open("rb") as file:
            yield file
        return
    system, base = file_system(root)
    with remote_errors(), system.open(f"{base}/{raw_path.decode()}", "rb", block_size=8 << 20) as file:
        yield file


@contextmanager
def local_copy(root: str, raw_path: bytes) -> Iterator[Path]:
    """The file itself if it is local, or else a temporary copy."""
    if not is_remote(root):
        yield Path(root, os.fsdecode(raw_path)).absolute()
        return
    with tempfile.NamedTemporaryFile(prefix="lhmst-") as copy:
        with open_file(root, raw_path) as file:
            shutil.copyfileobj(file, copy)
        copy.flush()
        yield Path(copy.name)


def image_id_of(file: IO[bytes]) -> int:
    file.seek(0)
    return id_from_digest(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]


def cause_of(error: OSError) -> str:
    """Without the path, so that files that fail alike are counted together."""
    return error.strerror or str(error) or type(error).__name__


def shown_path(raw_path: bytes) -> str:
    r"""Valid text for any name: a byte that is not UTF-8 is spelled out, as in caf\xe9.jpg."""
    return raw_path.decode(errors="backslashreplace")
