"""The store: named entries of immutable parts, listed in a manifest that is replaced in one step.

A part that the manifest does not list does not exist, so a killed run leaves nothing half done. Anyone may read. Only
the holder of the project's lock writes.
"""

import hashlib
import json
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from lhmst_platform.errors import DamagedError, RefusedError
from lhmst_platform.storage.atomic import flush_to_disk, write_atomically

FORMAT_VERSION = 2

_LAST_RESORT = (
    "Restore the project from a backup, or delete its folder `store` and sync again, which keeps the settings and "
    "corrections."
)
_CHECKSUM_BLOCK = 1 << 20


class Table(NamedTuple):
    """The name and columns of a stored table. A `lasting` one records the past, and any other is a cache."""

    name: str
    schema: pa.Schema
    lasting: bool = False


class Seal(NamedTuple):
    """A part's CRC-32, and the stamp that its file had when that was last found true."""

    checksum: int
    stamp: str

    @property
    def size(self) -> int:
        return int(self.stamp.partition(":")[0])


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
        self._in_transaction = False
        self.writer = ""  # the stage that is at work
        self._load()

    def names(self) -> list[str]:
        return list(self._entries)

    def key(self, name: str) -> str | None:
        return self._entries.get(name, {}).get("key")

    def info(self, name: str) -> dict[str, Any]:
        return dict(self._entries.get(name, {}).get("info", {}))

    def parts(self, name: str) -> list[Path]:
        return [self.directory / name / part for part in self._entries.get(name, {}).get("parts", [])]

    def is_lasting(self, name: str) -> bool:
        return self._entries.get(name, {}).get("lasting", False)

    def writer_of(self, name: str) -> str:
        return self._entries[name].get("writer", "")

    def seal(self, part: Path) -> Seal | None:
        """None for a part of format 1."""
        recorded = self._entries[part.parent.name].get("seals", {}).get(part.name)
        return recorded and Seal(*recorded)

    def version(self, *names: str) -> str:
        """Changes when the content of one of the entries does. Put it in the key of whatever is made from them."""
        return fingerprint([self._entries.get(name, {}).get("parts", []) for name in names])

    def schema(self, name: str) -> pa.Schema:
        """The columns of a table's newest part."""
        with blaming(self.parts(name)[-1], self.is_lasting(name)):
            return pq.read_schema(self.parts(name)[-1])

    def read(self, table: Table, columns: list[str] | None = None) -> pa.Table:
        """All the rows, in the order written. A table that was never written is empty, and a new column is null."""
        if columns:
            table = table._replace(schema=pa.schema(map(table.schema.field, columns)))
        pieces = [self._read_part(table, part) for part in self.parts(table.name)]
        return pa.concat_tables(pieces).combine_chunks() if pieces else pa.Table.from_batches([], table.schema)

    def write(self, table: Table, rows: pa.Table, key: str = "", info: dict[str, Any] | None = None) -> None:
        self.set_parts(table.name, [self._write_part(table, rows)], key, info, table.lasting)

    def append(self, table: Table, rows: pa.Table) -> None:
        """Add rows, keeping the key and info. Parts of like size merge, so n appends leave O(log n) parts."""
        parts = self.parts(table.name)
        rows = rows.select(table.schema.names).cast(table.schema)
        while parts:
            with blaming(parts[-1], table.lasting):
                if pq.read_metadata(parts[-1]).num_rows > 2 * len(rows):
                    break
            rows = pa.concat_tables([self._read_part(table, parts.pop()), rows])
        parts.append(self._write_part(table, rows))
        self.set_parts(table.name, parts, self.key(table.name) or "", self.info(table.name), table.lasting)

    def set_parts(
        self, name: str, parts: Sequence[Path], key: str = "", info: dict[str, Any] | None = None, lasting: bool = False
    ) -> None:
        known = self._entries.get(name, {}).get("seals", {})
        with self.transaction():
            self._entries[name] = {
                "key": key,
                "parts": [part.name for part in parts],
                "seals": {part.name: known.get(part.name) or [*seal_of(part)] for part in parts},
                "info": info or {},
                "lasting": lasting or self.is_lasting(name),
                "writer": self.writer or self._entries.get(name, {}).get("writer", ""),
            }

    def reseal(self, part: Path, seal: Seal) -> None:
        entry = self._entries[part.parent.name]
        with self.transaction():
            self._entries[part.parent.name] = entry | {"seals": entry["seals"] | {part.name: [*seal]}}

    def drop(self, names: Iterable[str]) -> None:
        with self.transaction():
            for name in list(names):
                self._entries.pop(name, None)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The changes made inside reach the manifest together, or not at all. A change of `format` is one."""
        if self._in_transaction:
            yield
            return
        before, format_before, self._in_transaction = dict(self._entries), self.format, True
        try:
            yield
            if self._entries != before or self.format != format_before:
                self._commit(before)
        except BaseException:
            self._load()  # an interrupt can fall on either side of the rename, so ask the disk which state holds
            raise
        finally:
            self._in_transaction = False

    def collect_garbage(self) -> None:
        """Delete the parts that were replaced, and those that a killed run never listed.

        Where a listed part is missing, as in an unfinished copy, the manifest cannot say which others are garbage.
        """
        listed = {part for name in self._entries for part in self.parts(name)}
        present = {*self.directory.glob("[!@]*/*"), *self.directory.glob(".*.tmp")}
        if missing := listed - present:
            raise damage(min(missing), "missing", self.is_lasting(min(missing).parent.name))
        # A NAS adds folders of its own, and macOS files that vanish along with the one that they describe.
        if garbage := [path for path in present - listed if path.is_file()]:
            flush_to_disk(self.directory)  # or a power cut could bring back a manifest that lists them
        for path in garbage:
            path.unlink(missing_ok=True)

    def _load(self) -> None:
        manifest: Any = {"format": FORMAT_VERSION, "entries": {}}
        if self._manifest.exists():
            with blaming(self._manifest, lasting=True):
                match manifest := json.loads(self._manifest.read_bytes()):
                    case {"format": int(newer)} if newer > FORMAT_VERSION:
                        raise RefusedError(
                            f"{self.directory.parent} was written in format {newer} by a newer lhmst, and this one "
                            f"reads up to format {FORMAT_VERSION}. Upgrade lhmst to open it."
                        )
                    case {"format": int(old), "entries": dict(entries)} if old > 0 and all(
                        isinstance(entry, dict) and isinstance(entry.get("parts"), list) for entry in entries.values()
                    ):
                        pass
                    case _:
                        raise ValueError("it is not a list of parts")
        self.format: int = manifest["format"]
        self._entries: dict[str, dict[str, Any]] = manifest["entries"]

    def _commit(self, before: dict[str, dict[str, Any]]) -> None:
        for name, entry in self._entries.items():
            if set(entry["parts"]) - set(before.get(name, {}).get("parts", [])):
                flush_to_disk(self.directory / name)
        self.directory.mkdir(parents=True, exist_ok=True)
        write_atomically(self._manifest, json.dumps({"format": self.format, "entries": self._entries}).encode())

    def _read_part(self, table: Table, part: Path) -> pa.Table:
        content, seal = part.read_bytes(), self.seal(part)
        with blaming(part, self.is_lasting(table.name)):
            if seal and zlib.crc32(content) != seal.checksum:
                raise ValueError("its checksum is wrong")
            rows = pq.ParquetFile(pa.BufferReader(content)).read(table.schema.names or None, use_threads=False)
        for field in table.schema:
            if field.name not in rows.column_names:
                rows = rows.append_column(field, pa.nulls(len(rows), field.type))
        return rows.select(table.schema.names or rows.column_names)

    def _write_part(self, table: Table, rows: pa.Table) -> Path:
        sink = pa.BufferOutputStream()
        rows = rows.select(table.schema.names).cast(table.schema).combine_chunks()
        pq.write_table(rows, sink, compression="zstd", compression_level=1, use_dictionary=False)
        content = sink.getvalue().to_pybytes()
        # Named by content, so that a stage that arrives at the same rows leaves the later stages valid.
        path = new_part(self.directory, table.name, ".parquet").with_stem(hashlib.sha256(content).hexdigest()[:20])
        if not (path.exists() and path.read_bytes() == content):  # writing it again would outdate its seal's stamp
            write_atomically(path, content)
        return path


def stamp_of(part: Path) -> str:
    status = part.stat()
    return f"{status.st_size}:{status.st_ctime_ns}"


def seal_of(part: Path) -> Seal:
    checksum, stamp = 0, stamp_of(part)
    with part.open("rb") as file:
        while block := file.read(_CHECKSUM_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return Seal(checksum, stamp)


def damage(path: Path, fault: str, lasting: bool) -> DamagedError:
    remedy = _LAST_RESORT if lasting else "It is only a cache, and the next `lhmst sync` makes it anew."
    return DamagedError(f"{path} is {fault}. {remedy}")


@contextmanager
def blaming(path: Path, lasting: bool = False) -> Iterator[None]:
    """Read a part inside this, so that damage reaches the user with the file's name and the remedy."""
    try:
        yield
    except ValueError as error:
        raise damage(path, f"damaged: {str(error).rstrip('.')}", lasting) from error
