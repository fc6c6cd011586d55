"""Decoding in pooled subprocesses, so that a file that crashes or hangs a decoder costs that file alone."""

import atexit
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import numpy as np
import PIL

from lhmst_platform.collection.formats import HEAD_BYTES, image_format
from lhmst_platform.collection.roots import UNREADABLE, cause_of, image_id_of, local_copy
from lhmst_platform.errors import LhmstError
from lhmst_platform.features.decoded import (
    Answer,
    Decoded,
    Eighth,
    Request,
    UnavailableError,
    UndecodableError,
    jpeg_reduction,
)
from lhmst_platform.features.jpeg_header import read_baseline

PATIENCE_SECONDS = 20.0
_LARGE_JPEG_BYTES = range(1 << 20, 64 << 20)  # a smaller file gains little, and a larger one is not held in memory
_PROGRAM = "lhmst_platform.features.decoder_main"

_idle: list["_Decoder"] = []
_large_image = threading.Lock()
os.register_at_fork(after_in_child=_idle.clear)


def decode(
    root: str, raw_path: bytes, image_id: int | None, max_side: int, max_megapixels: int, colour: bool = False
) -> Decoded:
    """The upright image, never enlarged, whose longest side is at most `max_side`. Threads may call this at once.

    A large JPEG may come out as small as 0.72 of `max_side`. With an `image_id`, the file must still hold that image.
    """
    try:
        with local_copy(root, raw_path) as path:
            if path.exists() and not path.is_file():
                raise UnavailableError("not a regular file")
            with path.open("rb") as file:
                eighth = _eighth_of_large_jpeg(file, max_side, max_megapixels)
                reply = _ask(Request(str(path), max_side, max_megapixels, colour, PATIENCE_SECONDS, eighth))
                # Checked afterwards, so that neither pixels nor blame go to an image that the file no longer holds.
                replaced = not os.path.samestat(os.fstat(file.fileno()), path.stat())
                if replaced or (image_id is not None and image_id_of(file) != image_id):
                    raise UnavailableError("it changed while it was being read")
        if isinstance(reply, Exception):
            raise reply
    except OSError as error:
        raise UnavailableError(f"{UNREADABLE}: {cause_of(error)}") from error
    pixels = np.frombuffer(reply.pixels, np.uint8).reshape((*reply.shape, 3) if colour else reply.shape)
    visible = None if reply.alpha is None else np.frombuffer(reply.alpha, np.uint8).reshape(reply.shape) >= 128
    return Decoded(pixels, visible, reply.thumbnail, *reply.size, reply.taken_at, *(reply.position or (None, None)))


def decoder_fingerprint() -> str:
    """Changes when a file that could not be decoded deserves another try."""
    return f"Pillow {PIL.__version__}, {'with' if find_spec('pillow_heif') else 'without'} HEIC"


def _eighth_of_large_jpeg(file: IO[bytes], max_side: int, max_megapixels: int) -> Eighth | None:
    """A shortcut for camera files, taken here since the decoder's process has no numba. None leaves all to Pillow."""
    if os.fstat(file.fileno()).st_size not in _LARGE_JPEG_BYTES or image_format(file.read(HEAD_BYTES)) != "JPEG":
        return None
    file.seek(0)
    jpeg = read_baseline(content := file.read())
    if jpeg is None or jpeg_reduction(jpeg.width, jpeg.height, max_side) < 8:
        return None
    if jpeg.width * jpeg.height > 1e6 * max_megapixels:
        return None
    from lhmst_platform.features.jpeg_blocks import block_means

    means = block_means(content, jpeg)
    return None if means is None else Eighth((means.shape[1], means.shape[0]), means.tobytes())


def _ask(request: Request) -> Answer | Exception:
    reply = _exchange(request)
    while reply is None:
        with _large_image:
            reply = _exchange(request._replace(may_be_large=True))
    return reply


def _exchange(request: Request) -> Answer | Exception | None:
    try:
        decoder = _idle.pop()
    except IndexError:
        decoder = _Decoder()
    try:
        return decoder.ask(request)
    except _DiedError as death:
        if death.args[0] == -signal.SIGPROF:
            return UndecodableError("decoding it did not end in time")
    # Something else may have ended that process, so the file is blamed only if a fresh one dies as well.
    try:
        return _Decoder().ask(request)
    except _DiedError as death:
        (status,) = death.args
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return UndecodableError(f"it crashed the decoder: {cause}")


class _DiedError(Exception):
    """Carries the process's exit status."""


class _Decoder:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._channel = ours.makefile("rwb")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", _PROGRAM],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # C libraries complain there about files that they go on to read
                env=os.environ | {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)},
                start_new_session=True,  # or Ctrl-C would end it, and look like a crash
            )
        try:
            pickle.load(self._channel)
        except EOFError:
            self.close()
            raise LhmstError(f"The decoder does not start. `{sys.executable} -m {_PROGRAM}` says why.") from None

    def ask(self, request: Request) -> Answer | Exception | None:
        """The decoder goes back to the pool only after a whole reply."""
        try:
            pickle.dump(request, self._channel)
            self._channel.flush()
            reply = pickle.load(self._channel)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise _DiedError(self.close()) from None
        except BaseException:
            self.close()
            raise
        _idle.append(self)
        return reply

    def close(self) -> int:
        """End the process if it still runs, and give its exit status."""
        self._process.kill()
        with suppress(OSError):
            self._channel.close()
        return self._process.wait()


@atexit.register
def close_decoders() -> None:
    while _idle:
        _idle.pop().close()
