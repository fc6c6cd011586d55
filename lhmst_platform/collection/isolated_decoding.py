"""Reading a photo through a helper process, so that a file that crashes or hangs a decoder costs that file alone."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar

import PIL

from lhmst_platform.collection.roots import UNREADABLE, FileRef, cause_of, image_id_of, local_copy
from lhmst_platform.execution.helpers import HelperDiedError, in_helper
from lhmst_platform.vision.decoder_protocol import (
    NEEDS_RAW,
    Decoded,
    Request,
    UnavailableError,
    UndecodableError,
    installed_extras,
)

_Result = TypeVar("_Result")

PATIENCE_SECONDS = 20.0
_REVISION = 2  # raise it when a change of the code reads files that were refused

# No decoder raises these against itself. The system sends SIGKILL when memory runs out, and SIGBUS when a mapped file
# is cut short.
_FROM_OUTSIDE = (
    signal.SIGKILL,
    signal.SIGTERM,
    signal.SIGINT,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGXCPU,
    signal.SIGBUS,
)

_large_image = threading.Lock()


def decode(
    root: str, raw_path: bytes, image_id: int | None, max_side: int, max_megapixels: int, colour: bool = False
) -> Decoded:
    """The upright image, never enlarged, whose longest side is at most `max_side`. Threads may call this at once.

    A large JPEG may come out as small as 0.72 of `max_side`. With an `image_id`, the file must still hold that image.
    """
    return read(root, raw_path, image_id, max_side, max_megapixels, colour).decoded()


def read(
    root: str,
    raw_path: bytes,
    image_id: int | None,
    max_side: int,
    max_megapixels: int,
    colour: bool = False,
    then: Callable[[Decoded], object] | None = None,
) -> Any:
    """What the function `then` makes of `decode`'s image, which stays in the helper. Without one, the `Answer`.

    A `max_side` of 0 gives the file's `Metadata` alone.
    """
    name = os.fsdecode(raw_path)
    try:
        with local_copy(root, raw_path) as path:
            if path.exists() and not path.is_file():
                raise UnavailableError("not a regular file")
            with path.open("rb") as file:
                try:
                    return _ask(Request(str(path), name, max_side, max_megapixels, colour, PATIENCE_SECONDS, then))
                finally:
                    # Checked afterwards, so that neither pixels nor blame go to an image that the file no longer holds.
                    replaced = not os.path.samestat(os.fstat(file.fileno()), path.stat())
                    if replaced or (image_id is not None and image_id_of(file) != image_id):
                        raise UnavailableError("it changed while it was being read")
    except OSError as error:
        raise UnavailableError(f"{UNREADABLE}: {cause_of(error)}") from error


def from_any(files: Sequence[FileRef], reading: Callable[[str, bytes], _Result]) -> _Result:
    """From the first of an image's files that gives a result. The image is blamed only if every one was read."""
    errors: list[UnavailableError | UndecodableError] = []
    for file in files:
        try:
            return reading(*file)
        except (UnavailableError, UndecodableError) as error:
            errors.append(error)
    raise min(errors, key=lambda error: (isinstance(error, UndecodableError), str(error)))


def decoder_fingerprint() -> str:
    """Changes when a file that could not be decoded deserves another try."""
    extras = installed_extras()
    return repr([_REVISION, PIL.__version__, extras, NEEDS_RAW in extras and version("rawpy")])


def _ask(request: Request) -> object:
    from lhmst_platform.vision.decoder import answer

    try:
        if (reply := in_helper(answer, request)) is not None:
            return reply
        with _large_image:
            return in_helper(answer, request._replace(may_be_large=True))
    except HelperDiedError as death:
        raise _blame(death, request) from None


def _blame(death: HelperDiedError, request: Request) -> UnavailableError | UndecodableError:
    from lhmst_platform.vision.decoder import NO_MEMORY, lacks_memory

    if death.ran_out_of_time:
        return UndecodableError("decoding it did not end in time")
    if -death.args[0] in _FROM_OUTSIDE:
        return UnavailableError(f"its decoder was ended from outside, perhaps for want of memory: {death.cause}")
    with suppress(HelperDiedError):  # its header alone is fatal
        if in_helper(lacks_memory, request):
            return UnavailableError(NO_MEMORY)
    return UndecodableError(f"it crashed the decoder: {death.cause}")
