"""A photo root is a local folder, or an S3 URL. Either way its files are only ever read."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from lhmst_platform.errors import InputError, LhmstError
from lhmst_platform.storage.ids import id_from_digest

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

# Reasons that start with this may pass by themselves, so each sync tries those files again.
UNREADABLE = "cannot be read"


# One root, several, or None for those that the project knows.
Photos = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None

_URL = re.compile(r"([a-z][\w+.:-]*)://", re.IGNORECASE)
_BUCKET_AND_PREFIX = re.compile(r"[\w.-]+(/.*)?", re.DOTALL)
_SECRET_IN_QUERY = re.compile(r"\?[^/]*=")


class UnreachableError(LhmstError):
    """A whole bucket stopped answering. That is no fault of one file, so it ends the run."""


class FileRef(NamedTuple):
    """Where a file is now."""

    root: str
    raw_path: bytes


def is_remote(root: str) -> bool:
    return _URL.match(root) is not None


def absolute_root(root: str) -> str:
    """The one spelling of a root, which means the same from any working directory.

    No error repeats a URL, since it may hold a password.
    """
    if not root:
        raise InputError("The photo folder's name is empty.")
    url = _URL.match(root := root.removeprefix("file://"))
    if url is None:
        return os.path.realpath(os.path.expanduser(root))  # noqa: PTH111
    if url[1].lower() not in ("s3", "s3a"):
        raise InputError(
            f"lhmst reads folders and s3:// URLs, and no {url[1]}:// URL. Mount the server as a folder, and name that."
        )
    place = root[url.end() :]
    if not _BUCKET_AND_PREFIX.fullmatch(place) or _SECRET_IN_QUERY.search(place):
        raise InputError(
            "An S3 root is written s3://BUCKET/PREFIX, with no password or other credentials, since the project stores "
            "and shows it. Put those in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL."
        )
    return f"s3://{place.rstrip('/')}"


def absolute_roots(photos: Photos) -> list[str]:
    named = [photos] if isinstance(photos, str | os.PathLike) else photos or []
    return list(dict.fromkeys(absolute_root(os.fspath(root)) for root in named))


def file_system(root: str) -> tuple["AbstractFileSystem", str]:
    """The file system of a remote root, and the root's path in it."""
    import fsspec

    try:
        # A cached listing would hide new photos from a process that lives long.
        return fsspec.filesystem("s3", use_listings_cache=False), absolute_root(root).removeprefix("s3://")
    except ImportError as error:
        raise InputError(f'{root} needs s3fs. Install it with `pip install "lhmst[s3]"`.') from error


def shows_files(root: str) -> bool:
    """Whether this process can list the root, and finds anything in it."""
    try:
        if not is_remote(root):
            with os.scandir(root) as children:
                return any(children)
        system, base = file_system(root)
        bucket, _, prefix = f"{base}/".partition("/")
        with remote_errors():
            return bool(system.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1).get("Contents"))
    except OSError:
        return False


@contextmanager
def remote_errors() -> Iterator[None]:
    """Each fsspec backend has exceptions of its own. Callers see them all as OSError."""
    try:
        yield
    except (OSError, LhmstError):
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
    try:
        with remote_errors(), system.open(f"{base}/{raw_path.decode()}", "rb", block_size=8 << 20) as file:
            yield file
    except OSError as error:
        if isinstance(error, FileNotFoundError) or shows_files(root):
            raise
        raise UnreachableError(
            f"{root} cannot be reached from {os.uname().nodename}: {cause_of(error).rstrip('.')}. Check the network "
            "and the credentials there. The next sync resumes."
        ) from error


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


def file_id_of(file: IO[bytes]) -> int:
    file.seek(0)
    return id_from_digest(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]


def image_id_of(file: IO[bytes]) -> int:
    from lhmst_platform.vision.picture_data.digest import picture_digest

    return id_from_digest(digest) if (digest := picture_digest(file)) else file_id_of(file)


def cause_of(error: OSError) -> str:
    """Without the path, so that files that fail alike are counted together."""
    return error.strerror or str(error) or type(error).__name__


def shown_path(raw_path: bytes) -> str:
    r"""Valid text for any name: a byte that is not UTF-8 is spelled out, as in caf\xe9.jpg."""
    return raw_path.decode(errors="backslashreplace")
