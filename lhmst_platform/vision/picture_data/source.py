"""Reading parts of a file whose offsets and sizes cannot be trusted."""

import os
from collections.abc import Iterator
from typing import IO

Pieces = Iterator[bytes]

BLOCK_BYTES = 1 << 18


class Source:
    """A structure that points at the same bytes over and over raises ValueError, which bounds the cost."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        self._allowance = 4 * self.size + 256 * BLOCK_BYTES
        self.has_given_pixels = False

    def at(self, offset: int, count: int) -> bytes:
        """Fewer at the end of the file."""
        if offset < 0 or count < 0 or self._allowance < 0:
            raise ValueError("its structure is broken")
        self._file.seek(min(offset, self.size))
        content = self._file.read(min(count, self.size))
        self._allowance -= len(content) + 1
        return content

    def span(self, offset: int, count: int) -> Pieces:
        """Coded pixels, in blocks."""
        end = min(offset + count, self.size)
        for start in range(offset, end, BLOCK_BYTES):
            self.has_given_pixels = True
            yield self.at(start, min(BLOCK_BYTES, end - start))
