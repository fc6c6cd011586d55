"""The store: named entries of immutable parts, listed in a manifest that is replaced in one step.

A part that the manifest does not list does not exist, so a killed run leaves nothing half done. Anyone may read. Only
the holder of the project's lock writes.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from lhmst_platform.errors import RefusedError
from lhmst_platform.storage.atomic import write_atomically

FORMAT_VERSION = 1

_REMEDY = (
    "Restore the project from a backup, or delete its folder `store` and sync again, which keeps the settings and "
    "corrections."
)


class Table(NamedTuple):
    """The name and columns of a stored table."""

    name: str
    schema: pa.Schema


def fingerprint(*inputs: Any) -> str:
    """A short key that changes with any of the inputs: JSON values and settings models."""
    text = json.dumps(inputs, sort_keys=True, default=lambda model: model.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def new_part(directory: Path, name: str, suffix: str) -> Path:
    """An unused path for a part of entry `name`, to be filled and then listed with `Store.set_parts`."""
    folder = directory / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{uuid.uuid4().hex[:20]}{suffix}"


class Store:
    """Each entry has parts, the `key` of the inputs that it was made from, and a small JSON `info`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._manifest = directory / "manifest.json"
        self._entries: dict[str, dict[str, Any]] = {}
        self._in_transaction = False
        if self._manifest.exists():
            with blaming(self._manifest):
                manifest = json.loads(self._manifest.read_bytes())
            if manifest["format"] > FORMAT_VERSION:
                raise RefusedError(
                    f"{directory.parent} was written in format {manifest['format']} by a newer lhmst, and this one "
                    f"reads up to format {FORMAT_VERSION}. Upgrade lhmst to open it."
                )
            self._entries = manifest["entries"]

    def names(self) -> list[str]:
        return list(self._entries)

    def key(self, name: str) -> str | None:
        return self._entries.get(name, {}).get("key")

    def info(self, name: str) -> dict[str, Any]:
        return dict(self._entries.get(name, {}).get("info", {}))

    def parts(self, name: str) -> list[Path]:
        return [self.directory / name / part for part in self._entries.get(name, {}).get("parts", [])]

    def version(self, *names: str) -> str:
        """Changes when the content of one of the entries does. Put it in the key of whatever is made from them."""
        return fingerprint([self._entries.get(name, {}).get("parts", []) for name in names])

    def read(self, table: Table, columns: list[str] | None = None) -> pa.Table:
        """All the rows, in the order written. A table that was never written is empty."""
        pieces = []
        for part in self.parts(table.name):
            with blaming(part):
                pieces.append(pq.ParquetFile(part).read(columns, use_threads=False))
        empty = pa.Table.from_batches([], table.schema).select(columns or table.schema.names)
        return pa.concat_tables(pieces).combine_chunks() if pieces else empty

    def write(self, table: Table, rows: pa.Table, key: str = "", info: dict[str, Any] | None = None) -> None:
        self.set_parts(table.name, [self._write_part(table, rows)], key, info)

    def append(self, table: Table, rows: pa.Table) -> None:
        """Add rows, keeping the key and info. Parts of like size merge, so n appends leave O(log n) parts."""
        parts = self.parts(table.name)
        rows = rows.select(table.schema.names).cast(table.schema)
        while parts:
            with blaming(parts[-1]):
                if (last := pq.ParquetFile(parts[-1])).metadata.num_rows > 2 * len(rows):
                    break
                rows = pa.concat_tables([last.read(use_threads=False), rows])
            parts.pop()
        parts.append(self._write_part(table, rows))
        self.set_parts(table.name, parts, self.key(table.name) or "", self.info(table.name))

    def set_parts(self, name: str, parts: Sequence[Path], key: str = "", info: dict[str, Any] | None = None) -> None:
        with self.transaction():
            self._entries[name] = {"key": key, "parts": [part.name for part in parts], "info": info or {}}

    def drop(self, names: Iterable[str]) -> None:
        with self.transaction():
            for name in list(names):
                self._entries.pop(name, None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The changes made inside reach the manifest together, or not at all."""
        if self._in_transaction:
            yield
            return
        before, self._in_transaction = dict(self._entries), True
        try:
            yield
            if self._entries != before:
                self.directory.mkdir(parents=True, exist_ok=True)
                manifest = {"format": FORMAT_VERSION, "entries": self._entries}
                write_atomically(self._manifest, json.dumps(manifest, indent=1).encode())
        except BaseException:
            # An interrupt can fall on either side of the rename, so ask the disk which state holds.
            self._entries = Store(self.directory)._entries
            raise
        finally:
            self._in_transaction = False

    def collect_garbage(self) -> None:
        """Delete the parts that were replaced, and those that a killed run never listed.

        Where a listed part is missing, as in an unfinished copy, the manifest cannot say which others are garbage.
        """
        listed = {part for name in self._entries for part in self.parts(name)}
        present = {*self.directory.glob("*/*"), *self.directory.glob(".*.tmp")}
        if missing := listed - present:
            raise RefusedError(f"{min(missing)} is missing. {_REMEDY}")
        for path in present - listed:
            # A NAS adds folders of its own, and macOS files that vanish along with the one that they describe.
            if path.is_file():
                path.unlink(missing_ok=True)

    def _write_part(self, table: Table, rows: pa.Table) -> Path:
        sink = pa.BufferOutputStream()
        rows = rows.select(table.schema.names).cast(table.schema).combine_chunks()
        pq.write_table(rows, sink, compression="zstd", compression_level=1, use_dictionary=False)
        content = sink.getvalue().to_pybytes()
        # Named by content, so that a stage that arrives at the same rows leaves the later stages valid.
        path = new_part(self.directory, table.name, ".parquet").with_stem(hashlib.sha256(content).hexdigest()[:20])
        write_atomically(path, content)
        return path


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Read a part inside this, so that damage reaches the user with the file's name and the remedy."""
    try:
        yield
    except ValueError as error:
        raise RefusedError(f"{path} is damaged: {str(error).rstrip('.')}. {_REMEDY}") from error
